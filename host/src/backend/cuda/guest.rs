//! Commands in a CUDA graph that another library captures.

use super::{
    driver::{check, output},
    event::CudaEvent,
    fault_record::FaultChannel,
    launcher::launch_in_graph,
    queue::CudaQueue,
    reports::{GraphReports, Sheet},
    sys,
};
use crate::{
    backend::{Address, Backend, Command, Fault, Guest, Marker, Purpose, Queue, downcast},
    error::{Error, Result},
    locks::lock,
};
use std::{
    ffi::c_void,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

pub(super) struct CudaGuest {
    queue: Arc<CudaQueue>,
    /// Its own, as a replay may run beside the queue's launches.
    faults: FaultChannel,
    reports: Mutex<GraphReports>,
    /// Each side waits for it before its turn, and records it afterwards.
    turn: CudaEvent,
    has_waited_for_turn: AtomicBool,
    /// Its first word is set by each replay that takes a turn.
    replayed: Sheet,
    is_destroyed: Arc<AtomicBool>,
}

/// A flag that the driver sets once the graph, and each executable form of it, has gone.
///
/// # Safety
///
/// The graph must be live, and its context current.
unsafe fn watch_destruction(graph: sys::CUgraph) -> Result<Arc<AtomicBool>> {
    // The driver forbids it to call the driver, so it cannot free anything itself.
    unsafe extern "C" fn set(flag: *mut c_void) {
        // SAFETY: the driver calls this once, with what it was given.
        unsafe { Arc::<AtomicBool>::from_raw(flag.cast()) }.store(true, Ordering::Release);
    }
    let (operation, flag) = ("join a graph", Arc::new(AtomicBool::new(false)));
    let (data, flags) = (Arc::into_raw(Arc::clone(&flag)), sys::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    // SAFETY: the caller's promise. The first call writes the object, whose one reference the graph then takes.
    unsafe {
        let create = |it| sys::cuUserObjectCreate(it, data.cast_mut().cast(), Some(set), 1, flags);
        let (object, moved) = (output(operation, create)?, sys::CU_GRAPH_USER_OBJECT_MOVE);
        check(operation, sys::cuGraphRetainUserObject(graph, object, 1, moved)).map(|()| flag)
    }
}

impl CudaGuest {
    pub(super) fn join(queue: Arc<CudaQueue>) -> Result<Self> {
        let ended = Error::ForeignStream { reason: "another thread has ended its capture" };
        let (device, (_, graph)) = (queue.device, queue.capture_and_graph()?.ok_or(ended)?);
        let guest = Self {
            turn: CudaEvent::new(device, Purpose::Ordering)?,
            // SAFETY: a graph lasts as long as its capture.
            is_destroyed: device.context.run(|| unsafe { watch_destruction(graph) })?,
            faults: FaultChannel::take(device)?,
            reports: Mutex::default(),
            has_waited_for_turn: false.into(),
            replayed: Sheet::new(device)?,
            queue,
        };
        // Or one replay's failure would count against the next.
        guest.faults.forget_failure(&guest.queue).map(|()| guest)
    }
}

impl Guest for CudaGuest {
    unsafe fn add(&self, command: &Command<'_>, takes_turns: bool) -> Result<()> {
        let (operation, queue, turn) = ("order a graph", &*self.queue, self.turn.handle.0);
        // SAFETY: the caller's promise, and the event and the reports outlast the graph.
        unsafe {
            if takes_turns && !self.has_waited_for_turn.swap(true, Ordering::Relaxed) {
                let flags = sys::CU_EVENT_WAIT_EXTERNAL;
                queue.call(operation, |stream| sys::cuStreamWaitEvent(stream, turn, flags))?;
                queue.fill(Address::of(self.replayed.report(0)), &[1], size_of::<u32>())?;
            }
            match command {
                Command::Launch(call) => {
                    let reports = &mut *lock(&self.reports);
                    launch_in_graph(queue, call, &self.faults, None, reports, reports.len())?;
                }
                transfer => transfer.transfer(queue)?,
            }
            if takes_turns {
                let flags = sys::CU_EVENT_RECORD_EXTERNAL;
                queue.call(operation, |stream| sys::cuEventRecordWithFlags(turn, stream, flags))?;
            }
        }
        Ok(())
    }

    fn await_replays(&self) -> Result<()> {
        self.turn.wait()
    }

    fn hold_replays(&self, queue: &dyn Queue) -> Result<()> {
        let queue = downcast::<CudaQueue>(queue);
        // Only a stream of its own device can record an event.
        if std::ptr::eq(queue.device, self.queue.device) {
            queue.record(&self.turn)
        } else {
            queue.synchronize()
        }
    }

    fn take_has_replayed(&self) -> bool {
        // SAFETY: the sheet is aligned, and only the device writes it otherwise.
        unsafe { AtomicU32::from_ptr(self.replayed.report(0).cast()) }.swap(0, Ordering::AcqRel)
            != 0
    }

    fn has_faults(&self) -> bool {
        !lock(&self.reports).filled().is_empty()
    }

    fn take_faults(&self) -> Result<Vec<Fault>> {
        let reports = lock(&self.reports);
        let filled = reports.filled();
        // A thread may still be writing its message, on a stream that we do not know.
        self.queue.device.synchronize()?;
        // SAFETY: those threads have ended, and no other writes a report that is filled.
        Ok(filled.into_iter().filter_map(|number| unsafe { reports.take(number) }).collect())
    }

    fn is_destroyed(&self) -> bool {
        self.is_destroyed.load(Ordering::Acquire)
    }
}

impl Drop for CudaGuest {
    fn drop(&mut self) {
        // The sheet must go back blank.
        self.take_has_replayed();
        // A graph's ticket would hide the failures of the channel's next user.
        let cleared = CudaQueue::new(self.queue.device)
            .and_then(|queue| self.faults.forget_failure(&queue).and(queue.synchronize()));
        if cleared.is_ok() && self.is_destroyed() {
            self.faults.give_back(self.queue.device);
        }
    }
}
