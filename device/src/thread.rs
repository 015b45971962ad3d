//! A thread's place in the grid, barriers and fences.
//!
//! Every function here panics when it is called outside a kernel.

use crate::{
    axes::each_axis,
    gpu::{self, on_gpu},
    runtime::{self, grid::GridBarrier},
    snug,
};
use ironwarp_abi::MAX_THREADS;
use ironwarp_sim::{self as sim, BarrierOp, Scope};
use std::hint;

pub use ironwarp_abi::Dim3;

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident = $x:ident, $y:ident, $z:ident, $mark:ident;)*) => {
        $(
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $name() -> Dim3 {
                if on_gpu() {
                    gpu::$mark();
                }
                unseen::$name()
            }
        )*

        /// The same, for what is right under any shape of launch, and so leaves `forall` free to choose one.
        mod unseen {
            use super::*;
            $(
                #[inline(always)]
                #[track_caller]
                pub(super) fn $name() -> Dim3 {
                    if on_gpu() {
                        Dim3 { x: gpu::$x(), y: gpu::$y(), z: gpu::$z() }
                    } else {
                        sim::$name()
                    }
                }
            )*
        }
    };
}

positions! {
    /// This thread's position in its block.
    thread_idx = thread_x, thread_y, thread_z, see_block;
    /// This block's position in the grid.
    block_idx = block_x, block_y, block_z, see_grid;
    /// The size of a block, in threads.
    block_dim = block_dim_x, block_dim_y, block_dim_z, see_block;
    /// The size of the grid, in blocks.
    grid_dim = grid_dim_x, grid_dim_y, grid_dim_z, see_grid;
}

/// `a * b + c`, for numbers of the launch's threads.
#[inline(always)]
fn mul_add(a: usize, b: usize, c: usize) -> usize {
    // SAFETY: each use here counts some of them.
    unsafe { snug::narrow(snug::mul_add(a, b, c)) }
}

/// This thread's number in its block, with `x` fastest.
#[inline(always)]
#[track_caller]
pub(crate) fn number_in_block() -> u32 {
    if !on_gpu() {
        return sim::number_in_block();
    }
    let (at, size) = (unseen::thread_idx(), unseen::block_dim());
    at.z.wrapping_mul(size.y).wrapping_add(at.y).wrapping_mul(size.x).wrapping_add(at.x)
}

#[inline(always)]
#[track_caller]
pub(crate) fn block_threads() -> usize {
    let size = unseen::block_dim();
    size.x.wrapping_mul(size.y).wrapping_mul(size.z) as usize
}

/// This thread's number in the launch: block number × block size + thread number, `x` fastest.
///
/// In a 2-D grid that is not the row-major position; [`Out2`](crate::Out2) gives that.
#[inline(always)]
#[track_caller]
pub fn index() -> usize {
    if !on_gpu() {
        return sim::index() as usize;
    }
    let (at, size) = (unseen::block_idx(), unseen::grid_dim());
    let along_x =
        mul_add(at.x as usize, unseen::block_dim().x as usize, unseen::thread_idx().x as usize);
    if gpu::is_always_flat() {
        return along_x;
    }
    // Most launches use only `x`, and the general sum delays a short kernel by enough to show.
    let index = if gpu::context().is_flat != 0 {
        along_x
    } else {
        let row = at.z.wrapping_mul(size.y).wrapping_add(at.y);
        let block = mul_add(row as usize, size.x as usize, at.x as usize);
        mul_add(block, block_threads(), number_in_block() as usize)
    };
    if snug::is_snug() { gpu::narrow_index(index) as usize } else { index }
}

/// The number of threads in the launch.
#[inline(always)]
#[track_caller]
pub fn count() -> usize {
    let count = if on_gpu() { gpu::context().threads } else { sim::count().get() };
    // SAFETY: the host refuses any other launch.
    unsafe {
        let count = snug::narrow(count as usize);
        hint::assert_unchecked(count <= MAX_THREADS as usize);
        // LLVM works out how often a loop runs only if its step is plainly not 0.
        count.max(1)
    }
}

/// This thread's position among all of the launch's, in the order of an array's axes: `[x]`, `[y, x]` or `[z, y, x]`.
///
/// The pattern can choose, as in `let [row, col] = thread::position();`.
#[inline(always)]
#[track_caller]
pub fn position<const RANK: usize>() -> [usize; RANK] {
    const { assert!(matches!(RANK, 1..=3), "a grid has from one to three axes") };
    if on_gpu() {
        gpu::see_grid();
    }
    last_axes(position_and_extent().0)
}

/// This thread's number in its block, with `x` fastest.
#[inline(always)]
#[track_caller]
pub fn index_in_block() -> usize {
    let (at, size) = (thread_idx(), block_dim());
    ((at.z * size.y + at.y) * size.x + at.x) as usize
}

/// The number of threads in each block.
#[inline(always)]
#[track_caller]
pub fn count_in_block() -> usize {
    let size = block_dim();
    (size.x * size.y * size.z) as usize
}

