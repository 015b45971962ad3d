//! Queues of work. Each stream has a thread of the host's while it has work, so streams really overlap.

use super::{Context, Graph, graph::Node, lock};
use crate::error::{Result, failure, require};
use std::{
    collections::VecDeque,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Condvar, Mutex, OnceLock, PoisonError},
    thread,
    time::{Duration, Instant},
};

/// The host waits to queue more than this, as it does for a GPU.
const MAX_PENDING: usize = 1024;

pub(super) type Work = Arc<dyn Fn() -> Result + Send + Sync>;

/// When a stream got to some point.
type Mark = Arc<OnceLock<Instant>>;

/// Work that runs in order.
pub struct Stream {
    pub(super) context: Arc<Context>,
    queue: Mutex<Queue>,
    /// Signalled as each piece of work ends.
    room: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Each piece with the marks that follow it. The first is running.
    pending: VecDeque<(Work, Vec<Mark>)>,
    /// Where work goes instead, during a capture.
    captured: Option<Graph>,
}

impl Stream {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self { context, queue: Mutex::default(), room: Condvar::new() }
    }

    /// The context that made it.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(super) fn push(self: &Arc<Self>, work: Work) -> Result {
        self.context.check()?;
        let mut queue = self
            .room
            .wait_while(lock(&self.queue), |it| it.pending.len() >= MAX_PENDING)
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(captured) = &mut queue.captured {
            captured.add(Node::Work(work));
            return Ok(());
        }
        if queue.pending.is_empty() {
            let (stream, first) = (Arc::clone(self), Arc::clone(&work));
            let started = thread::Builder::new()
                .name("ironwarp emulator".into())
                .spawn(move || stream.drain(first));
            started.map_err(|error| failure!(Memory, "a stream cannot have a thread: {error}"))?;
        }
        queue.pending.push_back((work, Vec::new()));
        Ok(())
    }

    fn drain(&self, first: Work) {
        let mut next = Some(first);
        while let Some(work) = next {
            let run = || self.context.check().and_then(|()| work());
            let outcome = panic::catch_unwind(AssertUnwindSafe(run));
            if let Err(fault) = outcome
                .unwrap_or_else(|_| Err(failure!(Undefined, "the emulator itself has panicked")))
            {
                self.context.ruin(fault);
            }
            let mut queue = lock(&self.queue);
            let marks = queue.pending.pop_front().into_iter().flat_map(|it| it.1);
            marks.for_each(|mark| _ = mark.set(Instant::now()));
            self.room.notify_all();
            next = queue.pending.front().map(|it| Arc::clone(&it.0));
        }
    }

    fn mark(&self) -> Mark {
        let mark = Mark::default();
        match lock(&self.queue).pending.back_mut() {
            Some((_, marks)) => marks.push(Arc::clone(&mark)),
            None => _ = mark.set(Instant::now()),
        }
        mark
    }

    /// Waits for its work.
    pub fn synchronize(self: &Arc<Self>) -> Result {
        self.check_not_captured().and_then(|()| self.finish())
    }

    pub(super) fn finish(self: &Arc<Self>) -> Result {
        self.mark().wait();
        self.context.check()
    }

    /// Whether it has no work.
    pub fn is_idle(&self) -> Result<bool> {
        self.check_not_captured()?;
        let is_idle = lock(&self.queue).pending.is_empty();
        self.context.check().map(|()| is_idle)
    }

    /// Sets the event to the end of the work so far.
    pub fn record(&self, event: &Event) -> Result {
        self.check_not_captured()?;
        *lock(&event.mark) = self.mark();
        self.context.check()
    }

    /// Holds its later work until the event, as it is now set, has been reached.
    pub fn follow(self: &Arc<Self>, event: &Event) -> Result {
        self.check_not_captured()?;
        let mark = event.mark();
        self.push(Arc::new(move || {
            mark.wait();
            Ok(())
        }))
    }

    /// Keeps its later work for a graph, and runs none of that.
    pub fn begin_capture(&self) {
        lock(&self.queue).captured = Some(Graph::default());
    }

    /// The graph of a capture that has begun and not ended.
    pub fn capture(&self) -> Option<Graph> {
        lock(&self.queue).captured.clone()
    }

    /// What has been captured.
    pub fn end_capture(&self) -> Result<Graph> {
        let captured = lock(&self.queue).captured.take();
        captured.ok_or_else(|| failure!(Argument, "the stream is not being captured"))
    }

    /// A GPU's driver would spoil the capture.
    fn check_not_captured(&self) -> Result {
        require!(
            self.capture().is_none(),
            Argument,
            "a stream that is being captured cannot do that"
        );
        Ok(())
    }
}

/// A point in some stream's work. A clone is the same event.
#[derive(Clone)]
pub struct Event {
    context: Arc<Context>,
    mark: Arc<Mutex<Mark>>,
}

impl Event {
    /// It counts as reached until a stream records it.
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, mark: Mutex::new(Mark::new(Instant::now().into())).into() }
    }

    fn mark(&self) -> Mark {
        Arc::clone(&lock(&self.mark))
    }

    /// Whether the work before it has ended.
    pub fn is_reached(&self) -> Result<bool> {
        let is_reached = self.mark().get().is_some();
        self.context.check().map(|()| is_reached)
    }

    /// Waits for that.
    pub fn wait(&self) -> Result {
        self.mark().wait();
        self.context.check()
    }

    /// The seconds from an earlier event to this, or `None` unless both have been reached.
    pub fn seconds_since(&self, earlier: &Self) -> Option<f64> {
        let (start, end) = (*earlier.mark().get()?, *self.mark().get()?);
        let seconds = |it: Duration| it.as_secs_f64();
        Some(seconds(end - start) - seconds(start - end))
    }
}
