//! What a kernel is being compiled for. Each answer is a constant, so the other branch costs nothing.

use crate::gpu;

/// Whether this runs on a GPU, rather than on the simulator or the host.
#[inline(always)]
pub fn on_gpu() -> bool {
    gpu::on_gpu()
}

/// Whether this is GPU code for at least that generation, such as `at_least(8, 0)` for sm_80.
///
/// It tells the targets of `#[kernel(targets = [..])]` apart, and is false on the simulator.
#[inline(always)]
pub fn at_least(major: u32, minor: u32) -> bool {
    on_gpu() && gpu::generation() >= major.saturating_mul(10).saturating_add(minor)
}
