//! Queues operations so that those on one allocation take effect in call order, whatever their streams,
//! and so that poison follows the data.
//!
//! Rust's borrows keep two conflicting operations from being submitted at the same moment. Where a
//! graph or a foreign view gets round them, the allocation has a lock for that.

mod flow;
mod foreign_capture;
mod host;
mod ordering;
mod recording;

pub(crate) use flow::Flow;
pub(crate) use ordering::{Effect, Operation};
pub(crate) use recording::Recording;

use crate::{
    backend::{Command, MemoryKind},
    capture,
    error::Result,
    memory::{Mode, Span},
    track::{Taint, Track},
};
use std::sync::Arc;

/// Memory, and how an operation uses it.
pub(crate) type Used<'a> = (Span<'a>, Mode);

/// Queues a command on `track`, or adds it to the graph that is being captured. For a launch that it
/// queues, it gives the taint of the results.
///
/// A launch may also reach the `unordered` memory, through bare addresses.
///
/// # Safety
///
/// The command must be safe to run for as long as the spans' memory lasts, and use it as stated. A copy's
/// source comes first.
pub(crate) unsafe fn submit(
    track: &Arc<Track>,
    spans: &[Used<'_>],
    unordered: &[Used<'_>],
    command: Command<'_>,
) -> Result<Option<Taint>> {
    let is_launch = matches!(command, Command::Launch(_));
    // A copy between two devices may be queued on either.
    let is_at_one_end = |(span, _): &Used<'_>| {
        (span.allocation.gpu, span.allocation.kind) == (track.gpu, MemoryKind::Device)
    };
    for &(Span { allocation, .. }, mode) in spans {
        let is_copied_between_peers = !is_launch
            && allocation.gpu.is_simulated() == track.gpu.is_simulated()
            && spans.iter().any(is_at_one_end);
        allocation
            .check_use(if is_copied_between_peers { allocation.gpu } else { track.gpu }, mode)?;
    }
    if capture::is_capturing() {
        // SAFETY: the caller's promise.
        return unsafe { recording::add(track.gpu, spans, unordered, command) }.map(|()| None);
    }
    if track.queue.is_captured()? {
        let used = spans.iter().chain(unordered).copied();
        // SAFETY: the caller's promise.
        return unsafe { foreign_capture::add(track, used, &command) }.map(|()| None);
    }
    let effect = if is_launch { Effect::Compute { unordered } } else { Effect::Transfer };
    let operation = Operation { track, needs: command.needs(), effect };
    // SAFETY: the caller's promise, and each allocation waits for its uses.
    let enqueue = |ticket| unsafe {
        match &command {
            Command::Launch(call) => track.with_launcher(|launcher| launcher.launch(call, ticket)),
            transfer => transfer.transfer(&*track.queue).map(|()| None),
        }
    };
    track.gpu.with_room(|| operation.queue_uncaptured(spans, enqueue))
}
