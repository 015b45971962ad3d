//! A *track* is one host thread's work on one stream.
//!
//! Failures are kept for each track, so threads that share a stream cannot take or hide each other's.

mod at_exit;
mod failure;
pub(crate) mod lent;
mod profile;
mod step;

pub(crate) use at_exit::at_exit;
pub(crate) use failure::{Failure, Poison};
pub(crate) use step::{Lineage, Step, Taint};

use crate::{
    backend::{Fault, Launcher, Marker, Purpose, Queue, Receipt, Ticket},
    error::{Error, Result},
    gpu::Gpu,
    locks::PolledLock,
};
use failure::Uncollected;
use ironwarp_abi::REPLAY_MARKS;
use std::{
    collections::VecDeque,
    hint,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread::{self, ThreadId},
};

/// After this many steps a track looks at how far its queue has got, in case nothing ever waits.
const STEPS_PER_MARKER: usize = 512;

pub(crate) struct Track {
    pub(crate) gpu: Gpu,
    pub(crate) queue: Arc<dyn Queue>,
    /// `None` if it only lists the failures of work that another library has queued.
    owner: Option<ThreadId>,
    /// Each launch waits for itself, and gives its own failure.
    pub(crate) is_blocking: bool,
    /// The owner has ended, so any thread may collect its failures.
    is_abandoned: AtomicBool,
    submitted: Watermark,
    /// The host knows that the operations up to this one have ended.
    ended: Watermark,
    /// It has also concluded their steps, and printed their output.
    awaited: Watermark,
    /// It has launched a kernel whose output waits to be flushed.
    defers_output: AtomicBool,
    /// Made at the first launch.
    launcher: PolledLock<Option<Box<dyn Launcher>>>,
    running: PolledLock<Running>,
    uncollected: Uncollected,
}

#[derive(Default)]
struct Watermark(AtomicU64);

impl Watermark {
    #[inline]
    fn get(&self) -> Ticket {
        Ticket(self.0.load(Ordering::Acquire))
    }

    fn raise(&self, Ticket(ticket): Ticket) {
        self.0.fetch_max(ticket, Ordering::AcqRel);
    }
}

/// What the host has not seen end, oldest first.
#[derive(Default)]
struct Running {
    steps: VecDeque<(Ticket, Arc<Step>)>,
    markers: VecDeque<(Ticket, Box<dyn Marker>)>,
    steps_since_marker: usize,
    /// Concluded steps, which save later launches an allocation.
    spare: VecDeque<Arc<Step>>,
}

impl Running {
    /// # Safety
    ///
    /// The operation must have ended.
    unsafe fn conclude(&mut self, through: Ticket) {
        while self.markers.pop_front_if(|it| it.0 <= through).is_some() {}
        while let Some((_, step)) = self.steps.pop_front_if(|it| it.0 <= through) {
            // SAFETY: the caller's promise.
            unsafe { step.conclude() };
            if step.is_sound() && self.spare.len() < STEPS_PER_MARKER {
                self.spare.push_back(step);
            }
        }
        self.steps_since_marker = self.steps_since_marker.min(self.steps.len());
    }
}

fn current_thread() -> ThreadId {
    thread_local!(static ID: ThreadId = thread::current().id());
    ID.with(|id| *id)
}

impl Track {
    /// One for the calling thread.
    pub(crate) fn new(gpu: Gpu, queue: Arc<dyn Queue>, is_blocking: bool) -> Arc<Self> {
        Self::owned_by(Some(current_thread()), gpu, queue, is_blocking)
    }

    /// One that has no work, for [`add_failures`](Self::add_failures). Any thread may collect those.
    pub(crate) fn unowned(gpu: Gpu, queue: Arc<dyn Queue>) -> Arc<Self> {
        Self::owned_by(None, gpu, queue, false)
    }

    fn owned_by(
        owner: Option<ThreadId>,
        gpu: Gpu,
        queue: Arc<dyn Queue>,
        is_blocking: bool,
    ) -> Arc<Self> {
        let (
            is_abandoned,
            submitted,
            ended,
            awaited,
            defers_output,
            launcher,
            running,
            uncollected,
        ) = Default::default();
        let track = Arc::new(Self {
            gpu,
            queue,
            owner,
            is_blocking,
            is_abandoned,
            submitted,
            ended,
            awaited,
            defers_output,
            launcher,
            running,
            uncollected,
        });
        at_exit::watch(&track);
        track
    }

    #[inline(always)]
    pub(crate) fn with_launcher<R>(
        &self,
        body: impl FnOnce(&mut dyn Launcher) -> Result<R>,
    ) -> Result<R> {
        let mut slot = self.launcher.lock();
        let launcher = match &mut *slot {
            Some(launcher) => launcher,
            None => {
                hint::cold_path();
                slot.insert(profile::launcher(&self.queue)?)
            }
        };
        body(&mut **launcher)
    }

    pub(crate) fn expect_output(&self) {
        self.defers_output.store(true, Ordering::Release);
    }

