//! GPU code that stands in for parts of `std`. The compiler links it by name.
//!
//! A function that replaces another has that function's ABI, with `#[track_caller]` spelt out.

use crate::{gpu, thread};
use ironwarp_abi::{FaultKind, FaultRecord, RawText};
use std::{
    fmt,
    hint::{black_box, unreachable_unchecked},
    panic::Location,
    sync::atomic::Ordering,
};

/// Mentions every replacement, so that rustc puts it in the bitcode of a crate that mentions this.
#[inline]
pub fn anchor() {
    black_box([
        panic_bounds_check as *const (),
        panic_fmt as *const (),
        panic_nounwind_fmt as *const (),
        misaligned_pointer as *const (),
        null_pointer as *const (),
        check_stack as *const (),
        memcmp as *const (),
        powi_f32 as *const (),
        powi_f64 as *const (),
    ]);
}

#[inline(always)]
fn panic_bounds_check(index: usize, len: usize, location: &Location<'_>) -> ! {
    fail(FaultKind::OutOfBounds, [index as u64, len as u64], location)
}

#[inline(always)]
fn panic_fmt(message: fmt::Arguments<'_>, location: &Location<'_>) -> ! {
    let RawText { address, len } = raw_text(message.as_str().unwrap_or("a formatted message"));
    fail(FaultKind::Message, [address, len], location)
}

#[inline(always)]
fn panic_nounwind_fmt(message: fmt::Arguments<'_>, _: bool, location: &Location<'_>) -> ! {
    panic_fmt(message, location)
}

// A dependency's dev build checks every raw pointer that it follows. These remove the checks, which
// only undefined behaviour can fail, and which would make this module call itself.

#[inline(always)]
unsafe fn misaligned_pointer(_: usize, _: usize, _: &Location<'_>) -> ! {
    // SAFETY: the caller was about to follow a misaligned pointer.
    unsafe { unreachable_unchecked() }
}

#[inline(always)]
unsafe fn null_pointer(_: &Location<'_>) -> ! {
    // SAFETY: the caller was about to follow a null pointer.
    unsafe { unreachable_unchecked() }
}

#[inline(always)]
fn check_stack() {
    if gpu::stack_pointer() < gpu::stack_floor() {
        fail(FaultKind::StackOverflow, [0; 2], Location::caller());
    }
}

#[inline(always)]
fn raw_text(text: &str) -> RawText {
    RawText { address: text.as_ptr() as u64, len: text.len() as u64 }
}

/// Ends the thread, after reporting why if it is the launch's first to fail. A `trap` would be
/// simpler, but ruins the context.
#[inline(always)]
fn fail(kind: FaultKind, details: [u64; 2], location: &Location<'_>) -> ! {
    let context = gpu::context();
    // SAFETY: the host passes a record that outlives the launch.
    let record = unsafe { &*(context.faults as *const FaultRecord) };
    if record.latest_failure.fetch_max(context.ticket, Ordering::Relaxed) < context.ticket {
        // SAFETY: one thread of a launch gets here, and a record's launches run one at a time.
        let report = unsafe { &mut *record.report };
        if report.failures == 0 {
            report.kind = kind as u32;
            report.details = details;
            report.ticket = context.ticket;
            report.kernel = context.kernel;
            report.file = raw_text(location.file());
            report.line = location.line();
            report.column = location.column();
            report.block = thread::block_idx();
            report.thread = thread::thread_idx();
        }
        // The host may look at any time, and trusts the rest once it sees the count.
        gpu::fence_system();
        report.failures = report.failures.saturating_add(1);
    }
    gpu::exit()
}

#[inline]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    for at in 0..len {
        // SAFETY: the caller passes `len` bytes on each side.
        let (left, right) = unsafe { (*left.add(at), *right.add(at)) };
        if left != right {
            return i32::from(left).wrapping_sub(right.into());
        }
    }
    0
}

/// Integer powers, multiplied in the order that the host multiplies them so that they round alike.
macro_rules! integer_powers {
    ($($name:ident($float:ty)),*) => {$(
        #[inline]
        extern "C" fn $name(mut base: $float, exponent: i32) -> $float {
            let mut power = 1.0;
            let mut bits = exponent.unsigned_abs();
            while bits != 0 {
                if bits & 1 == 1 {
                    power *= base;
                }
                base *= base;
                bits = bits.wrapping_shr(1);
            }
            if exponent < 0 { 1.0 / power } else { power }
        }
    )*};
}

integer_powers!(powi_f32(f32), powi_f64(f64));
