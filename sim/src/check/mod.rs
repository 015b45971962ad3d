//! Finds races, reads of unwritten memory, and leaks.
//!
//! Each element has a [`History`] of stamped accesses, and each block an [`Order`] that tells which
//! stamps happen before each of its threads. So a verdict does not depend on which access ran first.

mod clock;
mod history;
mod leaks;
mod order;
mod shadow;

pub(crate) use leaks::{Allocation, Allocations};
pub(crate) use shadow::LocalPages;

use crate::{Access, Cause, Element, Engine, Scope, Span, block::BlockState, lock};
use clock::{Clock, Maker};
use history::{Conflict, History};
use order::{Order, Released, Stamp};
use shadow::{GlobalPages, PAGE_BYTES, RecentPages};
use std::{collections::BTreeMap, hint, panic::Location, sync::atomic::Ordering};

/// What the blocks of a checked launch share.
#[derive(Default)]
pub(crate) struct LaunchChecker {
    pages: GlobalPages,
    pub(crate) allocations: Allocations,
}

/// What the blocks that have reached a cluster's barrier have done.
#[derive(Clone, Default)]
pub(crate) struct Arrivals(Clock);

/// The thread that makes an access, and where.
#[derive(Clone, Copy)]
pub(crate) struct Actor<'a> {
    pub(crate) block: &'a BlockState,
    pub(crate) thread: u32,
    pub(crate) location: &'static Location<'static>,
}

pub(crate) struct BlockChecker {
    order: Order,
    recent: RecentPages,
    /// What has been signalled through each address.
    signals: BTreeMap<usize, Clock>,
}

impl BlockChecker {
    /// Blocks are told apart by 32 bits, which is more than a simulation has time for.
    pub(crate) fn new(block: u64, block_threads: u32, cluster_size: u32) -> Self {
        let order = Order::new(block as u32, block_threads, cluster_size);
        Self { order, recent: RecentPages::default(), signals: BTreeMap::new() }
    }

    /// Gives `visit` each history of the span, locked, and whether it is of global memory. It reports the
    /// first conflict.
    #[inline(always)]
    fn visit(
        &mut self,
        actor: Actor<'_>,
        span: Span,
        mut visit: impl FnMut(&mut Order, &mut History, bool) -> Result<(), (Access, Conflict)>,
    ) {
        let (order, mut verdict) = (&mut self.order, Ok(()));
        let mut region = actor.block.cluster.region_at(span.address);
        // Only unsafe code can share what is on the heap, whose blocks pass from thread to thread.
        if region.is_none() && actor.block.launch.is_on_heap(span.address) {
            return;
        }
        let mut address = span.address - region.as_ref().map_or(0, |it| it.start());
        let end = address + span.bytes;
        while address < end {
            let bytes = (PAGE_BYTES - address % PAGE_BYTES).min(end - address);
            let (mut locked, is_global) = (None, region.is_none());
            let page = match (&mut region, &actor.block.launch.checker) {
                (Some(region), _) => region.pages.page(address),
                (None, Some(launch)) => {
                    &mut **locked.insert(lock(self.recent.page(&launch.pages, address)))
                }
                (None, None) => unreachable!("a block is checked only if its launch is"),
            };
            for history in page.histories(address, bytes, order.era) {
                if let Err(conflict) = visit(order, history, is_global) {
                    verdict = verdict.and(Err(conflict));
                }
            }
            address += bytes;
        }
        if let Err((access, conflict)) = verdict {
            let element = region.map_or(Element::Global(span), |it| it.element(span));
            bad_access(actor, access, conflict, element);
        }
    }

    #[inline(always)]
    pub(crate) fn access(&mut self, actor: Actor<'_>, span: Span, access: Access) {
        self.order.uses_slots = true;
        self.visit(actor, span, |order, history, is_global| {
            let view = order.view(actor.thread, actor.location);
            let verdict = history.check(access, &view, is_global);
            history.record(access, &view);
            if matches!(access, Access::CopyFrom | Access::CopyTo) {
                history.start_copy(view.stamp, access);
            }
            verdict.map_err(|conflict| (access, conflict))
        });
    }