/// The last `RANK` of `[z, y, x]`, of which there must be that many.
#[inline(always)]
pub(crate) fn last_axes<const RANK: usize>(all: [usize; 3]) -> [usize; RANK] {
    let mut last = [0; RANK];
    each_axis!(axis < RANK => last[axis] = all[axis.wrapping_add(3).wrapping_sub(RANK)]);
    last
}

/// This thread's number in its block, and how many that has.
#[inline(always)]
#[track_caller]
pub(crate) fn number_and_count_in_block() -> (usize, usize) {
    if on_gpu() && gpu::is_always_flat() {
        return (unseen::thread_idx().x as usize, unseen::block_dim().x as usize);
    }
    (number_in_block() as usize, block_threads())
}

/// This block's number in the grid, with `x` fastest, and how many that has.
#[inline(always)]
#[track_caller]
pub(crate) fn block_number_and_count() -> (usize, usize) {
    let (at, size) = (unseen::block_idx(), unseen::grid_dim());
    if on_gpu() && gpu::is_always_flat() {
        return (at.x as usize, size.x as usize);
    }
    let (row, rows) = (at.z.wrapping_mul(size.y).wrapping_add(at.y), size.z.wrapping_mul(size.y));
    let across = size.x as usize;
    (mul_add(row as usize, across, at.x as usize), mul_add(rows as usize, across, 0))
}

/// This thread's position among all of the launch's, and their number, along `z`, `y` and `x`.
#[inline(always)]
#[track_caller]
pub(crate) fn position_and_extent() -> ([usize; 3], [usize; 3]) {
    #[inline(always)]
    fn combine(blocks: Dim3, size: Dim3, threads: Dim3) -> [usize; 3] {
        [
            mul_add(blocks.z as usize, size.z as usize, threads.z as usize),
            mul_add(blocks.y as usize, size.y as usize, threads.y as usize),
            mul_add(blocks.x as usize, size.x as usize, threads.x as usize),
        ]
    }
    let none = Dim3 { x: 0, y: 0, z: 0 };
    (
        combine(unseen::block_idx(), unseen::block_dim(), unseen::thread_idx()),
        combine(unseen::grid_dim(), unseen::block_dim(), none),
    )
}

/// Waits until every thread of the block has reached a barrier or ended. What they wrote before it
/// is visible to all of them after it.
///
/// A thread that ends instead, or reaches another call, is mostly a mistake, and the simulator reports it.
#[inline(always)]
#[track_caller]
pub fn sync_threads() {
    if on_gpu() {
        gpu::barrier();
    } else {
        sim::barrier(BarrierOp::Sync);
    }
}

/// [`sync_threads`], returning the number of threads whose `vote` is true.
#[inline(always)]
#[track_caller]
pub fn sync_threads_count(vote: bool) -> u32 {
    if on_gpu() { gpu::barrier_count(vote) } else { sim::barrier(BarrierOp::Count(vote)) }
}

/// [`sync_threads`], returning whether every thread's `vote` is true.
#[inline(always)]
#[track_caller]
pub fn sync_threads_and(vote: bool) -> bool {
    if on_gpu() { gpu::barrier_and(vote) } else { sim::barrier(BarrierOp::And(vote)) != 0 }
}

/// [`sync_threads`], returning whether some thread's `vote` is true.
#[inline(always)]
#[track_caller]
pub fn sync_threads_or(vote: bool) -> bool {
    if on_gpu() { gpu::barrier_or(vote) } else { sim::barrier(BarrierOp::Or(vote)) != 0 }
}

/// Waits until every thread of the launch has reached a call of this or ended. What they wrote
/// before it is visible to all of them after it. If one has panicked, the others end here.
///
/// All of the kernel's blocks must then run at once, so a grid of more than its
/// `max_resident_blocks` is an error.
#[inline(always)]
#[track_caller]
pub fn sync_grid() {
    if on_gpu() { GridBarrier::current().sync() } else { sim::grid_barrier() }
}

macro_rules! fences {
    ($($(#[$doc:meta])* $name:ident: $scope:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $name() {
            if on_gpu() { gpu::$name() } else { sim::thread_fence(Scope::$scope) }
        }
    )*};
}

fences! {
    /// Orders this thread's memory operations as its block sees them, like `__threadfence_block`.
    fence_block: Block;
    /// Orders this thread's memory operations as the device sees them, like `__threadfence`.
    fence_device: Device;
    /// Orders this thread's memory operations as the host and every device see them, like
    /// `__threadfence_system`.
    fence_system: Device;
}

/// Ends this thread if another of the launch has panicked. Call it in a loop that waits for another thread,
/// which would otherwise wait for ever.
#[inline(always)]
#[track_caller]
pub fn exit_if_failed() {
    if !on_gpu() {
        sim::give_up_if_failed();
    } else if runtime::has_failed() {
        gpu::exit();
    }
}
