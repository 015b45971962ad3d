//! Each host thread's share in the streams.

use super::{Shared, Stream, check_all};
use crate::{
    capture,
    error::Result,
    gpu::Gpu,
    locks::lock,
    memory::foreign_graph::{captured_queues, report_replays},
    sweep::SweepTimer,
    track::{Track, lent},
};
use std::{
    cell::RefCell,
    collections::BTreeMap,
    ptr,
    rc::Rc,
    sync::{Arc, Weak},
};

/// One of this thread's tracks. Cloning it needs no atomic operation, which a launch would notice.
pub(crate) type OwnTrack = Rc<Arc<Track>>;

/// What a host thread has queued.
#[derive(Default)]
struct ThreadWork {
    /// Each of the thread's tracks, by its stream's address. One outlasts its stream until it has nothing left to report.
    tracks: BTreeMap<usize, (Weak<Shared>, OwnTrack)>,
    timer: SweepTimer,
    /// The last for each device is in force.
    defaults: Vec<(Stream, OwnTrack)>,
}

impl Drop for ThreadWork {
    fn drop(&mut self) {
        self.tracks.values().for_each(|(_, track)| track.abandon());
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
    fn track(&mut self, stream: &Arc<Shared>) -> OwnTrack {
        match self.tracks.get(&Arc::as_ptr(stream).addr()) {
            Some((_, track)) => Rc::clone(track),
            None => self.add_track(stream),
        }
    }

    #[cold]
    fn add_track(&mut self, stream: &Arc<Shared>) -> OwnTrack {
        self.timer.tick(self.tracks.len(), || {
            self.tracks.retain(|_, (stream, track)| stream.strong_count() > 0 || !track.is_spent());
            self.tracks.len()
        });
        let track = Rc::new(Track::new(stream.gpu, Arc::clone(&stream.queue), stream.is_blocking));
        self.tracks.insert(Arc::as_ptr(stream).addr(), (Arc::downgrade(stream), Rc::clone(&track)));
        let mut tracks = lock(&stream.tracks);
        tracks.retain(|track| !(track.is_abandoned() && track.is_spent()));
        tracks.push(Arc::clone(&track));
        track
    }

    fn default_for(&mut self, gpu: Gpu) -> Result<&(Stream, OwnTrack)> {
        if let Some(i) = self.defaults.iter().rposition(|(_, track)| track.gpu == gpu) {
            return Ok(&self.defaults[i]);
        }
        let stream = Stream::on(gpu)?;
        let track = self.track(&stream.0);
        Ok(self.defaults.push_mut((stream, track)))
    }
}

#[inline]
pub(super) fn track(stream: &Arc<Shared>) -> OwnTrack {
    with_work(|work| work.track(stream))
}

/// Lets a stream that is being dropped go back to the driver now, and not in a later launch's sweep.
pub(super) fn forget_if_spent(stream: &Shared) {
    let key = ptr::from_ref(stream).addr();
    let is_spent = |_: &_, (_, track): &mut (_, OwnTrack)| track.is_spent();
    // A sweep may be what is dropping it, through the owner of another stream.
    _ = WORK
        .try_with(|work| work.try_borrow_mut().ok()?.tracks.extract_if(key..=key, is_spent).next());
}

/// Makes a stream the default one until it is dropped.
pub(crate) struct Chosen(Gpu);

impl Chosen {
    pub(super) fn new(stream: &Stream) -> Self {
        let track = stream.track();
        with_work(|work| work.defaults.push((stream.share(), Rc::clone(&track))));
        Self(stream.gpu())
    }
}

impl Drop for Chosen {
    fn drop(&mut self) {
        let latest =
            |work: &ThreadWork| work.defaults.iter().rposition(|(_, track)| track.gpu == self.0);
        drop(with_work(|work| latest(work).map(|i| work.defaults.remove(i))));
    }
}

pub(super) fn default_stream(gpu: Gpu) -> Result<Stream> {
    with_work(|work| Ok(work.default_for(gpu)?.0.share()))
}

/// This thread's track on its default stream for `gpu`.
pub(crate) fn default_track(gpu: Gpu) -> Result<OwnTrack> {
    with_work(|work| Ok(Rc::clone(&work.default_for(gpu)?.1)))
}

/// Waits for everything that this thread has queued, on any stream and device.
///
/// That includes what any thread has left running in a call from another library, such as PyTorch.
///
/// Fails if one of its kernels did. If they failed on several streams, each call reports one.
pub fn synchronize() -> Result<()> {
    capture::forbid("wait")?;
    let mut tracks: Vec<_> =
        with_work(|work| work.tracks.values().map(|(_, track)| Arc::clone(track)).collect());
    // So that the order of the errors does not depend on addresses.
    tracks.sort_by_key(|track| track.latest());
    check_all(&tracks)?;
    lent::wait(None).and_then(|_| lent::report(None))?;
    captured_queues().iter().try_for_each(|queue| queue.synchronize())?;
    report_replays(None)
}
