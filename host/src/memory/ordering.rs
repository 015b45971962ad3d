//! Makes operations on an allocation take effect in call order, whatever their streams.
//!
//! An allocation remembers who has used it. Those records also say whose faults may have spoilt it.
//! Rust's borrows keep two conflicting operations from being submitted at the same moment.

use super::Span;
use crate::{
    Error, Result,
    lane::{Lane, Ticket},
    lock,
};
use smallvec::SmallVec;
use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError, Weak},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// It may read as well.
    Write,
}

/// All of one lane's reads, or all of its writes.
struct Use {
    lane: Arc<Lane>,
    mode: Mode,
    /// The latest of them.
    ticket: Ticket,
    /// A range that covers them all.
    bytes: Range<usize>,
    /// A lane that already waits for `ticket`.
    follower: Weak<Lane>,
}

impl Use {
    fn overlaps(&self, span: Span<'_>) -> bool {
        let other = span.range();
        self.bytes.start.max(other.start) < self.bytes.end.min(other.end)
    }
}

#[derive(Default)]
pub(super) struct Uses(Mutex<Vec<Use>>);

/// Operations whose fault would spoil some data.
type Writers = SmallVec<[(Arc<Lane>, Ticket); 2]>;

impl Uses {
    fn record(&self, lane: &Arc<Lane>, ticket: Ticket, span: Span<'_>, mode: Mode) {
        let mut uses = lock(&self.0);
        let bytes = span.range();
        match uses.iter_mut().find(|it| Arc::ptr_eq(&it.lane, lane) && it.mode == mode) {
            Some(earlier) => {
                earlier.ticket = earlier.ticket.max(ticket);
                earlier.bytes =
                    earlier.bytes.start.min(bytes.start)..earlier.bytes.end.max(bytes.end);
                earlier.follower = Weak::new();
            }
            None => uses.push(Use {
                lane: Arc::clone(lane),
                mode,
                ticket,
                bytes,
                follower: Weak::new(),
            }),
        }
    }

    /// Makes `lane` wait for other lanes' conflicting uses, and adds their writes to `writers`.
    fn precede(
        &self,
        lane: &Arc<Lane>,
        span: Span<'_>,
        mode: Mode,
        writers: &mut Writers,
    ) -> Result<()> {
        let is_foreign = |it: &Use| !Arc::ptr_eq(&it.lane, lane);
        let mut uses = lock(&self.0);
        uses.retain(|it| !(is_foreign(it) && it.lane.is_settled(it.ticket)));
        for earlier in uses.iter_mut().filter(|it| is_foreign(it) && it.overlaps(span)) {
            if earlier.mode == Mode::Write {
                writers.push((Arc::clone(&earlier.lane), earlier.ticket));
            } else if mode == Mode::Read {
                continue;
            }
            let is_ordered = Arc::ptr_eq(&earlier.lane.queue, &lane.queue)
                || earlier.lane.has_completed(earlier.ticket)
                || earlier.follower.as_ptr() == Arc::as_ptr(lane);
            if !is_ordered {
                lane.queue.follow(&*earlier.lane.queue)?;
                earlier.follower = Arc::downgrade(lane);
            }
        }
        Ok(())
    }
}

impl Drop for Uses {
    fn drop(&mut self) {
        for earlier in self.0.get_mut().unwrap_or_else(PoisonError::into_inner) {
            // This fails only if the context is lost, and then nothing is running.
            _ = earlier.lane.wait(earlier.ticket);
        }
    }
}

/// Queues an operation on `lane` after those that it conflicts with.
///
/// What it writes inherits the writers of what it reads, so a fault follows the data.
pub(crate) fn submit(
    lane: &Arc<Lane>,
    spans: &[(Span<'_>, Mode)],
    enqueue: impl FnOnce(Ticket) -> Result<()>,
) -> Result<Ticket> {
    if let Some((span, _)) = spans.iter().find(|(span, _)| span.allocation.gpu != lane.gpu) {
        return Err(Error::WrongDevice { expected: lane.gpu, found: span.allocation.gpu });
    }
    let mut writers = Writers::new();
    for &(span, mode) in spans {
        span.allocation.uses.precede(lane, span, mode, &mut writers)?;
    }
    let ticket = lane.submit(enqueue)?;
    for &(span, mode) in spans.iter().filter(|(span, _)| span.bytes != 0) {
        let uses = &span.allocation.uses;
        uses.record(lane, ticket, span, mode);
        if mode == Mode::Write {
            writers.iter().for_each(|(lane, ticket)| uses.record(lane, *ticket, span, mode));
        }
    }
    Ok(ticket)
}

/// Waits for everything that writes `span`, and fails if a fault may have spoilt it.
pub(super) fn check_writers(span: Span<'_>) -> Result<()> {
    let mut writers: Writers = lock(&span.allocation.uses.0)
        .iter()
        .filter(|it| it.mode == Mode::Write && it.overlaps(span))
        .map(|it| (Arc::clone(&it.lane), it.ticket))
        .collect();
    writers.sort_by_key(|(lane, _)| !lane.is_mine());
    writers.iter().try_for_each(|(lane, ticket)| lane.check(*ticket))
}
