//! Makes operations on an allocation take effect in call order, whatever their streams.
//!
//! An allocation remembers who has used it. Those records also say whose faults may have spoilt it.
//! Rust's borrows keep two conflicting operations from being submitted at the same moment. Where a
//! graph or a foreign view gets round them, the allocation has a lock for that.

use super::Span;
use crate::{
    MemoryKind, Result,
    backend::{Address, Command},
    graph, lock,
    stream::{Lane, Ticket},
};
use smallvec::SmallVec;
use std::{
    hint,
    ops::{Range, RangeInclusive},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, Weak,
        atomic::{AtomicU8, Ordering},
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read = 1,
    /// It may read as well.
    Write = 2,
}

impl Mode {
    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        self == Self::Write || other == Self::Write
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    /// It cannot fail once it is queued.
    Copy,
    Launch,
}

/// A range of one lane's tickets that covers every launch of it which some data depends on.
type Launches = RangeInclusive<Ticket>;

fn cover(a: &Launches, b: &Launches) -> Launches {
    *a.start().min(b.start())..=*a.end().max(b.end())
}

fn hull(a: Option<Launches>, b: Option<Launches>) -> Option<Launches> {
    match (a, b) {
        (Some(a), Some(b)) => Some(cover(&a, &b)),
        (a, b) => a.or(b),
    }
}

/// The launches that an operation's input depends on.
#[derive(Default)]
struct Lineage {
    /// On the operation's own lane.
    own: Option<Launches>,
    others: SmallVec<[(Arc<Lane>, Launches); 4]>,
}

/// All of one lane's reads, or all of its writes.
struct Use {
    lane: Arc<Lane>,
    mode: Mode,
    /// The latest of them.
    ticket: Ticket,
    /// A range that covers them all.
    bytes: Range<Address>,
    /// The lane's launches that what it wrote depends on.
    launches: Option<Launches>,
    /// A lane that already waits for `ticket`.
    follower: Option<Weak<Lane>>,
}

impl Use {
    /// Orders it before an operation on another lane.
    #[cold]
    fn precede_on(&mut self, lane: &Arc<Lane>, mode: Mode, lineage: &mut Lineage) -> Result<()> {
        if let Some(launches) = &self.launches {
            match lineage.others.iter_mut().find(|it| Arc::ptr_eq(&it.0, &self.lane)) {
                Some((_, known)) => *known = cover(known, launches),
                None => lineage.others.push((Arc::clone(&self.lane), launches.clone())),
            }
        }
        let is_ordered = !self.mode.conflicts_with(mode)
            || Arc::ptr_eq(&self.lane.queue, &lane.queue)
            || self.has_ended()
            || self.follower.as_ref().is_some_and(|it| it.as_ptr() == Arc::as_ptr(lane));
        if !is_ordered {
            lane.queue.follow(&*self.lane.queue)?;
            self.follower = Some(Arc::downgrade(lane));
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.lane.has_completed(self.ticket)
    }

    #[inline]
    fn is_settled(&self) -> bool {
        self.has_ended() && self.launches.as_ref().is_none_or(|it| !self.lane.has_failed(it))
    }
}

type UseList = Vec<Use>;

#[derive(Default)]
pub(super) struct Uses {
    list: Mutex<UseList>,
    /// The modes that may be in the list, as bits, so that most checks need no lock.
    modes: AtomicU8,
}

impl Uses {
    /// With room for one lane's reads and writes, so that its launches allocate nothing.
    pub(super) fn with_room() -> Self {
        Self { list: Mutex::new(Vec::with_capacity(2)), modes: AtomicU8::new(0) }
    }

    #[cold]
    fn prune(&self, list: &mut UseList) {
        list.retain(|it| !it.is_settled());
        self.modes.store(list.iter().fold(0, |modes, it| modes | it.mode as u8), Ordering::Release);
    }

