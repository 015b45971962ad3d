//! One operation's way into a queue: after those that it conflicts with, and into its memory's history.

use super::{Flow, Used};
use crate::{
    backend::{Address, Receipt, Ticket},
    error::{Error, Result},
    heap::Heap,
    memory::{Mode, Span, Use},
    track::{Lineage, Taint, Track},
};
use ironwarp_abi::Resources;
use smallvec::SmallVec;
use std::{
    hint,
    ops::Range,
    ptr,
    sync::{Arc, MutexGuard},
};

/// What an operation does to poison.
#[derive(Clone, Copy)]
pub(crate) enum Effect<'a> {
    /// All that it writes may come from all that it uses, and it can fail.
    Compute {
        /// What it reaches through bare addresses. Nothing waits for that, but poison still follows it.
        unordered: &'a [Used<'a>],
    },
    /// It writes every byte of its last span, from the matching byte of the one before if there is one.
    Transfer,
    /// It is a graph, whose spans are the flow's.
    Replay(&'a Arc<Flow>),
    /// It only takes its place in the order.
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) struct Operation<'a> {
    pub(crate) track: &'a Arc<Track>,
    pub(crate) needs: Resources,
    pub(crate) effect: Effect<'a>,
}

/// What may have spoilt a part of an operation's memory.
struct Found {
    /// The span's number.
    span: usize,
    mode: Mode,
    range: Range<Address>,
    taint: Taint,
}

type Findings = SmallVec<[Found; 4]>;

