//! Streams, and each host thread's share in them.

use crate::{Gpu, Result, backend::Queue, lane::Lane, lock};
use std::{
    cell::RefCell,
    fmt,
    sync::{Arc, Mutex, Weak},
};

/// A queue of launches and copies that run in order, while those of other streams may overlap them.
///
/// Operations on one buffer take effect in call order whatever their streams.
pub struct Stream(Arc<Shared>);

struct Shared {
    gpu: Gpu,
    queue: Arc<dyn Queue>,
    lanes: Mutex<Vec<Arc<Lane>>>,
}

/// What a host thread has queued.
#[derive(Default)]
struct ThreadWork {
    /// Each of the thread's lanes. One outlasts its stream until it has nothing left to report.
    lanes: Vec<(Weak<Shared>, Arc<Lane>)>,
    default_streams: Vec<Stream>,
}

impl Drop for ThreadWork {
    fn drop(&mut self) {
        self.lanes.iter().for_each(|(_, lane)| lane.abandon());
    }
}

thread_local! {
    static WORK: RefCell<ThreadWork> = RefCell::default();
}

/// `body` must not call it again.
fn with_work<R>(mut body: impl FnMut(&mut ThreadWork) -> R) -> R {
    // Another thread-local's destructor may call us after ours has run.
    WORK.try_with(|work| body(&mut work.borrow_mut()))
        .unwrap_or_else(|_| body(&mut ThreadWork::default()))
}

impl ThreadWork {
    fn lane(&mut self, stream: &Arc<Shared>) -> Arc<Lane> {
        if let Some((_, lane)) =
            self.lanes.iter().find(|(it, _)| it.as_ptr() == Arc::as_ptr(stream))
        {
            return Arc::clone(lane);
        }
        self.lanes.retain(|(stream, lane)| stream.strong_count() > 0 || !lane.is_spent());
        let lane = Lane::new(stream.gpu, Arc::clone(&stream.queue));
        self.lanes.push((Arc::downgrade(stream), Arc::clone(&lane)));
        let mut lanes = lock(&stream.lanes);
        lanes.retain(|lane| !(lane.is_abandoned() && lane.is_spent()));
        lanes.push(Arc::clone(&lane));
        lane
    }
}

/// This thread's lane on its default stream for `gpu`.
pub(crate) fn default_lane(gpu: Gpu) -> Result<Arc<Lane>> {
    with_work(|work| {
        let stream = match work.default_streams.iter().find(|stream| stream.gpu() == gpu) {
            Some(stream) => stream.share(),
            None => work.default_streams.push_mut(Stream::on(gpu)?).share(),
        };
        Ok(work.lane(&stream.0))
    })
}

/// Waits for everything that this thread has queued, on any stream and device.
///
/// Fails if one of its kernels did. If they failed on several streams, each call reports one.
pub fn synchronize() -> Result<()> {
    let lanes: Vec<_> =
        with_work(|work| work.lanes.iter().map(|(_, lane)| Arc::clone(lane)).collect());
    check_all(&lanes)
}

fn check_all(lanes: &[Arc<Lane>]) -> Result<()> {
    lanes.iter().try_for_each(|lane| lane.wait_all())?;
    lanes.iter().try_for_each(|lane| lane.check_all())
}

impl Stream {
    /// A new stream on the current device.
    pub fn new() -> Result<Self> {
        Self::on(Gpu::current()?)
    }

    fn on(gpu: Gpu) -> Result<Self> {
        Ok(Self(Arc::new(Shared { gpu, queue: gpu.backend().queue()?, lanes: Mutex::default() })))
    }

    /// Its device.
    pub fn gpu(&self) -> Gpu {
        self.0.gpu
    }

    /// Waits for everything queued on it, and fails if one of its kernels did.
    pub fn synchronize(&self) -> Result<()> {
        let mut lanes = lock(&self.0.lanes).clone();
        // Another thread's fault must not keep this one from collecting its own.
        lanes.sort_by_key(|lane| !lane.is_mine());
        check_all(&lanes)
    }

    /// Another handle to the same stream.
    pub(crate) fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    pub(crate) fn lane(&self) -> Arc<Lane> {
        with_work(|work| work.lane(&self.0))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("gpu", &self.gpu()).finish_non_exhaustive()
    }
}
