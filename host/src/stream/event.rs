//! Points in a stream's work.

use super::Stream;
use crate::{
    backend::{Marker, Purpose, Ticket},
    error::{Error, Result},
    gpu::Gpu,
    memory::foreign_graph::report_replays,
    track::Track,
};
use std::{fmt, sync::Arc, time::Duration};

/// The end of the work that a stream held when [`Stream::record`] was called.
pub struct Event {
    gpu: Gpu,
    pub(super) marker: Box<dyn Marker>,
    /// Each of the stream's tracks, with its last operation before the marker.
    work: Vec<(Arc<Track>, Ticket)>,
}

impl Event {
    pub(super) fn new(stream: &Stream, purpose: Purpose) -> Result<Self> {
        let latest = |track: Arc<Track>| {
            let ticket = track.latest();
            (track, ticket)
        };
        let mut work: Vec<_> = stream.tracks().into_iter().map(latest).collect();
        work.sort_by_key(|(track, _)| !track.is_mine());
        Ok(Self { gpu: stream.gpu(), marker: stream.0.queue.mark(purpose)?, work })
    }

    /// Its device.
    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    /// Whether it has happened. This does not wait, or report a kernel's fault.
    pub fn is_complete(&self) -> Result<bool> {
        self.marker.is_reached()
    }

    /// Waits until it has happened, and fails if one of the stream's kernels before it did.
    pub fn synchronize(&self) -> Result<()> {
        self.marker.wait()?;
        // SAFETY: it has happened.
        unsafe { self.conclude(Track::is_collector) }
    }

    /// The device's time from `start` to this event. It waits for both, as
    /// [`synchronize`](Self::synchronize) does.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        if start.gpu != self.gpu {
            let (expected, found) = (self.gpu, start.gpu);
            return Err(Error::WrongDevice { what: "an event", expected, found });
        }
        start.synchronize()?;
        self.synchronize()?;
        Duration::try_from_secs_f64(self.marker.seconds_since(&*start.marker)?)
            .map_err(|_| Error::EventOrder)
    }

    /// Reports a fault of the work before it.
    ///
    /// # Safety
    ///
    /// It must have happened.
    pub(super) unsafe fn conclude(&self, collects: impl Fn(&Track) -> bool) -> Result<()> {
        // SAFETY: the caller's promise.
        self.work.iter().try_for_each(|(track, ticket)| unsafe { track.note_end(*ticket) })?;
        self.work.iter().try_for_each(|(track, ticket)| track.report(*ticket, collects(track)))?;
        report_replays(Some(self.gpu))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("gpu", &self.gpu).finish_non_exhaustive()
    }
}