    /// Adds a step to the operation that was queued last. Only the owner may call it.
    #[inline(always)]
    pub(crate) fn add_step(
        self: &Arc<Self>,
        ticket: Ticket,
        receipt: Option<Receipt>,
        lineage: Lineage,
    ) -> Arc<Step> {
        let mut running = self.running.lock();
        let step = Step::new(running.spare.pop_front(), self, ticket, receipt, lineage);
        running.steps.push_back((ticket, Arc::clone(&step)));
        running.steps_since_marker += 1;
        if running.steps_since_marker == STEPS_PER_MARKER {
            // This fails only if the context is lost, which the next wait reports.
            _ = self.catch_up(&mut running, ticket);
        }
        step
    }

    /// Lists the faults of work that has ended, and gives their poison.
    pub(crate) fn add_failures(self: &Arc<Self>, faults: Vec<Fault>) -> Poison {
        let (ticket, mut poison) = (Ticket::next(), Poison::default());
        for fault in faults {
            poison.add(&Failure::new(&Arc::downgrade(self), ticket, fault));
        }
        [&self.awaited, &self.ended, &self.submitted].iter().for_each(|it| it.raise(ticket));
        poison
    }

    /// Lets other threads wait for an operation, once it is queued and has its step.
    #[inline(always)]
    pub(crate) fn publish(&self, Ticket(ticket): Ticket) {
        self.submitted.0.store(ticket, Ordering::Release);
    }

    #[cold]
    fn catch_up(&self, running: &mut Running, latest: Ticket) -> Result<()> {
        running.steps_since_marker = 0;
        while let Some(&(ticket, ref marker)) = running.markers.front()
            && marker.is_reached()?
        {
            self.ended.raise(ticket);
            // SAFETY: the marker follows it.
            unsafe { running.conclude(ticket) };
        }
        running.markers.push_back((latest, self.queue.mark(Purpose::Ordering)?));
        Ok(())
    }

    /// Waits, if need be, until another replay can be told from those that are running.
    pub(crate) fn make_room_for_replay(&self) -> Result<()> {
        let oldest = {
            let mut running = self.running.lock();
            let is_full = running.steps.len() >= REPLAY_MARKS - 1;
            is_full.then(|| running.markers.pop_front())
        };
        match oldest {
            None => Ok(()),
            Some(None) => self.wait_all(),
            Some(Some((ticket, marker))) => {
                marker.wait()?;
                // SAFETY: the marker follows it.
                unsafe { self.running.lock().conclude(ticket) };
                self.make_room_for_replay()
            }
        }
    }

    #[inline]
    pub(crate) fn latest(&self) -> Ticket {
        self.submitted.get()
    }

    /// Whether the host already knows that this operation has ended.
    #[inline]
    pub(crate) fn has_ended(&self, ticket: Ticket) -> bool {
        self.ended.get() >= ticket
    }

    /// Blocks until the operation has ended, well or not.
    pub(crate) fn wait(&self, mut ticket: Ticket) -> Result<()> {
        if self.awaited.get() >= ticket {
            return Ok(());
        }
        if !self.has_ended(ticket) {
            ticket = self.latest();
            self.queue.synchronize()?;
        }
        // SAFETY: it has ended.
        unsafe { self.note_end(ticket) }
    }

    pub(crate) fn wait_all(&self) -> Result<()> {
        self.wait(self.latest())
    }

    /// # Safety
    ///
    /// The operation must have ended.
    pub(crate) unsafe fn note_end(&self, ticket: Ticket) -> Result<()> {
        self.ended.raise(ticket);
        // SAFETY: the caller's promise.
        unsafe { self.running.lock().conclude(ticket) };
        if self.defers_output.load(Ordering::Acquire) {
            self.with_launcher(|launcher| launcher.flush_output())?;
        }
        self.awaited.raise(ticket);
        Ok(())
    }

    /// Whether all of its work has ended and nothing is left to report. It does not wait for any.
    pub(crate) fn is_spent(&self) -> bool {
        let latest = self.latest();
        self.queue.is_idle() && self.wait(latest).is_ok() && !self.has_failures()
    }

    /// Waits for the operations up to this one, and fails with the first failure among them that has not
    /// been collected. The error stands for all of those, and `collects` them if asked to.
    pub(crate) fn report(&self, through: Ticket, collects: bool) -> Result<()> {
        self.wait(through)?;
        self.uncollected.report(through, collects)
    }

    /// Reports what the simulator has found in the latest launch, unless an earlier launch has failed. What
    /// that has spoilt is then the likelier cause, and comes first at the next wait.
    #[cold]
    pub(crate) fn report_finding(&self) -> Result<()> {
        let latest = self.latest();
        self.wait(latest)?;
        if self.uncollected.starts_at(latest) { self.report(latest, true) } else { Ok(()) }
    }

    /// Whether it lists a failure that has not been collected.
    pub(crate) fn has_failures(&self) -> bool {
        !self.uncollected.is_empty()
    }

    /// The first of those that the program has not been told of.
    pub(crate) fn first_untold(&self) -> Option<Error> {
        self.uncollected.first_untold()
    }

    /// The owner is ending. Prints a failure that nothing has been told of.
    pub(crate) fn abandon(&self) {
        _ = self.wait_all();
        at_exit::print_untold(self);
    }

    pub(crate) fn is_mine(&self) -> bool {
        self.owner == Some(current_thread())
    }

    /// Whether a failure that the calling thread is told of counts as collected.
    pub(crate) fn is_collector(&self) -> bool {
        self.is_mine() || self.is_abandoned() || self.owner.is_none()
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::Acquire)
    }
}