    /// Makes `lane` wait for other lanes' conflicting uses, and notes what the data depends on.
    #[inline(always)]
    fn precede(
        &self,
        lane: &Arc<Lane>,
        (span, mode): (Span<'_>, Mode),
        lineage: &mut Lineage,
    ) -> Result<()> {
        if self.allow(mode) {
            return Ok(());
        }
        let mut list = lock(&self.list);
        if list.iter().any(Use::is_settled) {
            self.prune(&mut list);
        }
        for earlier in list.iter_mut().filter(|it| span.meets(&it.bytes)) {
            if Arc::ptr_eq(&earlier.lane, lane) {
                lineage.own = hull(lineage.own.take(), earlier.launches.clone());
            } else {
                earlier.precede_on(lane, mode, lineage)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn succeed(&self, lane: &Arc<Lane>, ticket: Ticket, used: (Span<'_>, Mode), lineage: &Lineage) {
        let mut list = lock(&self.list);
        let writes = used.1 == Mode::Write;
        self.record(&mut list, lane, ticket, used, lineage.own.clone().filter(|_| writes));
        if writes && !lineage.others.is_empty() {
            self.inherit(&mut list, used, lineage);
        }
    }

    #[cold]
    fn inherit(&self, list: &mut UseList, used: (Span<'_>, Mode), lineage: &Lineage) {
        for (lane, launches) in &lineage.others {
            self.record(list, lane, *launches.end(), used, Some(launches.clone()));
        }
    }

    #[inline(always)]
    fn record(
        &self,
        list: &mut UseList,
        lane: &Arc<Lane>,
        ticket: Ticket,
        (span, mode): (Span<'_>, Mode),
        launches: Option<Launches>,
    ) {
        let bytes = span.range();
        let Some(earlier) =
            list.iter_mut().find(|it| Arc::ptr_eq(&it.lane, lane) && it.mode == mode)
        else {
            hint::cold_path();
            let (lane, follower) = (Arc::clone(lane), None);
            list.push(Use { lane, mode, ticket, bytes, launches, follower });
            return self.prune(list);
        };
        earlier.ticket = earlier.ticket.max(ticket);
        earlier.bytes = earlier.bytes.start.min(bytes.start)..earlier.bytes.end.max(bytes.end);
        earlier.launches = hull(earlier.launches.take(), launches);
        earlier.follower = None;
    }

    fn list_mut(&mut self) -> &mut UseList {
        self.list.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps only what the memory's next owner must wait for.
    pub(super) fn forget_contents(&mut self) {
        self.list_mut().retain_mut(|it| {
            it.launches = None;
            !it.has_ended()
        });
        if self.list_mut().is_empty() {
            *self.modes.get_mut() = 0;
        }
    }

    /// Whether all that may not have ended is the calling thread's.
    pub(super) fn are_only_mine(&mut self) -> bool {
        self.list_mut().iter().all(|it| it.lane.is_mine() || it.has_ended())
    }

    /// Whether the host could use all of the memory in this way with no wait.
    #[inline]
    pub(super) fn allow(&self, mode: Mode) -> bool {
        let conflicting = if mode == Mode::Write { u8::MAX } else { Mode::Write as u8 };
        self.modes.load(Ordering::Acquire) & conflicting == 0
    }
}

impl Drop for Uses {
    fn drop(&mut self) {
        for earlier in self.list_mut() {
            // This fails only if the context is lost, and then nothing is running.
            _ = earlier.lane.wait(earlier.ticket);
        }
    }
}

/// A use that the host must wait for: its lane, its ticket, and the launches that it depends on.
type Conflict = (Arc<Lane>, Ticket, Option<Launches>);

impl Span<'_> {
    fn conflicts(self, mode: Mode) -> SmallVec<[Conflict; 4]> {
        (lock(&self.allocation.uses.list).iter())
            .filter(|it| self.meets(&it.bytes) && it.mode.conflicts_with(mode))
            .map(|it| (Arc::clone(&it.lane), it.ticket, it.launches.clone()))
            .collect()
    }

    /// Waits until nothing uses these bytes, and leaves any fault to be collected.
    pub(crate) fn await_uses(self) {
        // This fails only if the context is lost, and then nothing is running.
        self.conflicts(Mode::Write).iter().for_each(|(lane, ticket, _)| _ = lane.wait(*ticket));
    }

    /// Waits until the host may use these bytes, and fails if a fault may have spoilt them.
    pub(crate) fn settle(self, mode: Mode) -> Result<()> {
        let (uses, mut conflicts) = (&self.allocation.uses, self.conflicts(mode));
        conflicts.sort_by_key(|(lane, ..)| !lane.is_mine());
        for (lane, ticket, launches) in conflicts {
            lane.wait(ticket)?;
            launches.map_or(Ok(()), |launches| lane.check(&launches))?;
        }
        uses.prune(&mut lock(&uses.list));
        Ok(())
    }
}

/// Queues a command on `lane`, or adds it to the graph that is being captured.
///
/// # Safety
///
/// The command must be safe to run for as long as the spans' memory lasts, and use it as stated.
pub(crate) unsafe fn submit(
    lane: &Arc<Lane>,
    spans: &[(Span<'_>, Mode)],
    command: Command<'_>,
) -> Result<()> {
    let is_launch = matches!(command, Command::Launch(_));
    // A copy between two devices may be queued on either.
    let is_at_one_end = |(span, _): &(Span<'_>, Mode)| {
        (span.allocation.gpu, span.allocation.kind) == (lane.gpu, MemoryKind::Device)
    };
    for &(Span { allocation, .. }, mode) in spans {
        let is_copied_between_peers = !is_launch
            && allocation.gpu.is_simulated() == lane.gpu.is_simulated()
            && spans.iter().any(is_at_one_end);
        allocation
            .check_use(if is_copied_between_peers { allocation.gpu } else { lane.gpu }, mode)?;
    }
    if graph::is_capturing() {
        // SAFETY: the caller's promise.
        return unsafe { graph::record(lane.gpu, spans, command) };
    }
    let operation = if is_launch { Operation::Launch } else { Operation::Copy };
    // SAFETY: the caller's promise, and each allocation waits for its uses.
    let run = || in_order(lane, operation, spans, || unsafe { lane.run(&command) });
    lane.gpu.with_room(run)
}

/// [`in_order_unaliased`], for any memory.
pub(crate) fn in_order(
    lane: &Arc<Lane>,
    operation: Operation,
    spans: &[(Span<'_>, Mode)],
    enqueue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let is_aliased = spans.iter().any(|(span, _)| span.allocation.is_aliased());
    let _turns = is_aliased.then(|| take_turns(spans));
    in_order_unaliased(lane, operation, spans.iter().copied(), enqueue)
}

/// Calls `enqueue` to queue an operation on `lane`, after those that it conflicts with.
///
/// What it writes inherits the lineage of what it reads, so a fault follows the data.
#[inline(always)]
pub(crate) fn in_order_unaliased<'a>(
    lane: &Arc<Lane>,
    operation: Operation,
    spans: impl Iterator<Item = (Span<'a>, Mode)> + Clone,
    enqueue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut lineage = Lineage::default();
    for used in spans.clone() {
        used.0.allocation.uses.precede(lane, used, &mut lineage)?;
    }
    // One that fails may have queued a part of its work, so it counts as a use too. The box keeps
    // every launch from copying an error's worth of bytes.
    let failure = enqueue().err().map(Box::new);
    let ticket = lane.latest();
    if operation == Operation::Launch {
        lineage.own = hull(lineage.own.take(), Some(ticket..=ticket));
    }
    for used in spans.filter(|(span, _)| span.bytes != 0) {
        used.0.allocation.uses.succeed(lane, ticket, used, &lineage);
    }
    failure.map_or(Ok(()), |error| Err(*error))
}

/// Locks the aliased allocations, in the one order that every thread uses.
#[inline(never)]
fn take_turns<'a>(spans: &[(Span<'a>, Mode)]) -> SmallVec<[MutexGuard<'a, ()>; 4]> {
    let mut aliased: SmallVec<[_; 8]> =
        spans.iter().map(|(span, _)| span.allocation).filter(|it| it.is_aliased()).collect();
    aliased.sort_unstable_by_key(|it| Arc::as_ptr(it));
    aliased.dedup_by_key(|it| Arc::as_ptr(it));
    aliased.into_iter().map(|allocation| allocation.take_turn()).collect()
}
