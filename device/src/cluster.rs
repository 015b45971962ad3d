//! Blocks that run together and reach each other's shared memory. It needs sm_90.
//!
//! `#[kernel(cluster = N)]` makes a cluster of each `N` blocks along `x`. Otherwise each block is its own.
//! Every function here panics when it is called outside a kernel.

use crate::{
    gpu::{self, on_gpu},
    ptx::ptx,
    shared::{self, Slots},
    strided::check_bounds,
    thread,
};
use ironwarp_sim as sim;
use std::slice;

/// The blocks in a cluster.
#[inline(always)]
#[track_caller]
pub fn size() -> u32 {
    if !on_gpu() {
        return sim::cluster_size();
    }
    let size;
    // SAFETY: it only reads a register.
    unsafe { ptx!("mov.u32 {}, %cluster_nctarank;", out size, options(pure, sm_90)) };
    size
}

/// This block's number in its cluster.
#[inline(always)]
#[track_caller]
pub fn rank() -> u32 {
    if !on_gpu() {
        return thread::block_idx().x % size();
    }
    let rank;
    // SAFETY: it only reads a register.
    unsafe { ptx!("mov.u32 {}, %cluster_ctarank;", out rank, options(pure, sm_90)) };
    rank
}

/// Waits until every thread of the cluster has reached a call of this or ended. What they wrote before it
/// is visible to all of them after it.
#[inline(always)]
#[track_caller]
pub fn sync() {
    if on_gpu() {
        // SAFETY: it only waits.
        unsafe { ptx!("barrier.cluster.arrive; barrier.cluster.wait;", options(sm_90)) }
    } else {
        sim::cluster_barrier();
    }
}

/// The same part of the shared memory of block number `rank`. It lasts even if that block ends first.
///
/// Panics if there is no such block, or `slots` are not in this block's shared memory.
#[inline(always)]
#[track_caller]
pub fn map<S: Slots>(slots: &[S], rank: u32) -> &[S] {
    check_bounds(rank as usize, size() as usize);
    if size_of_val(slots) == 0 {
        return slots;
    }
    let start = slots.as_ptr().cast();
    let is_shared = if on_gpu() { gpu::is_shared(start) } else { sim::is_shared(start) };
    assert!(is_shared, "only this block's shared memory can be mapped to another's");
    let theirs = if on_gpu() {
        keep_blocks();
        in_block(start, rank)
    } else {
        sim::in_block(start, rank)
    };
    // SAFETY: every block has the same layout, and has started. It stays until all have ended.
    unsafe { slice::from_raw_parts(theirs.cast(), slots.len()) }
}

/// Has a GPU keep each block until all of its cluster have ended.
#[inline(always)]
pub(crate) fn keep_blocks() {
    gpu::at_start(enter);
    gpu::at_end(leave);
}

/// Whether the cluster's first block has ended, in a kernel that [keeps its blocks](keep_blocks). All that it did is then visible.
#[inline(always)]
pub(crate) fn has_first_ended() -> bool {
    let ended: u32;
    // SAFETY: it is in this block's shared memory.
    unsafe {
        ptx!("ld.acquire.cluster.u32 {}, [{}];", out ended, in departures()[1], options(sm_90))
    };
    ended & 1 != 0
}

#[inline(always)]
fn in_block<T>(ours: *const T, rank: u32) -> *const T {
    let theirs;
    // SAFETY: it only computes an address.
    unsafe { ptx!("mapa.u64 {}, {}, {};", out theirs, in ours, in rank, options(sm_90)) };
    theirs
}

/// The block's threads that have ended, then a bit for each of the cluster's blocks that has.
#[inline(always)]
fn departures() -> [*mut u32; 2] {
    struct Site;
    let counts = shared::site::<[u32; 2], Site>().cast::<u32>();
    [counts, counts.wrapping_add(1)]
}

#[inline]
extern "C" fn enter() {
    if thread::number_in_block() == 0 {
        let [threads, blocks] = departures();
        // SAFETY: nothing else has them until the barrier.
        unsafe { (threads.write(0), blocks.write(0)) };
    }
    sync();
}

/// Reaching a block that has gone ruins the context. So its last thread stays, and takes part in the
/// others' barriers, until every block has ended.
#[inline]
extern "C" fn leave() {
    let [threads, blocks] = departures();
    let add = |count: *const u32, amount: u32| {
        let before: u32;
        // SAFETY: it is a count in a block that is still here, as this one has not finished leaving.
        unsafe {
            ptx!("atom.acq_rel.cluster.add.u32 {}, [{}], {};", out before, in count, in amount, options(sm_90));
        }
        before.wrapping_add(amount)
    };
    if add(threads, 1) as usize == thread::block_threads() {
        for other in 0..size() {
            add(in_block(blocks, other), 1_u32.wrapping_shl(rank()));
        }
        while add(blocks, 0).count_ones() != size() {
            sync();
        }
    }
}
