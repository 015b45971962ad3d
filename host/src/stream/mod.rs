//! Streams.

mod event;
mod future;
mod lane;
mod work;

pub use event::Event;
pub use future::StreamFuture;
pub use work::synchronize;

pub(crate) use lane::{Lane, Ticket};
pub(crate) use work::{OwnLane, default_lane};

use crate::{
    Gpu, Result,
    backend::{Purpose, Queue},
    graph, lock,
};
use std::{
    ffi::c_void,
    fmt,
    sync::{Arc, Mutex},
};

/// A queue of launches and copies that run in order, while those of other streams may overlap them.
///
/// Operations on one buffer take effect in call order whatever their streams. `(&stream).await`
/// waits for it without blocking a thread, on any executor.
pub struct Stream(Arc<Shared>);

struct Shared {
    gpu: Gpu,
    queue: Arc<dyn Queue>,
    lanes: Mutex<Vec<Arc<Lane>>>,
    watcher: future::Watcher,
}

fn check_all(lanes: &[Arc<Lane>]) -> Result<()> {
    lanes.iter().try_for_each(|lane| lane.gpu.backend().check_context())?;
    lanes.iter().try_for_each(|lane| lane.wait_all())?;
    lanes.iter().try_for_each(|lane| lane.check_all())
}

impl Stream {
    /// A new stream on the current device.
    pub fn new() -> Result<Self> {
        Self::on(Gpu::current()?)
    }

    /// This thread's default stream on the current device, which launches use unless given another.
    pub fn current() -> Result<Self> {
        work::default_stream(Gpu::current()?)
    }

    /// Another library's `CUstream` or `cudaStream_t` on the current device. Null is CUDA's legacy
    /// default stream. `owner` is dropped once ironwarp has no more use for it, and may be `()`.
    ///
    /// The simulator ignores the handle.
    ///
    /// # Safety
    ///
    /// The stream must last until `owner` is dropped, which can be after this value is.
    pub unsafe fn from_raw(stream: *mut c_void, owner: impl Send + Sync + 'static) -> Result<Self> {
        let gpu = Gpu::current()?;
        // SAFETY: the caller's promise.
        Ok(Self::over(gpu, unsafe { gpu.backend().adopt_queue(stream, Box::new(owner)) }?))
    }

    fn on(gpu: Gpu) -> Result<Self> {
        Ok(Self::over(gpu, gpu.with_room(|| gpu.backend().queue())?))
    }

    fn over(gpu: Gpu, queue: Arc<dyn Queue>) -> Self {
        let (lanes, watcher) = Default::default();
        Self(Arc::new(Shared { gpu, queue, lanes, watcher }))
    }

    /// Its `CUstream`, for another library to queue work on. On the simulator it is null.
    pub fn as_raw(&self) -> *mut c_void {
        self.0.queue.as_raw()
    }

    /// Its device.
    pub fn gpu(&self) -> Gpu {
        self.0.gpu
    }

    /// Runs `body` with its device current, and with it as this thread's default stream there.
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let _chosen = work::Chosen::new(self);
        self.gpu().scope(body)
    }

    /// Waits for everything queued on it, and fails if one of its kernels did.
    pub fn synchronize(&self) -> Result<()> {
        graph::forbid("wait")?;
        let mut lanes = self.lanes();
        // Another library may have queued work, which no lane knows of.
        let marks: Vec<_> = lanes.iter().map(|lane| lane.latest()).collect();
        self.0.queue.synchronize()?;
        lanes.iter().zip(marks).try_for_each(|(lane, mark)| lane.complete(mark))?;
        // Another thread's fault must not keep this one from collecting its own.
        lanes.sort_by_key(|lane| !lane.is_mine());
        check_all(&lanes)
    }

    /// An event that happens when the work queued so far has ended.
    pub fn record(&self) -> Result<Event> {
        graph::forbid("record an event")?;
        Event::new(self, Purpose::Timing)
    }

    /// Makes later work on this stream wait for `event`, which may be of another device.
    ///
    /// Buffers order their own uses, so only work that is given raw addresses needs this.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        graph::forbid("wait for an event")?;
        self.0.queue.follow_marker(&*event.marker)
    }

    /// Another handle to the same stream.
    pub(crate) fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    /// This thread's lane.
    #[inline]
    pub(crate) fn lane(&self) -> OwnLane {
        work::lane(&self.0)
    }

    fn lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.0.lanes).clone()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("gpu", &self.gpu()).finish_non_exhaustive()
    }
}
