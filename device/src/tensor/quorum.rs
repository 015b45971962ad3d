//! A meeting of a warpgroup's threads before each product.
//!
//! `wgmma` waits for all four warps, and would wait for ever for one that has ended, as by a panic. It is
//! undefined in a warp that has lost a lane.

use super::fragments::require_whole_warp;
use crate::{
    gpu::{self, on_gpu},
    ptx::ptx,
    shared, thread, warp,
};
use ironwarp_abi::MAX_BLOCK_THREADS;
use ironwarp_sim as sim;
use std::{alloc::Layout, any::TypeId, cell::Cell};

pub(super) const WARPS: u32 = 4;

const THREADS: u32 = WARPS * warp::SIZE;
const GROUPS: usize = (MAX_BLOCK_THREADS / THREADS) as usize;

/// The address of this group's two words: how many threads have arrived at its meetings, and whether one has ended.
#[inline(always)]
fn words() -> u32 {
    struct Site;
    gpu::shared_address(
        shared::site::<[u64; GROUPS], Site>()
            .cast::<u64>()
            .wrapping_add((warp::index() / WARPS) as usize)
            .cast(),
    )
}

/// Whether the block has all of the warps of this one's group.
#[inline(always)]
#[track_caller]
pub(super) fn is_in_whole_group() -> bool {
    ((thread::number_in_block() | const { THREADS - 1 }) as usize) < thread::block_threads()
}

#[inline]
extern "C" fn start() {
    if thread::number_in_block().is_multiple_of(THREADS) {
        // SAFETY: nothing else has them until the barrier.
        unsafe {
            ptx!("st.shared.v2.u32 [{}], {};", in words(), in [0, u32::from(!is_in_whole_group())])
        };
    }
    gpu::barrier();
}

#[inline]
extern "C" fn end() {
    // SAFETY: it is the second word.
    unsafe { ptx!("st.relaxed.cta.shared.u32 [{} + 4], 1;", in words()) };
}

/// Lets the whole warp end. If a thread can end with a product in flight, the assembler has each product
/// wait for the last. This cannot be a hook, as it would hang a lane that ends alone.
#[inline(always)]
pub(super) fn drain() {
    // SAFETY: it only waits.
    unsafe { ptx!("wgmma.wait_group.sync.aligned 0;", options(sm_90a)) }
}

/// Waits for the others. Either all pass, or none does: a thread that has ended never arrives, and one that has
/// arrived cannot end until it has passed. It also lets `wgmma` see what this thread has seen of shared memory.
///
/// It is one statement, as the `meetings` pass removes one that comes straight after a product.
#[inline(always)]
fn others_arrive() -> bool {
    let is_over: u32;
    // SAFETY: they are the group's words.
    unsafe {
        ptx!(
            "{{ .reg .b32 before, ended; .reg .b64 both; .reg .pred is_waiting;",
            "fence.proxy.async.shared::cta;",
            "ld.relaxed.cta.shared.u32 before, [{1}];",
            "red.relaxed.cta.shared.add.u32 [{1}], 1;",
            "warpgroup_meeting:",
            "ld.relaxed.cta.shared.b64 both, [{1}];",
            "mov.b64 {{{0}, ended}}, both;",
            "xor.b32 {0}, {0}, before;",
            "and.b32 {0}, {0}, {2};",
            "or.b32 ended, ended, {0};",
            "setp.eq.u32 is_waiting, ended, 0;",
            "@is_waiting bra warpgroup_meeting; }}",
            out is_over, in words(), const THREADS, options(sm_90a),
        );
    }
    is_over != 0
}

/// Returns only if all 128 threads come.
#[inline(always)]
#[track_caller]
pub(super) fn meet() {
    if !on_gpu() {
        return simulate();
    }
    gpu::at_start(start);
    gpu::at_end(end);
    if !others_arrive() {
        drain();
        panic!("a product needs all 32 lanes of four warps, and some have ended");
    }
}

/// A warp that never comes shows as a deadlock here. As on a GPU, the meeting orders no memory.
#[track_caller]
fn simulate() {
    struct Arrivals([Cell<u32>; GROUPS]);
    require_whole_warp();
    assert!(
        is_in_whole_group(),
        "a product needs all 32 lanes of four warps, and the block has fewer"
    );
    if warp::lane() == 0 {
        let (id, layout) = (TypeId::of::<Arrivals>(), Layout::new::<Arrivals>());
        // SAFETY: the memory has that layout, is set up when it is made, and lasts as long as the block.
        let Arrivals(groups) = unsafe {
            sim::static_shared(id, layout, |it| it.write_bytes(0, layout.size())).cast().as_ref()
        };
        let arrivals = &groups[(warp::index() / WARPS) as usize];
        let meeting = arrivals.replace(arrivals.get().wrapping_add(1)) / WARPS;
        while arrivals.get() / WARPS == meeting {
            sim::wait_for_change(arrivals);
        }
    }
    warp::sync();
}
