//! The graphs that other libraries have captured our work in.
//!
//! Their replays are queued where we cannot see. So a graph keeps its memory until it is destroyed. Any other
//! use of that memory first *catches up*: it waits for the replays so far, and poisons what a failed one wrote.

use super::{Mode, Share, Span};
use crate::{
    backend::{Address, CaptureId, Guest, Owner, Queue, Ticket},
    error::{Error, Result},
    gpu::Gpu,
    locks::lock,
    track::{Poison, Taint, Track, at_exit},
};
use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, Once, Weak},
};

/// Those that are live, or have a failure to report.
static ALL: Mutex<Vec<Arc<ForeignGraph>>> = Mutex::new(Vec::new());

/// What one track has added to one graph.
pub(crate) struct ForeignGraph {
    source: Weak<Track>,
    capture: CaptureId,
    pub(crate) guest: Box<dyn Guest>,
    /// It has the captured queue, and lists the replays' failures.
    failures: Arc<Track>,
    /// By the first address and the size.
    memory: Mutex<BTreeMap<(Address, usize), (Share, Mode)>>,
    owners: Mutex<Vec<Owner>>,
}

/// An allocation's graphs, each with whether it writes there.
#[derive(Default)]
pub(super) struct Memberships(Mutex<Vec<(Weak<ForeignGraph>, Mode)>>);

impl ForeignGraph {
    /// That of the capture which the track's queue is in, if it is in one.
    pub(crate) fn being_captured(track: &Arc<Track>) -> Result<Option<Arc<Self>>> {
        static HOOK: Once = Once::new();
        let Some(capture) = track.queue.capture()? else { return Ok(None) };
        let is_it =
            |it: &&Arc<Self>| it.capture == capture && it.source.as_ptr() == Arc::as_ptr(track);
        if let Some(known) = lock(&ALL).iter().rfind(is_it) {
            return Ok(Some(Arc::clone(known)));
        }
        release(|graph| lock(&graph.owners).is_empty());
        let graph = Arc::new(Self {
            source: Arc::downgrade(track),
            capture,
            guest: Arc::clone(&track.queue).join_capture()?,
            failures: Track::unowned(track.gpu, Arc::clone(&track.queue)),
            memory: Mutex::default(),
            owners: Mutex::default(),
        });
        HOOK.call_once(|| at_exit(list_failures_at_exit));
        lock(&ALL).push(Arc::clone(&graph));
        Ok(Some(graph))
    }

    /// Notes that its replays use the span, and keeps that alive for them.
    pub(crate) fn keep(self: &Arc<Self>, span: Span<'_>, mode: Mode) {
        span.allocation.note_alias();
        let mut memberships = lock(&span.allocation.graphs.0);
        memberships.retain(|(graph, _)| graph.strong_count() > 0);
        if !memberships.iter().any(|it| it.0.as_ptr() == Arc::as_ptr(self) && it.1 == mode) {
            memberships.push((Arc::downgrade(self), mode));
        }
        drop(memberships);
        let mut memory = lock(&self.memory);
        let (_, known) = memory.entry((span.address(), span.bytes)).or_insert((span.share(), mode));
        if mode == Mode::Write {
            *known = mode;
        }
    }

    /// Keeps another library's memory alive for them.
    #[cfg(feature = "dlpack")]
    pub(crate) fn keep_owner(&self, owner: Owner) {
        lock(&self.owners).push(owner);
    }

    fn is_being_captured(&self) -> bool {
        self.failures.queue.capture().is_ok_and(|it| it == Some(self.capture))
    }

    fn spans(&self) -> Vec<(Share, Mode)> {
        lock(&self.memory).values().cloned().collect()
    }

    /// Itself, and then every graph whose results it may read, directly or not.
    fn with_sources(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let (mut graphs, mut next) = (vec![Arc::clone(self)], 0);
        while let Some(graph) = graphs.get(next) {
            for source in graph.spans().iter().flat_map(|it| it.0.span().graphs(Mode::Read)) {
                if !graphs.iter().any(|known| Arc::ptr_eq(known, &source)) {
                    graphs.push(source);
                }
            }
            next += 1;
        }
        graphs
    }

    /// Lists the failures of the replays since the last call, and gives their poison if there have been any replays.
    fn take_replays(&self) -> Result<Option<Poison>> {
        if !self.guest.has_faults() {
            return Ok(self.guest.take_has_replayed().then(Poison::default));
        }
        // Taking them waits for the device, which would spoil that capture.
        if all().iter().any(|it| it.is_being_captured()) {
            return Err(Error::Capture { operation: "learn why a graph's replay failed" });
        }
        let poison = self.failures.add_failures(self.guest.take_faults()?);
        self.guest.take_has_replayed();
        Ok(Some(poison))
    }

    /// Adds the poison of its memory to that of a replay, and gives the whole to what it writes.
    fn spread(&self, poison: &mut Poison, replayed_at: Ticket) -> Result<()> {
        let spans = self.spans();
        for (share, mode) in &spans {
            let found = share.span().poison()?;
            poison.absorb(&if *mode == Mode::Write {
                found.after_write(replayed_at)
            } else {
                found
            });
        }
        let taint = (!poison.is_empty()).then(|| Taint::known(poison.clone()));
        for span in spans.iter().filter(|it| it.1 == Mode::Write).map(|it| it.0.span()) {
            span.allocation.history.with(|uses| uses.retaint(span.range(), |_| taint.clone()));
        }
        Ok(())
    }

