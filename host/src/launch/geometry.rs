//! Checks a launch's sizes, in the same way for both backends.

use super::{Config, builder::Size};
use crate::{DeviceLimits, Error, Limit, Result, backend::Function};
use ironwarp_abi::{Dim3, Geometry, MAX_THREADS};

/// The geometry, or `None` if there is nothing to run.
///
/// An empty grid is an error if the kernel `has_output` elements, as no thread would get them.
pub(super) fn resolve(
    kernel: &'static str,
    config: &Config,
    limits: &DeviceLimits,
    function: &dyn Function,
    has_output: bool,
) -> Result<Option<Geometry>> {
    let within = |what, requested: i128, min: u64, max: u64| {
        let value = u64::try_from(requested).ok().filter(|value| (min..=max).contains(value));
        value.ok_or(Error::Limit { kernel, what, requested, min, max })
    };
    let axes =
        |what: fn(char) -> Limit, requested: [i128; 3], min, max: [u32; 3]| -> Result<Dim3> {
            let axis =
                |i: usize| within(what(['x', 'y', 'z'][i]), requested[i], min, max[i].into());
            Ok(Dim3 { x: axis(0)? as u32, y: axis(1)? as u32, z: axis(2)? as u32 })
        };
    let volume = |size: Dim3| i128::from(size.x) * i128::from(size.y) * i128::from(size.z);

    let max_shared_bytes = function.max_shared_bytes().into();
    let shared_bytes = within(Limit::SharedBytes, config.shared_bytes, 0, max_shared_bytes)? as u32;
    let (grid, block) = match config.size {
        Size::Given { grid, block } => (
            axes(Limit::GridAxis, grid, has_output.into(), limits.grid)?,
            axes(Limit::BlockAxis, block, 1, limits.block)?,
        ),
        Size::Forall { threads } => {
            let block = function.best_block_threads(shared_bytes)?;
            let threads =
                within(Limit::Threads, threads, 0, u64::from(limits.grid[0]) * u64::from(block))?;
            ([threads.div_ceil(block.into()) as u32, 1, 1].into(), [block, 1, 1].into())
        }
    };
    within(Limit::BlockThreads, volume(block), 1, function.max_block_threads().into())?;
    let threads = within(Limit::Threads, volume(grid) * volume(block), 0, MAX_THREADS)?;
    Ok((threads != 0).then_some(Geometry { grid, block, shared_bytes }))
}
