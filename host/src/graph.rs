//! Records launches and copies once, to queue them many times as one.

use crate::{
    backend::{Compiled, MemoryKind},
    buffer::transfer,
    capture,
    error::{Error, Result},
    gpu::Gpu,
    locks::lock,
    memory::{Allocation, Mode, Span},
    stream::{self, Stream},
    submit::{Effect, Operation, Recording},
    sweep::SweepTimer,
    track::Track,
};
use ironwarp_abi::Resources;
use smallvec::SmallVec;
use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, Weak},
};

/// A series of launches, fills and device copies that costs about one launch to queue.
///
/// It keeps its buffers alive, and each replay is ordered with their other uses. Values and launch
/// sizes are those that were captured, so keep in a buffer whatever should change.
pub struct Graph {
    recording: Recording,
    needs: Resources,
    forms: Mutex<Forms>,
}

/// Each track has its own fault record, and so its own form of the graph.
#[derive(Default)]
struct Forms {
    by_address: BTreeMap<usize, (Weak<Track>, Compiled)>,
    timer: SweepTimer,
}

impl Graph {
    /// Runs `body`, and records what it queues on this thread, on any stream of the current device,
    /// without running it. A replay runs that work in the order that it was queued.
    ///
    /// Inside `body`, it is an error to wait, to record an event, or to use host, pinned or managed
    /// memory. A buffer made there with `zeroed` is zeroed at once, and again in each replay.
    pub fn capture(body: impl FnOnce() -> Result<()>) -> Result<Self> {
        let recording = Recording::of(Gpu::current()?, body)?;
        let needs = recording.commands.iter().map(|stored| stored.command.needs());
        Ok(Self {
            needs: needs.fold(Resources::default(), Resources::max),
            recording,
            forms: Mutex::default(),
        })
    }

    /// Its device.
    pub fn gpu(&self) -> Gpu {
        self.recording.gpu
    }

    fn written(&self) -> impl Iterator<Item = Span<'_>> {
        self.recording.memory.iter().filter(|it| it.1 == Mode::Write).map(|it| it.0.span())
    }

    /// Queues a replay. A kernel that fails in it is reported as a launch on `stream` would be.
    ///
    /// The first replay from each thread on each stream takes longer.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        capture::forbid("launch another")?;
        let (track, Recording { gpu, commands, memory, flow }) =
            (&*stream.track(), &self.recording);
        if track.gpu != *gpu {
            return Err(Error::WrongDevice { what: "a graph", expected: track.gpu, found: *gpu });
        }
        track.make_room_for_replay()?;
        let spans: SmallVec<[_; 16]> = memory.iter().map(|(it, mode)| (it.span(), *mode)).collect();
        let Forms { by_address, timer } = &mut *lock(&self.forms);
        timer.tick(by_address.len(), || {
            by_address.retain(|_, (track, _)| track.strong_count() > 0);
            by_address.len()
        });
        let form = by_address.entry(Arc::as_ptr(track).addr());
        let (_, compiled) = form.or_insert_with(|| (Arc::downgrade(track), None));
        let operation = Operation { track, needs: self.needs, effect: Effect::Replay(flow) };
        let mut replay = |_| {
            // Only now, as a loan cannot end while the memory is locked.
            spans.iter().try_for_each(|(span, _)| span.allocation.check_live())?;
            // SAFETY: each command was safe to run given its memory, which waits for its uses.
            track.with_launcher(|launcher| unsafe { launcher.replay(commands, compiled) })
        };
        gpu.with_room(|| operation.queue(&spans, &mut replay)).map(drop)
    }
}

/// A copy of all that a graph writes.
pub struct Snapshot<'a> {
    graph: &'a Graph,
    copies: Vec<Arc<Allocation>>,
}

impl<'a> Snapshot<'a> {
    /// Queues the copies on this thread's default stream.
    pub fn of(graph: &'a Graph) -> Result<Self> {
        let track = stream::default_track(graph.gpu())?;
        let copy = |original: Span<'_>| {
            let (copy, _) = Allocation::new(graph.gpu(), MemoryKind::Device, original.bytes)?;
            // SAFETY: nothing else has the copy.
            unsafe { transfer::copy_spans(&track, original, copy.span()) }.map(|()| copy)
        };
        Ok(Self { graph, copies: graph.written().map(copy).collect::<Result<_>>()? })
    }

    /// Queues copies back.
    pub fn restore(&self) -> Result<()> {
        let track = stream::default_track(self.graph.gpu())?;
        self.graph.written().zip(&self.copies).try_for_each(|(original, copy)| {
            // SAFETY: a replay could write it at any time too, and these were its own elements.
            unsafe { transfer::copy_spans(&track, copy.span(), original) }
        })
    }
}

/// For tests, which have no other library on the emulator: a graph that is captured as one would.
#[cfg(feature = "emulator")]
pub struct NeighboursGraph(crate::backend::cuda::NeighboursGraph);

#[cfg(feature = "emulator")]
impl NeighboursGraph {
    /// Runs `body` with `stream` as the default one, and being captured.
    pub fn capture(stream: &Stream, body: impl FnOnce() -> Result<()>) -> Result<Self> {
        crate::backend::cuda::NeighboursGraph::capture(&**stream.queue(), || stream.scope(body))
            .map(Self)
    }

    /// Queues a replay, of which ironwarp is not told.
    pub fn replay(&self, stream: &Stream) -> Result<()> {
        self.0.replay(&**stream.queue())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Graph");
        fields
            .field("operations", &self.recording.commands.len())
            .field("gpu", &self.gpu())
            .finish()
    }
}
