//! One host thread's work on one stream, and the fault that it may have met.
//!
//! Faults are kept for each lane, so threads that share a stream cannot take or hide each other's.

use crate::{
    Error, Gpu, Result,
    backend::{Call, Command, Compiled, Launcher, Queue, Stored},
    lock, note,
};
use ironwarp_abi::Resources;
use std::{
    ffi::c_int,
    hint,
    ops::RangeInclusive,
    sync::{
        Arc, Mutex, Once, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread::{self, ThreadId},
    time::{Duration, Instant},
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
    /// It has launched a kernel whose output waits to be flushed.
    defers_output: AtomicBool,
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
    // Long enough for a short kernel's fault to be printed, and no reason to hang.
    let deadline = Instant::now() + Duration::from_millis(200);
    let is_idle = |lane: &Arc<Lane>| loop {
        let is_idle = lane.launcher.try_lock().is_ok() && lane.queue.is_idle();
        if is_idle || Instant::now() > deadline || lane.gpu.backend().check_context().is_err() {
            break is_idle;
        }
        thread::sleep(Duration::from_millis(1));
    };
    live.iter().filter_map(Weak::upgrade).filter(is_idle).for_each(|lane| lane.print_uncollected());
}

fn current_thread() -> ThreadId {
    thread_local!(static ID: ThreadId = thread::current().id());
    ID.with(|id| *id)
}

impl Ticket {
    /// Greater than any before it.
    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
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
            owner: current_thread(),
            abandoned: AtomicBool::new(false),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            clean: AtomicU64::new(0),
            defers_output: AtomicBool::new(false),
            launcher: Mutex::new(None),
        });
        let mut live = lock(&LIVE);
        live.retain(|lane| lane.strong_count() > 0);
        live.push(Arc::downgrade(&lane));
        lane
    }

    /// Puts a command on the queue. Only the owner may call it.
    ///
    /// # Safety
    ///
    /// The command must be safe to run, at any time until it has.
    pub(crate) unsafe fn run(&self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit(command.needs(), |ticket| unsafe {
            match *command {
                Command::Copy { bytes: 0, .. } | Command::Fill { bytes: 0, .. } => Ok(()),
                Command::Copy { route, bytes } => self.queue.copy(route, bytes),
                Command::Fill { start, ref pattern, bytes } => {
                    self.queue.fill(start, pattern, bytes)
                }
                Command::Launch(ref call) => self.with_launcher(|it| it.launch(call, ticket)),
            }
        })
    }

    /// [`run`](Self::run), for a launch.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    pub(crate) unsafe fn launch(&self, call: &Call<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        let launch = |ticket| self.with_launcher(|it| unsafe { it.launch(call, ticket) });
        self.submit(call.function.needs, launch)
    }

    /// Puts a graph's commands on the queue, as one launch. Only the owner may call it.
    ///
    /// # Safety
    ///
    /// As for [`Launcher::replay`].
    pub(crate) unsafe fn replay(&self, commands: &[Stored], compiled: &mut Compiled) -> Result<()> {
        let needs = commands.iter().map(|stored| stored.command.needs());
        self.submit(needs.fold(Resources::default(), Resources::max), |ticket| {
            // SAFETY: the caller's promise.
            self.with_launcher(|it| unsafe { it.replay(commands, compiled, ticket) })
        })
    }

    #[inline(always)]
    pub(crate) fn submit(
        &self,
        needs: Resources,
        enqueue: impl FnOnce(Ticket) -> Result<()>,
    ) -> Result<()> {
        if needs.prints {
            self.defers_output.store(true, Ordering::Release);
        }
        let _admitted = needs.uses_heap.then(|| self.gpu.heap().admit(&self.queue));
        let ticket = Ticket::next();
        // One that fails may have queued a part of its work, which a wait must still cover.
        let publish = || self.submitted.store(ticket.0, Ordering::Release);
        enqueue(ticket).inspect_err(|_| publish())?;
        publish();
        Ok(())
    }

    #[inline(always)]
    fn with_launcher(&self, body: impl FnOnce(&mut dyn Launcher) -> Result<()>) -> Result<()> {
        let mut slot = lock(&self.launcher);
        let launcher = match &mut *slot {
            Some(launcher) => launcher,
            None => {
                hint::cold_path();
                slot.insert(Arc::clone(&self.queue).launcher()?)
            }
        };
        body(&mut **launcher)
    }

    pub(crate) fn latest(&self) -> Ticket {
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
            self.complete(latest)?;
        }
        Ok(())
    }

    /// Notes that the operation has been seen to end.
    pub(super) fn complete(&self, ticket: Ticket) -> Result<()> {
        self.completed.fetch_max(ticket.0, Ordering::AcqRel);
        if self.defers_output.load(Ordering::Acquire) {
            self.with_launcher(|launcher| launcher.flush_output())?;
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
    /// the thread that launched, or that thread has ended.
    pub(crate) fn check(&self, launches: &RangeInclusive<Ticket>) -> Result<()> {
        self.report(launches, self.is_collector())
    }

    /// [`check`](Self::check), for a caller that decides whether it collects.
    pub(super) fn report(&self, launches: &RangeInclusive<Ticket>, collects: bool) -> Result<()> {
        self.wait(*launches.end())?;
        if !self.has_failed(launches) {
            return Ok(());
        }
        self.wait_all()?;
        let mut launcher = lock(&self.launcher);
        let Some(launcher) = launcher.as_mut() else { return Ok(()) };
        // Any later launch may still write to the record, and the lock keeps more from starting.
        self.queue.synchronize()?;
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
        self.owner == current_thread()
    }

    /// Whether a fault that the calling thread is told of counts as collected.
    pub(super) fn is_collector(&self) -> bool {
        self.is_mine() || self.is_abandoned()
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.abandoned.load(Ordering::Acquire)
    }
}
