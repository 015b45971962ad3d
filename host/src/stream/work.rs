//! Each host thread's share in the streams.

use super::{Lane, Shared, Stream, check_all};
use crate::{Gpu, Result, lock};
use std::{
    cell::RefCell,
    rc::Rc,
    sync::{Arc, Weak},
};

/// One of this thread's lanes. Cloning it needs no atomic operation, which a launch would notice.
pub(crate) type OwnLane = Rc<Arc<Lane>>;

/// What a host thread has queued.
#[derive(Default)]
struct ThreadWork {
    /// Each of the thread's lanes. One outlasts its stream until it has nothing left to report.
    lanes: Vec<(Weak<Shared>, OwnLane)>,
    /// The last for each device is in force.
    defaults: Vec<(Stream, OwnLane)>,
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
    #[inline]
    fn lane(&mut self, stream: &Arc<Shared>) -> OwnLane {
        match self.lanes.iter().find(|(it, _)| it.as_ptr() == Arc::as_ptr(stream)) {
            Some((_, lane)) => Rc::clone(lane),
            None => self.add_lane(stream),
        }
    }

    #[cold]
    fn add_lane(&mut self, stream: &Arc<Shared>) -> OwnLane {
        self.lanes.retain(|(stream, lane)| stream.strong_count() > 0 || !lane.is_spent());
        let lane = Rc::new(Lane::new(stream.gpu, Arc::clone(&stream.queue)));
        self.lanes.push((Arc::downgrade(stream), Rc::clone(&lane)));
        let mut lanes = lock(&stream.lanes);
        lanes.retain(|lane| !(lane.is_abandoned() && lane.is_spent()));
        lanes.push(Arc::clone(&lane));
        lane
    }

    fn default_for(&mut self, gpu: Gpu) -> Result<&(Stream, OwnLane)> {
        if let Some(i) = self.defaults.iter().rposition(|(_, lane)| lane.gpu == gpu) {
            return Ok(&self.defaults[i]);
        }
        let stream = Stream::on(gpu)?;
        let lane = self.lane(&stream.0);
        Ok(self.defaults.push_mut((stream, lane)))
    }
}

#[inline]
pub(super) fn lane(stream: &Arc<Shared>) -> OwnLane {
    with_work(|work| work.lane(stream))
}

/// Makes a stream the default one until it is dropped.
pub(super) struct Chosen(Gpu);

impl Chosen {
    pub(super) fn new(stream: &Stream) -> Self {
        let lane = stream.lane();
        with_work(|work| work.defaults.push((stream.share(), Rc::clone(&lane))));
        Self(stream.gpu())
    }
}

impl Drop for Chosen {
    fn drop(&mut self) {
        let latest =
            |work: &ThreadWork| work.defaults.iter().rposition(|(_, lane)| lane.gpu == self.0);
        drop(with_work(|work| latest(work).map(|i| work.defaults.remove(i))));
    }
}

pub(super) fn default_stream(gpu: Gpu) -> Result<Stream> {
    with_work(|work| Ok(work.default_for(gpu)?.0.share()))
}

/// This thread's lane on its default stream for `gpu`.
pub(crate) fn default_lane(gpu: Gpu) -> Result<OwnLane> {
    with_work(|work| Ok(Rc::clone(&work.default_for(gpu)?.1)))
}

/// Waits for everything that this thread has queued, on any stream and device.
///
/// Fails if one of its kernels did. If they failed on several streams, each call reports one.
pub fn synchronize() -> Result<()> {
    crate::graph::forbid("wait")?;
    let lanes: Vec<_> =
        with_work(|work| work.lanes.iter().map(|(_, lane)| Arc::clone(lane)).collect());
    check_all(&lanes)
}
