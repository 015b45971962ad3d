//! What is remembered of the accesses to one element.

use super::order::{Distance, LONG_AGO, Released, Stamp, View};
use crate::Access;
use std::{mem, ptr};

/// How many accesses are kept beside the latest, unless all are from one warp.
const SAMPLE: usize = 3;

/// Accesses that do not conflict with each other, and that no later one of them follows.
///
/// It has a bounded size, but always keeps two that are as far apart as any. So whatever barrier would
/// be needed to order all of them is needed to order these.
#[derive(Clone, Default)]
struct Concurrent {
    latest: Option<Stamp>,
    #[allow(
        clippy::box_collection,
        reason = "most elements have none, and this is a third of the size"
    )]
    earlier: Option<Box<Vec<Stamp>>>,
}

impl Concurrent {
    #[inline(always)]
    fn insert(&mut self, view: &View<'_>) {
        let new = &view.stamp;
        let Some(latest) = &mut self.latest else { return self.latest = Some(*new) };
        if latest.warp == new.warp
            && latest.block == new.block
            && latest.time == new.time
            && ptr::eq(latest.location, new.location)
        {
            return latest.lanes |= new.lanes;
        }
        let mut old = mem::replace(latest, *new);
        old.lanes = view.unordered(&old);
        if old.lanes != 0 {
            self.keep(old, view);
        }
    }

    fn keep(&mut self, old: Stamp, view: &View<'_>) {
        let earlier = self.earlier.get_or_insert_default();
        let (mut farthest, mut next) = (Distance::Warp, 0);
        while next < earlier.len() {
            let stamp = &mut earlier[next];
            if stamp.warp == old.warp && stamp.block == old.block {
                stamp.lanes &= !old.lanes;
            }
            stamp.lanes = view.unordered(stamp);
            if stamp.lanes == 0 {
                earlier.swap_remove(next);
            } else {
                (farthest, next) = (farthest.max(view.distance_to(stamp)), next + 1);
            }
        }
        if earlier.len() < SAMPLE || farthest == Distance::Warp {
            earlier.push(old);
        } else if view.distance_to(&old) > farthest {
            earlier[0] = old;
        }
    }

    fn check(&self, access: Access, view: &View<'_>) -> Result<(), Conflict> {
        let earlier = self.earlier.as_deref().map_or(&[][..], Vec::as_slice);
        earlier.iter().try_for_each(|stamp| check(Some(stamp), access, view))?;
        check(self.latest.as_ref(), access, view)
    }

    /// It keeps its memory, as an element is mostly used the same way again.
    #[inline(always)]
    fn clear(&mut self) {
        self.latest = None;
        if let Some(earlier) = &mut self.earlier {
            earlier.clear();
        }
    }
}

/// What is wrong with an access.
pub(super) enum Conflict {
    /// Nothing orders this earlier one before it.
    Race(Stamp, Access),
    /// It reads what the launch has not written.
    Unwritten,
}

#[inline(always)]
fn check(earlier: Option<&Stamp>, access: Access, view: &View<'_>) -> Result<(), Conflict> {
    let Some(earlier) = earlier else { return Ok(()) };
    match view.unordered(earlier) {
        0 => Ok(()),
        lanes => Err(Conflict::Race(Stamp { lanes, ..*earlier }, access)),
    }
}

#[derive(Clone, Default)]
pub(super) struct History {
    write: Option<Stamp>,
    reads: Concurrent,
    rare: Option<Box<Rare>>,
}

/// What only atomics and asynchronous copies need.
#[derive(Clone, Default)]
pub(super) struct Rare {
    loads: Concurrent,
    stores: Concurrent,
    pub(super) released: Released,
    in_flight: Option<InFlight>,
}

/// The latest of some copies that have not been waited for, which are ordered with nothing.
#[derive(Clone, Copy)]
struct InFlight {
    stamp: Stamp,
    access: Access,
    copies: u32,
}

impl History {
    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    /// Judges an access. `starts_defined` is whether the memory had a value before the launch.
    #[inline(always)]
    pub(super) fn check(
        &self,
        access: Access,
        view: &View<'_>,
        starts_defined: bool,
    ) -> Result<(), Conflict> {
        if let Some(rare) = &self.rare {
            rare.check(access, view)?;
        }
        check(self.write.as_ref(), Access::Write, view)?;
        if access.writes() && self.reads.latest.is_some() {
            self.reads.check(Access::Read, view)?;
        }
        // A copy may leave out a part of its tile, so its starter reads the rest.
        let is_unwritten =
            !starts_defined && self.write.is_none() && access.reads() && access != Access::CopyFrom;
        if is_unwritten { Err(Conflict::Unwritten) } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn record(&mut self, access: Access, view: &View<'_>) {
        match access {
            Access::Read | Access::CopyFrom => self.reads.insert(view),
            Access::Write | Access::CopyTo => {
                (self.write, self.rare) = (Some(view.stamp), None);
                self.reads.clear();
            }
            Access::AtomicLoad => self.rare().loads.insert(view),
            Access::AtomicStore | Access::AtomicUpdate => {
                self.rare().stores.insert(view);
                self.write.get_or_insert(Stamp { time: LONG_AGO, ..view.stamp });
            }
        }
    }

    pub(super) fn start_copy(&mut self, stamp: Stamp, access: Access) {
        let in_flight = &mut self.rare().in_flight;
        let copies = in_flight.map_or(1, |it| it.copies.saturating_add(1));
        *in_flight = Some(InFlight { stamp, access, copies });
    }

    pub(super) fn end_copy(&mut self) -> Option<(Stamp, Access)> {
        let in_flight = &mut self.rare().in_flight;
        let ended = (*in_flight)?;
        *in_flight = (ended.copies > 1).then(|| InFlight { copies: ended.copies - 1, ..ended });
        Some((ended.stamp, ended.access))
    }

    /// A grid barrier has ordered all of it.
    pub(super) fn age(&mut self) {
        let in_flight = self.rare.as_ref().and_then(|rare| rare.in_flight);
        let write = self.write.map(|stamp| Stamp { time: LONG_AGO, ..stamp });
        let rare = in_flight.map(|_| Box::new(Rare { in_flight, ..Rare::default() }));
        *self = Self { write, rare, reads: Concurrent::default() };
    }
}

impl Rare {
    fn check(&self, access: Access, view: &View<'_>) -> Result<(), Conflict> {
        if let Some(copy) = self.in_flight.filter(|it| it.access.writes() || access.writes()) {
            return Err(Conflict::Race(copy.stamp, copy.access));
        }
        if !access.is_atomic() {
            self.stores.check(Access::AtomicStore, view)?;
            if access.writes() {
                self.loads.check(Access::AtomicLoad, view)?;
            }
        }
        Ok(())
    }
}
