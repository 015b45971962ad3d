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
    ops::{Range, RangeInclusive},
    sync::{Arc, Mutex, PoisonError, Weak},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// It may read as well.
    Write,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    /// It cannot fail once it is queued.
    Copy,
    Launch,
}

/// A range of one lane's tickets that covers every launch of it which some data depends on.
type Lineage = (Arc<Lane>, RangeInclusive<Ticket>);

/// All of one lane's reads, or all of its writes.
struct Use {
    lane: Arc<Lane>,
    mode: Mode,
    /// The latest of them.
    ticket: Ticket,
    /// A range that covers them all.
    bytes: Range<usize>,
    /// The lane's launches that what it wrote depends on.
    launches: Option<RangeInclusive<Ticket>>,
    /// A lane that already waits for `ticket`.
    follower: Weak<Lane>,
}

impl Use {
    fn is_settled(&self) -> bool {
        self.lane.has_completed(self.ticket)
            && self.launches.as_ref().is_none_or(|it| !self.lane.has_failed(it))
    }

    fn overlaps(&self, span: Span<'_>) -> bool {
        let other = span.range();
        self.bytes.start.max(other.start) < self.bytes.end.min(other.end)
    }
}

#[derive(Default)]
pub(super) struct Uses(Mutex<Vec<Use>>);

type Lineages = SmallVec<[Lineage; 4]>;

impl Uses {
    fn record(
        &self,
        lane: &Arc<Lane>,
        ticket: Ticket,
        span: Span<'_>,
        mode: Mode,
        launches: Option<RangeInclusive<Ticket>>,
    ) {
        let mut uses = lock(&self.0);
        let bytes = span.range();
        let Some(earlier) =
            uses.iter_mut().find(|it| Arc::ptr_eq(&it.lane, lane) && it.mode == mode)
        else {
            return uses.push(Use {
                lane: Arc::clone(lane),
                mode,
                ticket,
                bytes,
                launches,
                follower: Weak::new(),
            });
        };
        earlier.ticket = earlier.ticket.max(ticket);
        earlier.bytes = earlier.bytes.start.min(bytes.start)..earlier.bytes.end.max(bytes.end);
        earlier.launches = earlier.launches.take().into_iter().chain(launches).reduce(hull);
        earlier.follower = Weak::new();
    }

    /// Makes `lane` wait for other lanes' conflicting uses, and notes what the data depends on.
    fn precede(
        &self,
        lane: &Arc<Lane>,
        span: Span<'_>,
        mode: Mode,
        lineages: &mut Lineages,
    ) -> Result<()> {
        let mut uses = lock(&self.0);
        uses.retain(|it| !it.is_settled());
        for earlier in uses.iter_mut().filter(|it| it.overlaps(span)) {
            if let Some(launches) = earlier.launches.clone() {
                extend(lineages, &earlier.lane, launches);
            }
            let is_ordered = (earlier.mode, mode) == (Mode::Read, Mode::Read)
                || Arc::ptr_eq(&earlier.lane.queue, &lane.queue)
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

fn hull(a: RangeInclusive<Ticket>, b: RangeInclusive<Ticket>) -> RangeInclusive<Ticket> {
    *a.start().min(b.start())..=*a.end().max(b.end())
}

fn extend(lineages: &mut Lineages, lane: &Arc<Lane>, launches: RangeInclusive<Ticket>) {
    match lineages.iter_mut().find(|(it, _)| Arc::ptr_eq(it, lane)) {
        Some((_, known)) => *known = hull(known.clone(), launches),
        None => lineages.push((Arc::clone(lane), launches)),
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
/// What it writes inherits the lineage of what it reads, so a fault follows the data.
pub(crate) fn submit(
    lane: &Arc<Lane>,
    operation: Operation,
    spans: &[(Span<'_>, Mode)],
    enqueue: impl FnOnce(Ticket) -> Result<()>,
) -> Result<Ticket> {
    if let Some((span, _)) = spans.iter().find(|(span, _)| span.allocation.gpu != lane.gpu) {
        return Err(Error::WrongDevice { expected: lane.gpu, found: span.allocation.gpu });
    }
    let mut lineages = Lineages::new();
    for &(span, mode) in spans {
        span.allocation.uses.precede(lane, span, mode, &mut lineages)?;
    }
    let ticket = lane.submit(enqueue)?;
    if operation == Operation::Launch {
        extend(&mut lineages, lane, ticket..=ticket);
    }
    for &(span, mode) in spans.iter().filter(|(span, _)| span.bytes != 0) {
        let uses = &span.allocation.uses;
        uses.record(lane, ticket, span, mode, None);
        for (lane, launches) in lineages.iter().filter(|_| mode == Mode::Write) {
            uses.record(lane, *launches.end(), span, mode, Some(launches.clone()));
        }
    }
    Ok(ticket)
}

/// Waits for the launches that `span` depends on, and fails if a fault may have spoilt it.
pub(super) fn check_lineage(span: Span<'_>) -> Result<()> {
    let mut lineages: Lineages = lock(&span.allocation.uses.0)
        .iter()
        .filter(|it| it.overlaps(span))
        .filter_map(|it| Some((Arc::clone(&it.lane), it.launches.clone()?)))
        .collect();
    lineages.sort_by_key(|(lane, _)| !lane.is_mine());
    lineages.iter().try_for_each(|(lane, launches)| lane.check(launches))
}
