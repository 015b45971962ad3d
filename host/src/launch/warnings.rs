//! Advice on launches that are right but slow. Each kernel gives each piece once.

use super::Argument;
use crate::{DeviceLimits, Gpu, backend::Function, note, settings};
use ironwarp_abi::{Geometry, Param};
use std::{
    fmt,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// The launches with an argument in host memory at which that has become a habit.
const STAGED_LAUNCHES: u32 = 10;

pub(crate) struct Warnings {
    /// A grid with fewer blocks leaves multiprocessors idle. It is 0 once that has been said.
    least_blocks: AtomicU32,
    staged_launches: AtomicU32,
}

impl Warnings {
    pub(crate) fn new(limits: &DeviceLimits, are_wanted: bool) -> Self {
        let is_on = are_wanted && settings::get().is_ok_and(|settings| settings.warns);
        let (blocks, launches) =
            if is_on { (limits.multiprocessors, 0) } else { (0, STAGED_LAUNCHES) };
        Self { least_blocks: blocks.into(), staged_launches: launches.into() }
    }
}

fn warn(function: &Function, advice: fmt::Arguments<'_>) {
    note(format_args!(
        "warning: kernel `{}` {advice} (IRONWARP_WARNINGS=0 hides this)",
        function.name
    ));
}

/// A small grid is no fault if there is too little data for a larger one, or if all of it must run at once.
#[inline(always)]
pub(super) fn check_grid(
    gpu: Gpu,
    function: &Function,
    geometry: &Geometry,
    arguments: &[Argument<'_>],
) {
    let least = &function.warnings.least_blocks;
    if geometry.blocks() < least.load(Relaxed).into()
        && !function.needs.is_cooperative
        && let Some(len) = arguments.iter().filter_map(Argument::len).max()
        && len as u64 > geometry.threads().max(gpu.limits().block_threads.into())
        && let least @ 1.. = least.swap(0, Relaxed)
    {
        let blocks = geometry.blocks();
        let advice = "use a larger grid, or `forall`";
        warn(
            function,
            format_args!(
                "has {len} elements, but a grid for only {blocks} of the device's {least} multiprocessors; {advice}"
            ),
        );
    }
}

/// Notes a launch that copies `param` from the host.
pub(super) fn count_staging(function: &Function, Param { name, .. }: &Param) {
    let launches =
        function.warnings.staged_launches.update(Relaxed, Relaxed, |it| it.saturating_add(1));
    if launches == STAGED_LAUNCHES - 1 {
        let advice = format!("keep `{name}` in a `DeviceBuffer`");
        warn(
            function,
            format_args!("has had host arrays copied for {STAGED_LAUNCHES} launches; {advice}"),
        );
    }
}