    /// Ends a copy. One that the thread started itself counts as its own access from now on.
    pub(crate) fn land(&mut self, actor: Actor<'_>, span: Span, engine: Engine) {
        self.visit(actor, span, |order, history, _| {
            if let Some((start, access)) = history.end_copy() {
                let mut view = order.view(actor.thread, start.location);
                if let Engine::Loads { barrier } = engine {
                    view.stamp =
                        Stamp { time: view.stamp.time, maker: Maker::load(barrier), ..start };
                }
                history.record(access, &view);
            }
            Ok(())
        });
    }

    /// Orders the loads that have landed on a barrier before what this thread does next.
    pub(crate) fn await_loads(&mut self, thread: u32, barrier: usize) {
        let loads = self.order.past_of_loads(Maker::load(barrier));
        self.order.learn(thread, &loads);
    }

    /// From now on the block's atomics may meet plain accesses.
    pub(crate) fn use_slots(&mut self) {
        self.order.uses_slots = true;
    }

    /// Runs an atomic operation under its history's lock, so that a value and what it releases stay together.
    pub(crate) fn atomic(
        &mut self,
        actor: Actor<'_>,
        span: Span,
        operation: &mut dyn FnMut() -> (Access, Ordering),
    ) {
        let (thread, mut done) = (actor.thread, None);
        self.visit(actor, span, |order, history, is_global| {
            let (access, ordering) = *done.get_or_insert_with(&mut *operation);
            let mut view = order.view(thread, actor.location);
            let verdict = history.check(access, &view, is_global);
            if order.uses_slots {
                view.stamp.maker = Maker::Atomic;
                history.record(access, &view);
            }
            let released = &mut history.rare().released;
            match access {
                Access::AtomicStore => *released = Released::default(),
                _ => order.load(thread, released, ordering),
            }
            if access.writes() {
                order.store(thread, released, ordering);
            }
            verdict.map_err(|conflict| (access, conflict))
        });
        done.get_or_insert_with(operation);
    }

    pub(crate) fn fence(&mut self, thread: u32, scope: Scope, order: Ordering) {
        self.order.fence(thread, scope, order);
    }

    pub(crate) fn signal(&mut self, thread: u32, address: usize) {
        self.signals.entry(address).or_default().join(&self.order.publish(thread));
    }

    pub(crate) fn receive(&mut self, thread: u32, address: usize) {
        self.order.learn(thread, self.signals.entry(address).or_default());
    }

    pub(crate) fn meet_warp(&mut self, warp: u32, lanes: u32) {
        self.order.meet_warp(warp, lanes);
    }

    pub(crate) fn meet_block(&mut self) {
        self.order.meet_block();
    }

    pub(crate) fn reach_cluster(&mut self, arrivals: &mut Arrivals) {
        arrivals.0.join(&self.order.publish_all());
    }

    pub(crate) fn meet_cluster(&mut self, arrivals: &Arrivals) {
        self.order.learn_all(&arrivals.0);
    }

    pub(crate) fn meet_grid(&mut self) {
        self.order.meet_grid();
    }
}

/// The manual names this function as a place for a breakpoint.
#[cold]
#[inline(never)]
fn bad_access(
    Actor { block, thread, location }: Actor<'_>,
    access: Access,
    conflict: Conflict,
    element: Element,
) {
    let cause = match hint::black_box(conflict) {
        Conflict::Unwritten => Cause::Unwritten { element },
        Conflict::Race(stamp, other_access) => {
            let other =
                block.launch.party(stamp.block.into(), stamp.thread(), Some(stamp.location));
            Cause::Race { access, element, other, other_access }
        }
    };
    block.fail(thread, Some(location), cause);
}
