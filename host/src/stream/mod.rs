//! Streams.

mod event;
mod future;
mod work;

pub use event::Event;
pub use future::StreamFuture;
pub use work::synchronize;

pub(crate) use work::{Chosen, OwnTrack, default_track};

use crate::{
    backend::{Purpose, Queue},
    capture,
    device::Current,
    error::Result,
    gpu::Gpu,
    locks::lock,
    memory::foreign_graph::report_replays,
    track::Track,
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
    /// That of each of its tracks.
    is_blocking: bool,
    tracks: Mutex<Vec<Arc<Track>>>,
    watcher: future::Watcher,
}

impl Drop for Shared {
    fn drop(&mut self) {
        work::forget_if_spent(self);
    }
}

fn check_all(tracks: &[Arc<Track>]) -> Result<()> {
    tracks.iter().try_for_each(|track| track.gpu.backend().check_context())?;
    tracks.iter().try_for_each(|track| track.wait_all())?;
    tracks.iter().try_for_each(|track| track.report(track.latest(), track.is_collector()))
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
        let (tracks, watcher) = Default::default();
        Self(Arc::new(Shared { gpu, queue, is_blocking: false, tracks, watcher }))
    }

    /// The same queue, on which each launch waits for itself and gives its own failure.
    #[cfg(any(feature = "cudarc", feature = "pyo3"))]
    pub(crate) fn blocking(&self) -> Self {
        let (gpu, queue, (tracks, watcher)) =
            (self.gpu(), Arc::clone(self.queue()), Default::default());
        Self(Arc::new(Shared { gpu, queue, is_blocking: true, tracks, watcher }))
    }

    /// Its `CUstream`, for another library to queue work on. On the simulator it is null.
    pub fn as_raw(&self) -> *mut c_void {
        self.queue().as_raw()
    }

    /// Its device.
    pub fn gpu(&self) -> Gpu {
        self.0.gpu
    }

    /// Runs `body` with its device current, and with it as this thread's default stream there.
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let _entered = self.enter();
        body()
    }

    /// Starts a [`scope`](Self::scope), which lasts as long as the result.
    pub(crate) fn enter(&self) -> (Chosen, Current) {
        (Chosen::new(self), self.gpu().enter())
    }

    /// Waits for everything queued on it, and fails if one of its kernels did. It reports each failure once.
    pub fn synchronize(&self) -> Result<()> {
        capture::forbid("wait")?;
        let mut tracks = self.tracks();
        // Another library may have queued work, which no track knows of.
        let marks: Vec<_> = tracks.iter().map(|track| track.latest()).collect();
        self.0.queue.synchronize()?;
        // SAFETY: each was queued before that wait.
        tracks.iter().zip(marks).try_for_each(|(track, mark)| unsafe { track.note_end(mark) })?;
        // Another thread's fault must not keep this one from collecting its own.
        tracks.sort_by_key(|track| !track.is_mine());
        check_all(&tracks)?;
        report_replays(Some(self.gpu()))
    }

    /// An event that happens when the work queued so far has ended.
    pub fn record(&self) -> Result<Event> {
        capture::forbid("record an event")?;
        Event::new(self, Purpose::Timing)
    }

    /// Makes later work on this stream wait for `event`, which may be of another device.
    ///
    /// Buffers order their own uses, so only work that is given raw addresses needs this.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        capture::forbid("wait for an event")?;
        self.0.queue.follow_marker(&*event.marker)
    }

    /// Another handle to the same stream.
    pub(crate) fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    pub(crate) fn queue(&self) -> &Arc<dyn Queue> {
        &self.0.queue
    }

    /// This thread's track.
    #[inline]
    pub(crate) fn track(&self) -> OwnTrack {
        work::track(&self.0)
    }

    fn tracks(&self) -> Vec<Arc<Track>> {
        lock(&self.0.tracks).clone()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("gpu", &self.gpu()).finish_non_exhaustive()
    }
}
