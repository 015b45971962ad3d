//! Every way that a GPU thread can fail. It reports why and exits, as a `trap` ruins the context.

use super::messages;
use crate::gpu;
use ironwarp_abi::{
    FaultKind, FaultRecord, FaultReport, LaunchContext, Log, LongMessage, REPLAY_MARKS,
    ReplayReport,
};
use std::{
    alloc::Layout,
    fmt,
    hint::unreachable_unchecked,
    panic::Location,
    ptr,
    sync::atomic::{AtomicU64, Ordering},
};

#[inline(always)]
pub(super) fn panic_bounds_check(index: usize, len: usize, location: &Location<'_>) -> ! {
    report(FaultKind::OutOfBounds, index, len, Some(location));
    gpu::exit()
}

#[inline(always)]
pub(super) fn panic_fmt(message: fmt::Arguments<'_>, location: &Location<'_>) -> ! {
    if let Some(log) = report(FaultKind::Panic, 0, 0, Some(location)) {
        messages::put_message(log, 0, &message);
    }
    gpu::exit()
}

#[inline(always)]
pub(super) fn panic_nounwind_fmt(
    message: fmt::Arguments<'_>,
    _: bool,
    location: &Location<'_>,
) -> ! {
    panic_fmt(message, location)
}

/// What `panic!("text")` calls before edition 2021.
#[inline(always)]
pub(super) fn begin_panic(message: &str, location: &Location<'_>) -> ! {
    panic_fmt(format_args!("{message}"), location)
}

// A dependency's dev build checks every raw pointer that it follows. These remove the checks, which
// only undefined behaviour can fail, and which would make this module call itself.

#[inline(always)]
pub(super) unsafe fn misaligned_pointer(_: usize, _: usize, _: &Location<'_>) -> ! {
    // SAFETY: the caller was about to follow a misaligned pointer.
    unsafe { unreachable_unchecked() }
}

#[inline(always)]
pub(super) unsafe fn null_pointer(_: &Location<'_>) -> ! {
    // SAFETY: the caller was about to follow a null pointer.
    unsafe { unreachable_unchecked() }
}

#[inline(always)]
pub(super) fn handle_alloc_error(layout: Layout) -> ! {
    fail(FaultKind::OutOfHeap, layout.size())
}

#[inline(always)]
pub(super) fn abort() -> ! {
    fail(FaultKind::Abort, 0)
}

#[inline(always)]
pub(super) fn cpu_feature() -> ! {
    fail(FaultKind::CpuFeature, 0)
}

#[inline(always)]
pub(super) fn check_stack() {
    if gpu::stack_pointer() < gpu::stack_floor() {
        fail(FaultKind::StackOverflow, 0);
    }
}

/// Whether some thread of this launch has. Every wait that might then never end must ask.
#[inline(always)]
pub(crate) fn has_failed() -> bool {
    let context = gpu::context();
    // SAFETY: the host passes a record that outlives the launch.
    let record = unsafe { &*(context.faults as *const FaultRecord) };
    record.latest_failure.load(Ordering::Relaxed) >= context.ticket
}

#[inline(always)]
fn fail(kind: FaultKind, detail: usize) -> ! {
    report(kind, detail, 0, None);
    gpu::exit()
}

/// Reports the fault if this is the launch's first thread to fail, and then returns where to write a
/// message. The report is already whole, in case that fails in turn.
#[inline(always)]
fn report(
    kind: FaultKind,
    first: usize,
    second: usize,
    location: Option<&Location<'_>>,
) -> Option<*const Log> {
    // rustc's own optimiser cannot inline through a pointer.
    let write = const { write_report as unsafe fn(_, _, _, _, _, _, _) -> _ };
    let LaunchContext { faults, ticket, report, .. } = gpu::context();
    // SAFETY: the host passes a record and a report that outlive the launch.
    unsafe {
        write(kind, first, second, location, &*(faults as *const _), ticket, report as *mut _)
    }
}

/// It takes the context as arguments, so that it can stay a call at no cost to the kernel.
///
/// # Safety
///
/// The last three must be the launch's.
#[inline]
unsafe fn write_report(
    kind: FaultKind,
    first: usize,
    second: usize,
    location: Option<&Location<'_>>,
    record: &FaultRecord,
    ticket: u64,
    report: *mut FaultReport,
) -> Option<*const Log> {
    if record.latest_failure.fetch_max(ticket, Ordering::Relaxed) >= ticket {
        return None;
    }
    let empty = |capacity: usize| Log { cursor: AtomicU64::new(0), capacity: capacity as u64 };
    // SAFETY: one thread of a launch gets here, and a record's launches run one at a time.
    unsafe {
        if ticket & LaunchContext::IN_A_GRAPH != 0 {
            (*report.cast::<ReplayReport>()).marks[record.replays as usize % REPLAY_MARKS] = 1;
            if (*report).is_filled != 0 {
                return None;
            }
        }
        let site = &raw mut (*report).site;
        (*site).kind = kind as u32;
        (*site).details = [first as u64, second as u64];
        if let Some(location) = location {
            (*site).file = [location.file().as_ptr() as u64, location.file().len() as u64];
            ((*site).line, (*site).column) = (location.line(), location.column());
        }
        gpu::store_position(&raw mut (*site).position);
        ((*report).replay, (*report).long_message) = (record.replays, ptr::null_mut());
        (*report).message = empty(FaultReport::PIECES);
        gpu::fence_system();
        (*report).is_filled = 1;
        *record.alarm = 1;

        let long = record.long_message;
        if kind != FaultKind::Panic || (*long).is_taken != 0 {
            return Some(&raw const (*report).message);
        }
        ((*long).is_taken, (*long).message, (*report).long_message) =
            (1, empty(LongMessage::PIECES), long);
        Some(&raw const (*long).message)
    }
}
