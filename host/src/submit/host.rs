//! The host's own uses of memory, which wait for the devices'.

use crate::{
    backend::Ticket,
    error::Result,
    memory::{Mode, Span, Use, Written},
    track::{Poison, Taint},
};
use smallvec::SmallVec;

impl Span<'_> {
    /// The uses that may be running and conflict with one in this mode, and the bytes' taints.
    fn conflicts(self, mode: Mode) -> (SmallVec<[Use; 4]>, SmallVec<[Taint; 4]>) {
        let (mut running, mut taints) = (SmallVec::new(), SmallVec::new());
        self.allocation.history.with(|uses| {
            uses.writes(self.range(), |_, Written { by, taint }| {
                running.extend(by.clone());
                taints.extend(taint.clone());
            });
            if mode == Mode::Write && self.bytes != 0 {
                uses.reads(self.range(), |read| running.push(read.clone()));
            }
        });
        (running, taints)
    }

    pub(crate) fn running_uses(self, mode: Mode) -> SmallVec<[Use; 4]> {
        self.conflicts(mode).0
    }

    /// Waits until nothing uses these bytes, whether or not they are poisoned.
    pub(crate) fn await_uses(self) {
        // This fails only if the context is lost, and then nothing is running.
        self.running_uses(Mode::Write).iter().for_each(|it| _ = it.track.wait(it.ticket));
    }

    /// Waits until the host may use these bytes in this way, and fails if they are poisoned.
    pub(crate) fn settle(self, mode: Mode) -> Result<()> {
        self.catch_up(mode)?;
        let (running, taints) = self.conflicts(mode);
        running.iter().try_for_each(|it| it.track.wait(it.ticket))?;
        let mut poison = Poison::default();
        // SAFETY: each came with its write, which has now ended.
        taints.iter().for_each(|taint| poison.absorb(&unsafe { taint.poison() }));
        poison.check()?;
        // This forgets them, so that the next check needs no lock.
        self.conflicts(mode);
        Ok(())
    }

    /// Fails if the bytes are poisoned. It waits only if a launch that could poison them may be running.
    ///
    /// It passes over the running writes that are `trusted`.
    #[cfg(any(feature = "cudarc", feature = "nccl"))]
    pub(crate) fn check_sound(self, trusted: impl Fn(Ticket) -> bool) -> Result<()> {
        self.catch_up(Mode::Read)?;
        let mut is_suspect = false;
        self.allocation.history.with(|uses| {
            uses.writes(self.range(), |_, Written { by, taint }| {
                let is_trusted = |taint: &Taint| {
                    taint.is_open() && by.as_ref().is_some_and(|it| trusted(it.ticket))
                };
                is_suspect |= taint.as_ref().is_some_and(|it| !is_trusted(it));
            });
        });
        if is_suspect { self.settle(Mode::Read) } else { Ok(()) }
    }

    /// The program is about to write the bytes, which ends the poison that it has been told of.
    pub(crate) fn note_write(self) {
        let allocation = self.allocation;
        if allocation.is_retried_by(Mode::Write) && !allocation.history.is_clear_for(Mode::Read) {
            let now = Ticket::next();
            self.allocation
                .history
                .with(|uses| uses.retaint(self.range(), |it| Some(it?.after_write(now))));
        }
    }

    pub(crate) fn clear_poison(self) {
        // If that fails, so does the next use.
        _ = self.catch_up(Mode::Write);
        self.allocation.history.with(|uses| uses.clear_poison(self.range()));
    }
}
