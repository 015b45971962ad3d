//! Adds a command to a graph that another library is capturing.

use super::Used;
use crate::{
    backend::{Command, MemoryKind, Route},
    error::{Error, Result},
    memory::{Mode, foreign_graph::ForeignGraph},
    track::Track,
};
use std::sync::Arc;

/// Why a replay that we do not see could not repeat it, in words that complete "cannot …".
fn obstacle(command: &Command<'_>, kept: &[Used<'_>]) -> Option<&'static str> {
    let any = |is_so: fn(&Used<'_>) -> bool| kept.iter().any(is_so);
    let is_with_host = matches!(
        command,
        Command::Copy { route: Route::Upload { .. } | Route::Download { .. }, .. }
    );
    let obstacles = [
        (is_with_host, "copy to or from the host"),
        (command.needs().prints, "launch a kernel that prints"),
        (command.needs().uses_heap, "launch a kernel that allocates"),
        (any(|it| it.0.allocation.kind != MemoryKind::Device), "use pinned or managed memory"),
        (
            any(|it| it.1 == Mode::Write && !it.0.allocation.is_retried_by(it.1)),
            "write elements that are not valid for any bits",
        ),
    ];
    obstacles.into_iter().find_map(|(is_met, operation)| is_met.then_some(operation))
}

/// # Safety
///
/// The track's queue must be being captured. The command must be safe to run for as long as the memory lasts.
pub(super) unsafe fn add<'a>(
    track: &Arc<Track>,
    used: impl Iterator<Item = Used<'a>>,
    command: &Command<'_>,
) -> Result<()> {
    // A loan's owner orders its uses with the replays, and keeps it alive for them.
    let kept =
        Vec::from_iter(used.filter(|(span, _)| span.bytes != 0 && !span.allocation.is_loan()));
    if let Some(operation) = obstacle(command, &kept) {
        return Err(Error::Capture { operation });
    }
    // A graph cannot wait for work outside it. The replays follow what the captured stream itself holds.
    for (span, mode) in &kept {
        for earlier in span.running_uses(*mode) {
            if !earlier.track.queue.is_captured()? {
                earlier.track.wait(earlier.ticket)?;
            }
        }
    }
    let ended = Error::ForeignStream { reason: "another thread has ended its capture" };
    let graph = ForeignGraph::being_captured(track)?.ok_or(ended)?;
    kept.iter().for_each(|&(span, mode)| graph.keep(span, mode));
    // SAFETY: the caller's promise, and the graph now keeps the memory.
    unsafe { graph.guest.add(command, !kept.is_empty()) }
}