    /// Lists the failures that its replays have had so far, and updates the poison of all that it writes.
    fn note_replays(self: &Arc<Self>) -> Result<()> {
        // So that no other thread finds the faults gone and the poison not yet there.
        static NOTING: Mutex<()> = Mutex::new(());
        let (_only_noter, mut replayed, mut outcome) = (lock(&NOTING), Vec::new(), Ok(()));
        for graph in self.with_sources() {
            match graph.take_replays() {
                Ok(poison) => replayed.extend(poison.map(|poison| (graph, poison))),
                Err(error) => outcome = Err(error),
            }
        }
        // The order of different graphs' replays is unknown, so poison takes every path among them.
        let now = Ticket::next();
        for _ in 0..replayed.len() {
            replayed.iter_mut().try_for_each(|(graph, poison)| graph.spread(poison, now))?;
        }
        outcome
    }

    fn catch_up(self: &Arc<Self>) -> Result<()> {
        if self.is_being_captured() {
            return Err(Error::Capture { operation: "use a graph's memory outside the graph" });
        }
        self.guest.await_replays()?;
        self.note_replays()
    }
}

impl Span<'_> {
    /// The graphs that conflict with a use in this mode.
    fn graphs(self, mode: Mode) -> Vec<Arc<ForeignGraph>> {
        let conflicts = |it: &&(_, Mode)| mode == Mode::Write || it.1 == Mode::Write;
        lock(&self.allocation.graphs.0)
            .iter()
            .filter(conflicts)
            .filter_map(|it| Weak::upgrade(&it.0))
            .collect()
    }

    /// Catches up with those, and gives them.
    pub(crate) fn catch_up(self, mode: Mode) -> Result<Vec<Arc<ForeignGraph>>> {
        let graphs = if self.allocation.is_aliased() { self.graphs(mode) } else { Vec::new() };
        graphs.iter().try_for_each(|graph| graph.catch_up()).map(|()| graphs)
    }

    /// Waits for the launches that could poison the bytes, and gives what they have.
    fn poison(self) -> Result<Poison> {
        let (mut tainted, mut poison) = (Vec::new(), Poison::default());
        self.allocation.history.with(|uses| {
            uses.writes(self.range(), |_, it| {
                tainted.extend(it.taint.clone().map(|taint| (it.by.clone(), taint)))
            });
        });
        for (by, taint) in tainted {
            by.iter().try_for_each(|it| it.track.wait(it.ticket))?;
            // SAFETY: it came with that write, which has ended.
            poison.absorb(&unsafe { taint.poison() });
        }
        Ok(poison)
    }
}

fn all() -> Vec<Arc<ForeignGraph>> {
    lock(&ALL).clone()
}

/// Frees what destroyed graphs have kept. Not during a capture, which might record an owner's freeing.
pub(crate) fn release_destroyed() {
    release(|_| true);
}

fn release(is_chosen: impl Fn(&ForeignGraph) -> bool) {
    for graph in
        all().iter().filter(|it| it.guest.is_destroyed() && !it.guest.has_faults() && is_chosen(it))
    {
        if graph.note_replays().is_ok() {
            let kept = (mem::take(&mut *lock(&graph.memory)), mem::take(&mut *lock(&graph.owners)));
            drop(kept);
            if !graph.failures.has_failures() {
                lock(&ALL).retain(|it| !Arc::ptr_eq(it, graph));
            }
        }
    }
}

/// Fails with a failure that a replay on this device, or on any, has had so far, and collects it.
pub(crate) fn report_replays(gpu: Option<Gpu>) -> Result<()> {
    let mut graphs = all();
    graphs.retain(|it| gpu.is_none_or(|gpu| gpu == it.failures.gpu));
    // A replay that came before the program is told must not count as a retry later.
    let has_failed = |it: &&Arc<ForeignGraph>| it.guest.has_faults() || it.failures.has_failures();
    graphs.iter().filter(has_failed).try_for_each(|it| it.note_replays())?;
    release_destroyed();
    graphs.iter().try_for_each(|it| it.failures.report(it.failures.latest(), true))
}

/// Whether a replay on this device has a failure that is not yet listed. It does not call the driver.
#[cfg(any(feature = "cudarc", feature = "pyo3"))]
pub(crate) fn has_failed_replay(gpu: Gpu) -> bool {
    all().iter().any(|it| it.failures.gpu == gpu && it.guest.has_faults())
}

/// The streams on which this thread has added to a live graph. That is where replays mostly go.
pub(crate) fn captured_queues() -> Vec<Arc<dyn Queue>> {
    let is_mine = |it: &&Arc<ForeignGraph>| it.source.upgrade().is_some_and(|it| it.is_mine());
    all().iter().filter(is_mine).map(|it| Arc::clone(&it.failures.queue)).collect()
}

extern "C" fn list_failures_at_exit() {
    all().iter().filter(|it| it.guest.has_faults()).for_each(|it| _ = it.note_replays());
}
