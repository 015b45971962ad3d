//! What block-wide operations and the algorithms are built from. Not a public interface.

use crate::{
    Element,
    gpu::on_gpu,
    hint, shared,
    slot::{Slot, freeze},
    thread, warp,
};
use bytemuck::{Pod, Zeroable};
use ironwarp_abi::MAX_BLOCK_THREADS;
use std::{hint::black_box, mem::MaybeUninit};

/// An element whose padding has some value, so that it can be moved as words.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bits<T: Element>(MaybeUninit<T>);

// SAFETY: `new` leaves no byte undefined, and any bytes are an element.
unsafe impl<T: Element> Pod for Bits<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Zeroable for Bits<T> {}

impl<T: Element> Bits<T> {
    /// Those of `value`.
    #[inline(always)]
    pub fn new(value: T) -> Self {
        let mut value = MaybeUninit::new(value);
        Self(if on_gpu() { freeze(value) } else { *black_box(&mut value) })
    }

    /// The element.
    #[inline(always)]
    pub fn get(self) -> T {
        // SAFETY: any bytes are an element.
        unsafe { self.0.assume_init() }
    }
}

/// Combines this lane's value with those of all below it, which `lanes` must name.
/// No lane combines what is not a run of neighbours,
/// as that might overflow.
#[inline(always)]
#[track_caller]
pub fn scan_lanes<T: Element>(lanes: warp::Lanes, mut value: T, combine: &impl Fn(T, T) -> T) -> T {
    for step in 0..const { warp::SIZE.ilog2() } {
        hint::unroll_fully();
        let distance = 1_u32.wrapping_shl(step);
        let below = lanes.shuffle_up(Bits::new(value), distance).get();
        if warp::lane() >= distance {
            value = combine(below, value);
        }
    }
    value
}

/// The lanes whose `byte` is this lane's. All 32 must call it.
#[inline(always)]
#[track_caller]
pub fn lanes_with(byte: u32) -> u32 {
    if !on_gpu() {
        return warp::match_any(byte);
    }
    // The instruction that matches takes a step for each distinct value.
    let mut lanes = u32::MAX;
    for bit in 0..u8::BITS {
        hint::unroll_fully();
        let is_set = byte & 1_u32.wrapping_shl(bit) != 0;
        let ayes = warp::ballot(is_set);
        lanes &= if is_set { ayes } else { !ayes };
    }
    lanes
}

/// One slot for each warp of a block.
type ForWarps<T> = [Slot<T>; (MAX_BLOCK_THREADS / warp::SIZE) as usize];

/// Takes each warp's `total` from its last lane, and gives the totals of each warp and all before it.
///
/// It has two arrays, so that a second call needs no barrier before it.
#[inline(always)]
#[track_caller]
pub(crate) fn scan_warps<T: Element, R>(
    total: T,
    combine: &impl Fn(T, T) -> T,
    read: impl FnOnce(&[Slot<T>]) -> R,
) -> R {
    // SAFETY: it stays in this function, and the closure belongs to this site alone.
    let memory = unsafe { shared::fixed::<[ForWarps<T>; 2], _>(|| ()) };
    let [totals, sums] = &*memory;
    let (threads, me) = (thread::block_threads(), thread::number_in_block() as usize);
    let warps = threads.div_ceil(warp::SIZE as usize).min(totals.len());
    if warp::lane() == const { warp::SIZE - 1 } || me.wrapping_add(1) == threads {
        totals[warp::index() as usize % totals.len()].set(total);
    }
    thread::sync_threads();
    if me < warps {
        let lanes = warp::Lanes(u32::MAX.wrapping_shr(warp::SIZE.wrapping_sub(warps as u32)));
        sums[me].set(scan_lanes(lanes, totals[me].get(), combine));
    }
    thread::sync_threads();
    read(&sums[..warps])
}
