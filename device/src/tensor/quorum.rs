//! A meeting of a warpgroup's warps before each product.
//!
//! `wgmma` waits for all four warps, and would wait for ever for one that has ended, as by a panic. It is
//! undefined in a warp that has lost a lane.

use super::fragments::{is_whole_warp, require_whole_warp};
use crate::{
    gpu::{self, on_gpu},
    ptx::ptx,
    shared, thread, warp,
};
use ironwarp_abi::MAX_BLOCK_THREADS;
use ironwarp_sim as sim;
use std::{alloc::Layout, any::TypeId, cell::Cell};

pub(super) const WARPS: u32 = 4;

const BLOCK_WARPS: usize = (MAX_BLOCK_THREADS / warp::SIZE) as usize;

/// In a group's word, once one of its warps has ended. The other bits count arrivals.
const BROKEN: u32 = 1;
const ARRIVAL: u32 = 2;

/// For each warp, how many of its lanes have ended, and the word of the group that it starts.
#[inline(always)]
fn words(warp: u32) -> *mut [u32; 2] {
    struct Site;
    shared::site::<[[u32; 2]; BLOCK_WARPS], Site>().cast::<[u32; 2]>().wrapping_add(warp as usize)
}

#[inline(always)]
fn group_word() -> u32 {
    gpu::shared_address(words(warp::index() & !const { WARPS - 1 }).cast()).wrapping_add(4)
}

#[inline(always)]
fn add(address: u32, amount: u32) -> u32 {
    let before;
    // SAFETY: it is one of the words.
    unsafe {
        ptx!("atom.relaxed.cta.shared.add.u32 {}, [{}], {};", out before, in address, in amount)
    };
    before
}

/// Whether the block has all of the warps of this one's group.
#[inline(always)]
#[track_caller]
pub(super) fn is_in_whole_group() -> bool {
    ((thread::number_in_block() | const { WARPS * warp::SIZE - 1 }) as usize)
        < thread::block_threads()
}

#[inline]
extern "C" fn start() {
    if warp::lane() == 0 {
        // SAFETY: nothing else has them until the barrier.
        unsafe { words(warp::index()).write([0, if is_in_whole_group() { 0 } else { BROKEN }]) };
    }
    gpu::barrier();
}

#[inline]
extern "C" fn end() {
    if add(gpu::shared_address(words(warp::index()).cast()), 1) == const { warp::SIZE - 1 } {
        // SAFETY: it is one of the words.
        unsafe { ptx!("red.relaxed.cta.shared.or.b32 [{}], {};", in group_word(), const BROKEN) };
    }
}

/// Lets the whole warp end. If a thread can end with a product in flight, the assembler has each product
/// wait for the last. This cannot be a hook, as it would hang a lane that ends alone.
#[inline(always)]
pub(super) fn drain() {
    // SAFETY: it only waits.
    unsafe { ptx!("wgmma.wait_group.sync.aligned 0;", options(sm_90a)) }
}

/// Waits for the other three warps. Either all four pass, or none does: a warp that has ended never
/// arrives, and one that has arrived cannot end until it has passed.
#[inline(always)]
fn others_arrive() -> bool {
    let word = group_word();
    let before = warp::shuffle(if warp::lane() == 0 { add(word, ARRIVAL) } else { 0 }, 0);
    loop {
        let now: u32;
        // SAFETY: it is one of the words.
        unsafe { ptx!("ld.relaxed.cta.shared.u32 {}, [{}];", out now, in word) };
        if now ^ before >= const { WARPS * ARRIVAL } {
            return true;
        }
        if now & BROKEN != 0 {
            return false;
        }
    }
}

/// Returns only if all 128 threads come. A warp that has lost a lane ends without arriving.
#[inline(always)]
#[track_caller]
pub(super) fn meet() {
    if !on_gpu() {
        return simulate();
    }
    gpu::at_start(start);
    gpu::at_end(end);
    if !(is_whole_warp() && others_arrive()) {
        drain();
        panic!("a product needs all 32 lanes of four warps, and some have ended");
    }
}

/// A warp that never comes shows as a deadlock here. As on a GPU, the meeting orders no memory.
#[track_caller]
fn simulate() {
    struct Arrivals([Cell<u32>; BLOCK_WARPS / WARPS as usize]);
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
