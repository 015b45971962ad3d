//! Records launches and copies once, to queue them many times as one.

use crate::{
    Error, Gpu, MemoryKind, Result, Stream,
    backend::{Command, Compiled, Stored},
    lock,
    memory::{self, Mode, Operation, Share, Span},
    stream::Lane,
};
use smallvec::SmallVec;
use std::{
    cell::RefCell,
    fmt,
    sync::{Arc, Mutex, Weak},
};

/// A series of launches, fills and device copies that costs about one launch to queue.
///
/// It keeps its buffers alive, and each replay is ordered with their other uses. Values and launch
/// sizes are those that were captured, so keep in a buffer whatever should change.
pub struct Graph {
    gpu: Gpu,
    commands: Vec<Stored>,
    /// The memory that the commands use, with ranges merged where they touch.
    memory: Vec<(Share, Mode)>,
    /// Each lane has its own fault record, and so its own form of the graph.
    compiled: Mutex<Vec<(Weak<Lane>, Compiled)>>,
}

thread_local! {
    static CAPTURING: RefCell<Option<Graph>> = const { RefCell::new(None) };
}

#[inline]
pub(crate) fn is_capturing() -> bool {
    CAPTURING.try_with(|graph| graph.borrow().is_some()).unwrap_or(false)
}

/// `operation` completes "cannot …".
#[inline]
pub(crate) fn forbid(operation: &'static str) -> Result<()> {
    if is_capturing() { Err(Error::Capture { operation }) } else { Ok(()) }
}

/// Adds a command to the graph that this thread is capturing.
///
/// # Safety
///
/// The command must be safe to run for as long as the spans' memory lasts.
pub(crate) unsafe fn record(
    gpu: Gpu,
    spans: &[(Span<'_>, Mode)],
    command: Command<'_>,
) -> Result<()> {
    // The host could hold a reference into such memory during a replay, which borrows nothing.
    let refusal = Error::Capture { operation: "use host, pinned or managed memory" };
    if spans.iter().any(|(span, _)| span.allocation.kind != MemoryKind::Device) {
        return Err(refusal);
    }
    // SAFETY: the caller's promise.
    let stored = unsafe { command.store() }.ok_or(refusal)?;
    CAPTURING.with_borrow_mut(|graph| {
        let graph = graph.as_mut().expect("the caller found a capture");
        let mut devices = spans.iter().map(|(span, _)| span.allocation.gpu).chain([gpu]);
        if let Some(found) = devices.find(|&it| it != graph.gpu) {
            return Err(Error::WrongDevice { what: "work", expected: graph.gpu, found });
        }
        if !matches!(
            stored.command,
            Command::Copy { bytes: 0, .. } | Command::Fill { bytes: 0, .. }
        ) {
            graph.commands.push(stored);
            spans.iter().for_each(|&(span, mode)| graph.keep(span, mode));
        }
        Ok(())
    })
}

impl Graph {
    /// Runs `body`, and records what it queues on this thread, on any stream of the current device,
    /// without running it. A replay runs that work in the order that it was queued.
    ///
    /// Inside `body`, it is an error to wait, to record an event, or to use host, pinned or managed
    /// memory. A buffer made there with `zeroed` is zeroed at once, and again in each replay.
    pub fn capture(body: impl FnOnce() -> Result<()>) -> Result<Self> {
        struct Stop;
        impl Drop for Stop {
            fn drop(&mut self) {
                drop(CAPTURING.take());
            }
        }
        forbid("capture another")?;
        let (commands, memory, compiled) = Default::default();
        let graph = Self { gpu: Gpu::current()?, commands, memory, compiled };
        let stopped = Error::Unsupported { what: "capturing a graph while its thread ends" };
        CAPTURING.try_with(|slot| slot.replace(Some(graph))).map_err(|_| stopped)?;
        let _stop = Stop;
        body()?;
        Ok(CAPTURING.take().expect("only this ends a capture"))
    }

    fn keep(&mut self, span: Span<'_>, mode: Mode) {
        span.allocation.note_alias();
        let mut same_use = self.memory.iter_mut().filter(|(_, it)| *it == mode);
        if !same_use.any(|(share, _)| share.absorb(span)) {
            self.memory.push((span.share(), mode));
        }
    }

    /// Its device.
    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    /// Queues a replay. A kernel that fails in it is reported as a launch on `stream` would be.
    ///
    /// The first replay from each thread on each stream takes longer.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        forbid("launch another")?;
        let lane = stream.lane();
        if lane.gpu != self.gpu {
            return Err(Error::WrongDevice {
                what: "a graph",
                expected: lane.gpu,
                found: self.gpu,
            });
        }
        let spans: SmallVec<[_; 16]> =
            self.memory.iter().map(|(it, mode)| (it.span(), *mode)).collect();
        let mut forms = lock(&self.compiled);
        forms.retain(|(lane, _)| lane.strong_count() > 0);
        let (_, compiled) = match forms.iter().position(|(it, _)| it.as_ptr() == Arc::as_ptr(&lane))
        {
            Some(i) => &mut forms[i],
            None => forms.push_mut((Arc::downgrade(&lane), None)),
        };
        self.gpu.with_room(|| {
            memory::in_order(&lane, Operation::Launch, &spans, || {
                // Only now, as a loan cannot end during the memory's turn.
                spans.iter().try_for_each(|(span, _)| span.allocation.check_live())?;
                // SAFETY: each command was safe to run given its memory, which waits for its uses.
                unsafe { lane.replay(&self.commands, compiled) }
            })
        })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Graph");
        fields.field("operations", &self.commands.len()).field("gpu", &self.gpu).finish()
    }
}
