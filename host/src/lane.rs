//! One host thread's work on one stream, and the fault that it may have met.
//!
//! Faults are kept for each lane, so threads that share a stream cannot take or hide each other's.

use crate::{
    Error, Gpu, Result,
    backend::{Fault, Launcher, Queue},
    lock, note,
};
use std::{
    sync::{
        Arc, Mutex,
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
    /// Made at the first launch.
    launcher: Mutex<Option<Box<dyn Launcher>>>,
}

impl Lane {
    /// A lane for the calling thread.
    pub(crate) fn new(gpu: Gpu, queue: Arc<dyn Queue>) -> Self {
        Self {
            gpu,
            queue,
            owner: thread::current().id(),
            abandoned: AtomicBool::new(false),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            launcher: Mutex::new(None),
        }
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
        }
        Ok(())
    }

    pub(crate) fn wait_all(&self) -> Result<()> {
        self.wait(self.latest())
    }

    /// The uncollected fault that the operation may have suffered from, if it has ended.
    fn fault_by(&self, ticket: Ticket) -> Result<Option<Fault>> {
        let fault = lock(&self.launcher).as_ref().map(|launcher| launcher.fault()).transpose()?;
        Ok(fault.flatten().filter(|fault| fault.ticket <= ticket))
    }

    /// Whether the operation has ended and nothing about it is left to report.
    pub(crate) fn is_settled(&self, ticket: Ticket) -> bool {
        self.has_completed(ticket) && matches!(self.fault_by(ticket), Ok(None))
    }

    /// Whether all of its work has ended and nothing is left to report. It does not block.
    pub(crate) fn is_spent(&self) -> bool {
        let latest = self.latest();
        if !self.has_completed(latest) && self.queue.is_idle() {
            self.completed.fetch_max(latest.0, Ordering::AcqRel);
        }
        self.is_settled(latest)
    }

    /// Waits for the operation, and fails if it or an earlier one did. That collects the fault if
    /// the caller is the thread that launched, or if that thread has ended.
    pub(crate) fn check(&self, ticket: Ticket) -> Result<()> {
        self.wait(ticket)?;
        let Some(mut fault) = self.fault_by(ticket)? else { return Ok(()) };
        if self.is_mine() || self.is_abandoned() {
            // Later launches may still write to the record.
            self.wait_all()?;
            if let Some(launcher) = &mut *lock(&self.launcher) {
                fault = launcher.fault()?.unwrap_or(fault);
                launcher.clear_fault();
            }
        }
        Err(Error::Kernel(Box::new(fault.details)))
    }

    pub(crate) fn check_all(&self) -> Result<()> {
        self.check(self.latest())
    }

    /// The owner is ending. Prints a fault that it never collected, which buffers still report.
    pub(crate) fn abandon(&self) {
        let latest = self.latest();
        if let Ok(Some(fault)) = self.wait(latest).and_then(|()| self.fault_by(latest)) {
            note(format_args!("nothing waited for a launch that failed: {}", fault.details));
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
