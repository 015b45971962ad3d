//! Advice to the compiler, which never changes a result.

use crate::gpu::{self, on_gpu};

/// Has the innermost loop around this call unrolled `TIMES` times, like `#pragma unroll TIMES`.
///
/// `unroll::<1>()` keeps it rolled.
#[inline(always)]
pub fn unroll<const TIMES: u32>() {
    const { assert!(TIMES >= 1 && TIMES <= 1024, "a loop can be unrolled 1 to 1024 times") };
    if on_gpu() {
        gpu::unroll(TIMES);
    }
}

/// Has the innermost loop around this call unrolled in full, if its count is a constant.
#[inline(always)]
pub fn unroll_fully() {
    if on_gpu() {
        gpu::unroll(0);
    }
}
