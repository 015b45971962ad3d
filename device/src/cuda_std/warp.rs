//! Warp operations, each of which takes the mask of its lanes first.
//!
//! They are `unsafe` only because Rust-CUDA's are. What they require is in [`crate::warp`].

#![allow(clippy::missing_safety_doc)]

use crate::{
    gpu::{self, on_gpu},
    warp::{Lanes, SIZE},
};
use bytemuck::Pod;
use std::ops::{BitAnd, BitOr, BitXor};

pub use crate::warp::lane as lane_id;
pub use bytemuck::{Pod as WarpMatchValue, Pod as WarpShuffleValue};

/// The lanes that happen to be running together. On the simulator, that is this lane alone.
#[inline(always)]
#[track_caller]
pub fn activemask() -> u32 {
    if on_gpu() { gpu::active_mask() } else { 1 << lane_id() }
}

/// What [`warp_reduce`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum WarpReductionOp {
    /// It wraps on overflow.
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// How a shuffle finds its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum WarpShuffleMode {
    Idx,
    Up,
    Down,
    Xor,
}

/// `u32` and `i32`.
pub trait WarpReduceValue:
    Pod + Ord + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
}

impl WarpReduceValue for u32 {}
impl WarpReduceValue for i32 {}

/// Defines functions of a mask, whose bodies see it as [`Lanes`].
macro_rules! masked {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $(<$T:ident: $bound:ident>)? ($lanes:ident $(, $parameter:ident: $type:ty)*) -> $result:ty $body:block
    )*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub unsafe fn $name $(<$T: $bound>)? (mask: u32 $(, $parameter: $type)*) -> $result {
            let $lanes = Lanes(mask);
            $body
        }
    )*};
}

masked! {
    /// Waits for the lanes.
    fn sync_warp(lanes) -> () { lanes.sync() }
    /// Whether every lane's `predicate` is true.
    fn warp_vote_all(lanes, predicate: bool) -> bool { lanes.all(predicate) }
    /// Whether some lane's `predicate` is true.
    fn warp_vote_any(lanes, predicate: bool) -> bool { lanes.any(predicate) }
    /// The lanes whose `predicate` is true.
    fn warp_vote_ballot(lanes, predicate: bool) -> u32 { lanes.ballot(predicate) }
    /// The lanes that hold the same `value`.
    fn warp_match_any<T: Pod>(lanes, value: T) -> u32 { lanes.match_any(value) }
    /// The mask, if every lane holds the same `value`.
    fn warp_match_all<T: Pod>(lanes, value: T) -> Option<u32> { lanes.match_all(value).then_some(lanes.0) }

    /// Combines the lanes' values.
    fn warp_reduce<T: WarpReduceValue>(lanes, value: T, op: WarpReductionOp) -> T {
        lanes.reduce(value, |a, b| match op {
            WarpReductionOp::Add => bytemuck::cast(bytemuck::cast::<T, u32>(a).wrapping_add(bytemuck::cast(b))),
            WarpReductionOp::Min => a.min(b),
            WarpReductionOp::Max => a.max(b),
            WarpReductionOp::And => a & b,
            WarpReductionOp::Or => a | b,
            WarpReductionOp::Xor => a ^ b,
        })
    }

    /// The value of lane `idx` of this lane's group of `width`, and `true`.
    fn warp_shuffle_idx<T: Pod>(lanes, value: T, idx: u32, width: u32) -> (T, bool) {
        shuffle(lanes, WarpShuffleMode::Idx, value, idx, width)
    }
    /// The value from `delta` lanes below and `true`, or this lane's and `false` if that is outside
    /// its group of `width`.
    fn warp_shuffle_up<T: Pod>(lanes, value: T, delta: u32, width: u32) -> (T, bool) {
        shuffle(lanes, WarpShuffleMode::Up, value, delta, width)
    }
    /// As [`warp_shuffle_up`], from above.
    fn warp_shuffle_down<T: Pod>(lanes, value: T, delta: u32, width: u32) -> (T, bool) {
        shuffle(lanes, WarpShuffleMode::Down, value, delta, width)
    }
    /// As [`warp_shuffle_up`], from lane `lane_id() ^ lane_mask`, which may be in an earlier group.
    fn warp_shuffle_xor<T: Pod>(lanes, value: T, lane_mask: u32, width: u32) -> (T, bool) {
        shuffle(lanes, WarpShuffleMode::Xor, value, lane_mask, width)
    }
}

#[inline(always)]
#[track_caller]
fn shuffle<T: Pod>(
    lanes: Lanes,
    mode: WarpShuffleMode,
    value: T,
    by: u32,
    width: u32,
) -> (T, bool) {
    assert!(
        width.is_power_of_two() && width <= SIZE,
        "a shuffle's width must be a power of two up to 32"
    );
    let (lane, by) = (lane_id(), by % SIZE);
    let first = lane - lane % width;
    let source = match mode {
        WarpShuffleMode::Idx => Some(first + by % width),
        WarpShuffleMode::Up => lane.checked_sub(by).filter(|&source| source >= first),
        WarpShuffleMode::Down => Some(lane + by),
        WarpShuffleMode::Xor => Some(lane ^ by),
    };
    let source = source.filter(|&source| source < first + width);
    (lanes.shuffle(value, source.unwrap_or(lane)), source.is_some())
}