impl Operation<'_> {
    /// Calls `enqueue` to put it on its track, after the operations that it conflicts with. If it computes,
    /// it gives the taint of its results.
    pub(crate) fn queue(
        self,
        spans: &[Used<'_>],
        enqueue: impl FnOnce(Ticket) -> Result<Option<Receipt>>,
    ) -> Result<Option<Taint>> {
        self.track.queue.check_not_captured("use another library, or replay a graph,")?;
        self.queue_uncaptured(spans, enqueue)
    }

    /// The same, once it is known that no other library is capturing the track's queue.
    pub(crate) fn queue_uncaptured(
        self,
        spans: &[Used<'_>],
        enqueue: impl FnOnce(Ticket) -> Result<Option<Receipt>>,
    ) -> Result<Option<Taint>> {
        let is_aliased = spans.iter().any(|(span, _)| span.allocation.is_aliased());
        let _locks = is_aliased.then(|| lock_aliased(spans));
        let mut graphs = Vec::new();
        for &(span, mode) in spans {
            graphs.extend(span.catch_up(mode)?);
        }
        let (spans, mut result) = (spans.iter().copied(), None);
        let is_finding = if let Effect::Compute { unordered } = self.effect {
            let spans = SmallVec::<[_; 4]>::from_iter(spans.filter(|(span, _)| span.bytes != 0));
            self.compute(&spans, unordered, enqueue, |taint| result = Some(taint.clone()))?
        } else {
            let spans = spans.enumerate().filter(|(_, (span, _))| span.bytes != 0);
            self.move_data(spans.collect(), enqueue)?
        };
        graphs.iter().try_for_each(|graph| graph.guest.hold_replays(&*self.track.queue))?;
        if is_finding {
            self.track.report_finding()?;
        }
        Ok(result)
    }

    /// The same for the usual launch, which is not captured, and has no bare address and no span that is empty or aliased.
    #[inline(always)]
    pub(crate) fn queue_usual_launch(
        track: &Arc<Track>,
        needs: Resources,
        spans: &[Used<'_>],
        enqueue: impl FnOnce(Ticket) -> Result<Option<Receipt>>,
    ) -> Result<()> {
        let operation = Operation { track, needs, effect: Effect::Compute { unordered: &[] } };
        let is_finding = operation.compute(spans, &[], enqueue, |_| {})?;
        if is_finding { track.report_finding() } else { Ok(()) }
    }

    /// Queues an [`Effect::Compute`], and tells whether its failure is to be reported at once. No span may be
    /// empty. `inspect` sees the taint of its results.
    #[inline(always)]
    fn compute(
        self,
        spans: &[Used<'_>],
        unordered: &[Used<'_>],
        enqueue: impl FnOnce(Ticket) -> Result<Option<Receipt>>,
        inspect: impl FnOnce(&Taint),
    ) -> Result<bool> {
        let (track, now, mut lineage) = (self.track, Ticket::latest(), Lineage::default());
        let mut last_write = None;
        for used @ &(span, mode) in spans {
            if mode == Mode::Write {
                last_write = Some(used);
            }
            let history = &span.allocation.history;
            if history.is_clear_for(mode) {
                continue;
            }
            match history.chained_taint(span.range(), track) {
                Some(taint) => lineage.sources.push(source(taint, used, now)),
                None => add_sources(track, now, used, &mut lineage)?,
            }
        }
        let admitted = self.admit()?;
        let ticket = Ticket::next();
        let queued = enqueue(ticket);
        drop(admitted);
        let receipt = match queued {
            Ok(receipt) => receipt,
            Err(error) => {
                hint::cold_path();
                let spans = spans.iter().copied().enumerate().collect();
                return Err(self.record_refusal(ticket, spans, error));
            }
        };

        let is_finding = receipt.as_ref().is_some_and(|it| it.is_finding || self.track.is_blocking);
        unordered.iter().for_each(|&used| add_unordered_sources(track, ticket, used, &mut lineage));
        let taint = Taint::new(track.add_step(ticket, receipt, lineage), 0);
        track.publish(ticket);
        for (span, _) in unordered.iter().filter(|it| it.1 == Mode::Write) {
            let history = &span.allocation.history;
            history.with(|uses| uses.add_unordered(span.range(), track, taint.clone()));
        }
        inspect(&taint);
        for used in spans.iter().filter(|&it| !last_write.is_some_and(|last| ptr::eq(it, last))) {
            record(track, ticket, *used, || Some(taint.clone()));
        }
        // The last gets the original, which saves two atomic operations.
        if let Some(&(span, _)) = last_write {
            span.allocation
                .history
                .with(|uses| uses.add_write(span.range(), track, ticket, Some(taint)));
        }
        Ok(is_finding)
    }

    /// The same for the other effects, in which each part of the data keeps its own poison.
    fn move_data(
        self,
        spans: Numbered<'_>,
        enqueue: impl FnOnce(Ticket) -> Result<Option<Receipt>>,
    ) -> Result<bool> {
        let mut found = Findings::new();
        spans.iter().try_for_each(|&span| find(self.track, span, &mut found))?;
        let admitted = self.admit()?;
        let ticket = Ticket::next();
        let queued = enqueue(ticket);
        drop(admitted);
        let receipt = match queued {
            Ok(receipt) => receipt,
            Err(error) => return Err(self.record_refusal(ticket, spans, error)),
        };

        let is_finding = receipt.as_ref().is_some_and(|it| it.is_finding || self.track.is_blocking);
        match self.effect {
            Effect::Replay(flow) => self.record_replay(ticket, receipt, flow, spans, found),
            _ => self.record_transfer(ticket, spans, found),
        }
        Ok(is_finding)
    }

    /// Readies what it needs besides memory. The result must last until it is queued.
    #[inline(always)]
    fn admit(self) -> Result<Option<impl Sized>> {
        if self.needs.prints {
            self.track.expect_output();
        }
        if !self.needs.uses_heap {
            return Ok(None);
        }
        hint::cold_path();
        Ok(Some(Heap::of(self.track.gpu)?.admit(&self.track.queue)))
    }

    /// It may have queued a part of its work, so it counts as a use too.
    #[cold]
    fn record_refusal(self, ticket: Ticket, spans: Numbered<'_>, error: Error) -> Error {
        let mut found = Findings::new();
        // It has done this waiting already.
        spans.iter().for_each(|&span| _ = find(self.track, span, &mut found));
        Self { effect: Effect::Nothing, ..self }.record_transfer(ticket, spans, found);
        error
    }

    #[inline(never)]
    fn record_replay(
        self,
        ticket: Ticket,
        receipt: Option<Receipt>,
        flow: &Arc<Flow>,
        spans: Numbered<'_>,
        found: Findings,
    ) {
        let (ranges, sources): (Vec<_>, _) =
            found.into_iter().map(|it| (it.range, it.taint)).unzip();
        let flow = Arc::clone(flow);
        let spread = move |poisons, failures: &_| flow.spread(ranges, poisons, failures, ticket);
        let step = self.track.add_step(
            ticket,
            receipt,
            Lineage { sources, spread: Some(Box::new(spread)) },
        );
        self.track.publish(ticket);
        for (number, used) in spans {
            record(self.track, ticket, used, || Some(Taint::new(Arc::clone(&step), number)));
        }
    }

    #[inline(never)]
    fn record_transfer(self, ticket: Ticket, spans: Numbered<'_>, found: Findings) {
        let (track, is_transfer) = (self.track, matches!(self.effect, Effect::Transfer));
        track.publish(ticket);
        spans.iter().for_each(|&(_, used)| record(track, ticket, used, || None));
        let span = |number| spans[spans.partition_point(|it| it.0 < number)].1.0;
        for Found { span: number, mode, range, taint } in found {
            let (to, range, taint) = match (mode, spans.last()) {
                (Mode::Write, _) if is_transfer => (span(number), range, taint.after_write(ticket)),
                (Mode::Write, _) => (span(number), range, taint),
                (Mode::Read, Some(&(_, (to, Mode::Write)))) if is_transfer => {
                    let moved = |at: Address| to.address().offset(at.0 - span(number).address().0);
                    (to, moved(range.start)..moved(range.end), taint)
                }
                (Mode::Read, _) => continue,
            };
            let join = |old| {
                let lineage = Lineage { sources: [old, taint.clone()].into(), spread: None };
                Taint::new(track.add_step(ticket, None, lineage), 0)
            };
            to.allocation.history.with(|uses| {
                uses.retaint(range, |old| Some(old.map_or_else(|| taint.clone(), join)))
            });
        }
    }
}

type Numbered<'a> = SmallVec<[(usize, Used<'a>); 4]>;

/// What an operation that uses data in this way inherits from it.
#[inline(always)]
fn source(taint: Taint, &(span, mode): &Used<'_>, ticket: Ticket) -> Taint {
    if span.allocation.is_retried_by(mode) { taint.after_write(ticket) } else { taint }
}

#[cold]
#[inline(never)]
fn add_sources(
    track: &Arc<Track>,
    now: Ticket,
    used: &Used<'_>,
    lineage: &mut Lineage,
) -> Result<()> {
    wait_for_conflicts(track, *used, |_, taint| {
        lineage.sources.push(source(taint.clone(), used, now))
    })
}

fn find(track: &Arc<Track>, (span, used): (usize, Used<'_>), found: &mut Findings) -> Result<()> {
    let note = |range, taint: &Taint| {
        found.push(Found { span, mode: used.1, range, taint: taint.clone() })
    };
    wait_for_conflicts(track, used, note)
}

/// Makes `track` wait for other tracks' conflicting uses, and notes what may have spoilt the data.
#[inline(always)]
fn wait_for_conflicts(
    track: &Arc<Track>,
    (span, mode): Used<'_>,
    mut note: impl FnMut(Range<Address>, &Taint),
) -> Result<()> {
    let history = &span.allocation.history;
    if history.is_clear_for(mode) {
        return Ok(());
    }
    // The box keeps every launch from copying an error's worth of bytes.
    let mut failure = None;
    let mut follow = |earlier: &mut Use| {
        if !Arc::ptr_eq(&earlier.track, track)
            && let Err(error) = wait_for(track, earlier)
        {
            failure = Some(Box::new(error));
        }
    };
    history.with(|uses| {
        uses.writes(span.range(), |range, written| {
            written.by.iter_mut().for_each(&mut follow);
            written.taint.iter().for_each(|taint| note(range.clone(), taint));
        });
        if mode == Mode::Write {
            uses.reads(span.range(), &mut follow);
            if let Some(words) = span.shared_words() {
                uses.writes(words, |_, written| written.by.iter_mut().for_each(&mut follow));
            }
        }
        uses.unordered(span.range(), track).for_each(|(range, taint)| note(range, taint));
    });
    failure.map_or(Ok(()), |error| Err(*error))
}

#[cold]
fn wait_for(track: &Arc<Track>, earlier: &mut Use) -> Result<()> {
    if !is_before(earlier, track) {
        track.queue.follow(&*earlier.track.queue)?;
        earlier.follower = Some(Arc::downgrade(track));
    }
    Ok(())
}

/// Whether it will have ended before anything that is now put on `track` starts.
fn is_before(earlier: &Use, track: &Arc<Track>) -> bool {
    Arc::ptr_eq(&earlier.track.queue, &track.queue)
        || earlier.has_ended()
        || earlier.follower.as_ref().is_some_and(|it| it.as_ptr() == Arc::as_ptr(track))
}

#[cold]
fn add_unordered_sources(
    track: &Arc<Track>,
    ticket: Ticket,
    used @ (span, mode): Used<'_>,
    lineage: &mut Lineage,
) {
    let mut add = |taint: &Taint| lineage.sources.push(source(taint.clone(), &used, ticket));
    span.allocation.history.with(|uses| {
        uses.writes(span.range(), |_, written| {
            let is_earlier = written.by.as_ref().is_none_or(|by| is_before(by, track));
            written.taint.iter().filter(|_| is_earlier).for_each(&mut add);
        });
        uses.unordered(span.range(), track).for_each(|(_, taint)| add(taint));
        if span.allocation.is_retried_by(mode) {
            uses.retaint(span.range(), |taint| Some(taint?.after_write(ticket)));
        }
    });
}

#[inline(always)]
fn record(
    track: &Arc<Track>,
    ticket: Ticket,
    (span, mode): Used<'_>,
    taint: impl FnOnce() -> Option<Taint>,
) {
    span.allocation.history.with(|uses| match mode {
        Mode::Read => uses.add_read(span.range(), track, ticket),
        Mode::Write => uses.add_write(span.range(), track, ticket, taint()),
    });
}

/// In the one order that every thread uses.
#[inline(never)]
fn lock_aliased<'a>(spans: &[Used<'a>]) -> SmallVec<[MutexGuard<'a, ()>; 4]> {
    let mut aliased: SmallVec<[_; 8]> = spans
        .iter()
        .map(|(Span { allocation, .. }, _)| *allocation)
        .filter(|it| it.is_aliased())
        .collect();
    aliased.sort_unstable_by_key(|it| Arc::as_ptr(it));
    aliased.dedup_by_key(|it| Arc::as_ptr(it));
    aliased.into_iter().map(|allocation| allocation.lock_submission()).collect()
}
