//! Where a thread stands in its launch.

use crate::{
    current::{OUTSIDE, running, thread},
    launch::unflatten,
};
use ironwarp_abi::Dim3;
use std::num::NonZero;

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident -> $type:ty = |$block:pat_param, $thread:pat_param| $value:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $name() -> $type {
            let ($block, $thread) = thread();
            $value
        }
    )*};
}

positions! {
/// The thread within its block.
thread_idx -> Dim3 = |block, thread| unflatten(thread.into(), block.launch.job.geometry.block);
/// The block within the grid.
block_idx -> Dim3 = |block, _| block.position.get();
/// Threads in a block.
block_dim -> Dim3 = |block, _| block.launch.job.geometry.block;
/// Blocks in the grid.
grid_dim -> Dim3 = |block, _| block.launch.job.geometry.grid;
/// The blocks in a cluster.
cluster_size -> u32 = |block, _| block.launch.job.cluster;
/// The thread's number in its block.
number_in_block -> u32 = |_, thread| thread;
}

/// Threads in the launch.
#[inline(always)]
#[track_caller]
pub fn count() -> NonZero<u64> {
    NonZero::new(running().count.get()).expect(OUTSIDE)
}

/// The thread's number among them.
#[inline(always)]
#[track_caller]
pub fn index() -> u64 {
    count();
    running().index.get()
}
