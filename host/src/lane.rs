//! One host thread's work on one stream, and the fault that it may have met.
//!
//! Faults are kept for each lane, so threads that share a stream cannot take or hide each other's.

use crate::{
    Error, Gpu, Result,
    backend::{Launcher, Queue},
    lock, note,
};
use std::{
    ffi::c_int,
    ops::RangeInclusive,
    sync::{
        Arc, Mutex, Once, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread::{self, ThreadId},
};

/// Numbers an operation. Those of a lane rise in the order that they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(pub(crate) u64);

pub(crate) struct Lane {
    pub(crate) gpu: Gpu,
    pub(crate) queue: Arc<dyn Queue>,
    owner: ThreadId,
    /// The owner has ended, so any thread may collect its fault.
    abandoned: AtomicBool,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// No launch up to this one has a fault left to report.
    clean: AtomicU64,
    /// Made at the first launch.
    launcher: Mutex<Option<Box<dyn Launcher>>>,
}

/// Every lane, so that those of threads which outlast `main` are heard from too.
static LIVE: Mutex<Vec<Weak<Lane>>> = Mutex::new(Vec::new());

unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

extern "C" fn abandon_idle_lanes() {
    let live = lock(&LIVE);
    let is_idle = |lane: &Arc<Lane>| lane.launcher.try_lock().is_ok() && lane.queue.is_idle();
    live.iter().filter_map(Weak::upgrade).filter(is_idle).for_each(|lane| lane.print_uncollected());
}

impl Lane {
    /// A lane for the calling thread.
    pub(crate) fn new(gpu: Gpu, queue: Arc<dyn Queue>) -> Arc<Self> {
        // After the driver's own hook, so that this one runs before it.
        static HOOKED: Once = Once::new();
        HOOKED.call_once(|| _ = atexit(abandon_idle_lanes));
        let lane = Arc::new(Self {
            gpu,
            queue,
            owner: thread::current().id(),
            abandoned: AtomicBool::new(false),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            clean: AtomicU64::new(0),
            launcher: Mutex::new(None),
        });
        let mut live = lock(&LIVE);
        live.retain(|lane| lane.strong_count() > 0);
        live.push(Arc::downgrade(&lane));
        lane
    }

    /// Runs `enqueue`, which puts one operation on the queue. Only the owner may call it.
    pub(crate) fn submit(&self, enqueue: impl FnOnce(Ticket) -> Result<()>) -> Result<Ticket> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let ticket = Ticket(NEXT.fetch_add(1, Ordering::Relaxed));
        enqueue(ticket)?;
        self.submitted.store(ticket.0, Ordering::Release);
        Ok(ticket)
    }

    pub(crate) fn with_launcher(
        &self,
        body: impl FnOnce(&mut dyn Launcher) -> Result<()>,
    ) -> Result<()> {
        let mut slot = lock(&self.launcher);
        let launcher = match &mut *slot {
            Some(launcher) => launcher,
            None => slot.insert(Arc::clone(&self.queue).launcher()?),
        };
        body(&mut **launcher)
    }

    fn latest(&self) -> Ticket {
        Ticket(self.submitted.load(Ordering::Acquire))
    }

    /// Whether the host has already seen this operation end.
    pub(crate) fn has_completed(&self, ticket: Ticket) -> bool {
        self.completed.load(Ordering::Acquire) >= ticket.0
    }

    /// Blocks until the operation has ended, well or not.
    pub(crate) fn wait(&self, ticket: Ticket) -> Result<()> {
        if !self.has_completed(ticket) {
            let latest = self.latest();
            self.queue.synchronize()?;
            self.completed.fetch_max(latest.0, Ordering::AcqRel);
            // The simulator prints at once, and holds the lock for as long as a kernel runs.
            if !self.gpu.is_simulated() {
                lock(&self.launcher).as_mut().map_or(Ok(()), |launcher| launcher.flush_output())?;
            }
        }
        Ok(())
    }

    pub(crate) fn wait_all(&self) -> Result<()> {
        self.wait(self.latest())
    }

    /// Every operation so far.
    fn all(&self) -> RangeInclusive<Ticket> {
        Ticket(0)..=self.latest()
    }

    /// Whether an uncollected fault may be that of one of these launches.
    pub(crate) fn has_failed(&self, launches: &RangeInclusive<Ticket>) -> bool {
        // This is on every launch's path, and the simulator holds the lock while a kernel runs.
        if self.clean.load(Ordering::Acquire) >= launches.end().0 {
            return false;
        }
        let completed = self.completed.load(Ordering::Acquire);
        let Some(failed) = lock(&self.launcher).as_ref().and_then(|launcher| launcher.failed())
        else {
            self.clean.fetch_max(completed, Ordering::AcqRel);
            return false;
        };
        failed.start() <= launches.end() && launches.start() <= failed.end()
    }

    /// Whether all of its work has ended and nothing is left to report. It does not wait for any.
    pub(crate) fn is_spent(&self) -> bool {
        let all = self.all();
        self.queue.is_idle() && self.wait(*all.end()).is_ok() && !self.has_failed(&all)
    }

    /// Waits for these launches, and fails if one may have. That collects the fault if the caller is
    /// the thread that launched, or if that thread has ended.
    pub(crate) fn check(&self, launches: &RangeInclusive<Ticket>) -> Result<()> {
        self.wait(*launches.end())?;
        if !self.has_failed(launches) {
            return Ok(());
        }
        let collects = self.is_mine() || self.is_abandoned();
        if collects {
            // Later launches may still write to the record.
            self.wait_all()?;
        }
        let mut launcher = lock(&self.launcher);
        let Some(launcher) = launcher.as_mut() else { return Ok(()) };
        let fault = launcher.fault()?;
        if collects {
            launcher.clear_fault();
        }
        fault.map_or(Ok(()), |fault| Err(Error::Kernel(Box::new(fault))))
    }

    pub(crate) fn check_all(&self) -> Result<()> {
        self.check(&self.all())
    }

    /// The owner is ending. Prints a fault that it never collected, which buffers still report.
    pub(crate) fn abandon(&self) {
        _ = self.wait_all();
        let _one_at_a_time = lock(&LIVE);
        self.print_uncollected();
    }

    fn print_uncollected(&self) {
        if !self.is_abandoned()
            && self.wait_all().is_ok()
            && let Some(Ok(Some(fault))) =
                lock(&self.launcher).as_ref().map(|launcher| launcher.fault())
        {
            note(format_args!("nothing waited for a launch that failed: {fault}"));
        }
        self.abandoned.store(true, Ordering::Release);
    }

    pub(crate) fn is_mine(&self) -> bool {
        self.owner == thread::current().id()
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned.load(Ordering::Acquire)
    }
}
