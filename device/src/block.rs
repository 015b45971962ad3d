//! Operations among all the threads of a block, which may be of any size.
//!
//! Every thread must make the same call, which is a barrier. `combine` must be associative, and is given
//! values in the order of their threads. Each function panics outside a kernel.

use crate::{
    Element,
    collective::{Bits, scan_lanes, scan_warps},
    warp::{self, Lanes},
};

/// Combines the threads' values, and gives every thread the result.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Element>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let in_warp = scan_lanes(Lanes::ALL, value, &combine);
    scan_warps(in_warp, &combine, |sums| sums.last().map_or(in_warp, |it| it.get()))
}

/// Combines the values of this thread and of all before it.
#[inline(always)]
#[track_caller]
pub fn inclusive_scan<T: Element>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let in_warp = scan_lanes(Lanes::ALL, value, &combine);
    earlier_warps(in_warp, &combine).map_or(in_warp, |earlier| combine(earlier, in_warp))
}

/// Combines the values of the threads before this one. The first gets `identity`.
#[inline(always)]
#[track_caller]
pub fn exclusive_scan<T: Element>(value: T, identity: T, combine: impl Fn(T, T) -> T) -> T {
    let in_warp = scan_lanes(Lanes::ALL, value, &combine);
    let below = warp::shuffle_up(Bits::new(in_warp), 1).get();
    match (earlier_warps(in_warp, &combine), warp::lane() != 0) {
        (Some(earlier), true) => combine(earlier, below),
        (Some(earlier), false) => earlier,
        (None, true) => below,
        (None, false) => identity,
    }
}

#[inline(always)]
#[track_caller]
fn earlier_warps<T: Element>(in_warp: T, combine: &impl Fn(T, T) -> T) -> Option<T> {
    scan_warps(in_warp, combine, |sums| {
        Some(sums.get((warp::index() as usize).checked_sub(1)?)?.get())
    })
}
