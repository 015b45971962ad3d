//! Work that goes into a graph which another library captures, and then replays at times that we do not see.

use super::{Command, Fault, Queue};
use crate::error::Result;

/// Tells one capture from all others in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CaptureId(pub(super) u64);

/// The commands that one queue adds to such a graph. Drop it only once the graph is destroyed.
///
/// A command may *take turns* with work outside the graph. In each replay it then follows what
/// [`hold_replays`](Self::hold_replays) has named, and [`await_replays`](Self::await_replays) waits for it.
pub(crate) trait Guest: Send + Sync {
    /// # Safety
    ///
    /// The queue must still be in the capture. The command must be safe to run in every replay, and must
    /// not print or use ordinary host memory.
    unsafe fn add(&self, command: &Command<'_>, takes_turns: bool) -> Result<()>;

    /// Waits for the commands that take turns, in the replays that have been queued.
    fn await_replays(&self) -> Result<()>;

    /// Makes them wait, in later replays, for what `queue` holds now.
    fn hold_replays(&self, queue: &dyn Queue) -> Result<()>;

    /// Whether a replay has reached one of those commands since the last call.
    fn take_has_replayed(&self) -> bool;

    /// Whether a launch has failed since the last [`take_faults`](Self::take_faults).
    fn has_faults(&self) -> bool;

    /// The first failure of each such launch. It waits for the whole device, so no capture may be under way.
    fn take_faults(&self) -> Result<Vec<Fault>>;

    /// Whether the graph has gone, and all of its replays have ended.
    fn is_destroyed(&self) -> bool;
}
