//! How poison follows data through work that has not ended.
//!
//! Whether a launch fails is not known when it is queued. So what it writes points to its *step*, which
//! points to those of what it reads. Once the launch has ended, the step is concluded: it holds its
//! [`Poison`], which is mostly none, and lets go of the others.

use super::{Failure, Poison, Track};
use crate::{
    backend::{Receipt, Ticket},
    locks::lock,
};
use smallvec::SmallVec;
use std::{
    mem,
    sync::{
        Arc, Mutex, OnceLock, PoisonError, Weak,
        atomic::{self, Ordering},
    },
};

/// Gives the poison of each output, from that of each source and the step's own failures.
type Spread = Box<dyn FnOnce(Vec<Poison>, &[Arc<Failure>]) -> Vec<Poison> + Send>;

/// What a step's outputs are computed from. All of it must end before the step does.
#[derive(Default)]
pub(crate) struct Lineage {
    pub(crate) sources: SmallVec<[Taint; 2]>,
    /// Without this there is one output, which has all of the poison.
    pub(crate) spread: Option<Spread>,
}

pub(crate) struct Step {
    track: Weak<Track>,
    open: Mutex<Option<Open>>,
    /// Each output's, or none at all if all are sound.
    poison: OnceLock<Box<[Poison]>>,
}

struct Open {
    ticket: Ticket,
    receipt: Option<Receipt>,
    lineage: Lineage,
}

impl Step {
    /// It takes the place of `spare` if nothing else points to that, which must be sound and of the same track.
    #[inline(always)]
    pub(super) fn new(
        spare: Option<Arc<Self>>,
        track: &Arc<Track>,
        ticket: Ticket,
        receipt: Option<Receipt>,
        lineage: Lineage,
    ) -> Arc<Self> {
        let step = match spare {
            Some(spare) if Arc::strong_count(&spare) == 1 => spare,
            other => Self::blank(track, other),
        };
        // This is `Arc::get_mut` without its atomic operation, which is for weak pointers.
        atomic::fence(Ordering::Acquire);
        // SAFETY: no other pointer is left, as a step never has a weak one, and the fence follows their drops.
        let Self { open, poison, .. } = unsafe { &mut *Arc::as_ptr(&step).cast_mut() };
        let open = open.get_mut().unwrap_or_else(PoisonError::into_inner);
        // A sound or blank step holds nothing to drop.
        mem::forget(open.replace(Open { ticket, receipt, lineage }));
        mem::forget(mem::take(poison));
        step
    }

    #[cold]
    #[inline(never)]
    fn blank(track: &Arc<Track>, _in_use: Option<Arc<Self>>) -> Arc<Self> {
        let (open, poison) = Default::default();
        Arc::new(Self { track: Arc::downgrade(track), open, poison })
    }

    /// Whether it has been concluded with no poison.
    pub(super) fn is_sound(&self) -> bool {
        self.poison.get().is_some_and(|all| all.is_empty())
    }

    /// # Safety
    ///
    /// Its operation must have ended.
    pub(super) unsafe fn conclude(&self) {
        // A loop, as the chain of sources may pass through any number of streams.
        let mut waiting = Vec::new();
        // SAFETY: the caller's promise, and a source ends before its step.
        while unsafe { !self.try_conclude(&mut waiting) } {
            while let Some(step) = waiting.last().cloned() {
                // SAFETY: as above.
                if unsafe { step.try_conclude(&mut waiting) } {
                    waiting.pop();
                }
            }
        }
    }

    /// If some of its sources are open, it only adds them to `waiting`.
    ///
    /// # Safety
    ///
    /// As for [`conclude`](Self::conclude).
    unsafe fn try_conclude(&self, waiting: &mut Vec<Arc<Self>>) -> bool {
        let (mut slot, before) = (lock(&self.open), waiting.len());
        let sources = slot.iter().flat_map(|open| &open.lineage.sources);
        waiting.extend(sources.filter(|it| it.is_open()).map(|it| Arc::clone(&it.step)));
        if let Some(open) = slot.take_if(|_| waiting.len() == before) {
            // SAFETY: the caller's promise.
            self.poison.get_or_init(|| unsafe { open.close(&self.track) }.into());
        }
        slot.is_none()
    }
}

impl Open {
    /// # Safety
    ///
    /// The operation must have ended.
    unsafe fn close(self, track: &Weak<Track>) -> Vec<Poison> {
        let Self { ticket, receipt, lineage: Lineage { sources, spread } } = self;
        // SAFETY: the caller's promise.
        let faults = receipt.map_or_else(Vec::new, |receipt| unsafe { receipt.redeem() });
        track.upgrade().inspect(|track| track.ended.raise(ticket));
        if faults.is_empty() && sources.iter().all(Taint::is_sound) {
            return Vec::new();
        }
        let failures = Vec::from_iter(faults.into_iter().map(|it| Failure::new(track, ticket, it)));
        let sources = sources.iter().map(Taint::known_poison);
        match spread {
            Some(spread) => spread(sources.collect(), &failures),
            None => {
                let mut all = Poison::default();
                sources.for_each(|poison| all.absorb(&poison));
                failures.iter().for_each(|failure| all.add(failure));
                vec![all]
            }
        }
    }
}

/// The poison of some data, which may not be known yet.
#[derive(Clone)]
pub(crate) struct Taint {
    step: Arc<Step>,
    output: usize,
    /// When the data was last written over, if it has been since the step.
    written_at: Ticket,
}

impl Taint {
    #[inline]
    pub(crate) fn new(step: Arc<Step>, output: usize) -> Self {
        Self { step, output, written_at: Ticket::default() }
    }

    pub(crate) fn known(poison: Poison) -> Self {
        let poison = OnceLock::from(Box::from([poison]));
        Self::new(Arc::new(Step { track: Weak::new(), open: Mutex::default(), poison }), 0)
    }

    /// What is left of it in elements that are written at this time.
    #[inline]
    pub(crate) fn after_write(self, written_at: Ticket) -> Self {
        Self { written_at, ..self }
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.step.poison.get().is_none()
    }

    /// Whether it is known to have no poison.
    #[inline(always)]
    pub(crate) fn is_sound(&self) -> bool {
        self.step.poison.get().is_some_and(|all| all.is_empty() || self.known_poison().is_empty())
    }

    #[inline(never)]
    fn known_poison(&self) -> Poison {
        let poison = self.step.poison.get().and_then(|all| all.get(self.output));
        poison.map_or_else(Poison::default, |it| it.clone().after_write(self.written_at))
    }

    /// # Safety
    ///
    /// The work that wrote the data must have ended.
    pub(crate) unsafe fn poison(&self) -> Poison {
        // SAFETY: the caller's promise.
        unsafe { self.step.conclude() };
        self.known_poison()
    }
}
