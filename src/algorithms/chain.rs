//! Lets each tile learn what all before it add up to, within one launch: Merrill and Garland's look-back.
//!
//! A tile posts its own total, then adds up the posts before it until it meets one that covers all before
//! that too. Each word of a post says which kind it is, so no fence is needed.

use crate::prelude::*;
use std::num::Wrapping;

/// Tries between looks at the fault record, which is slow to read.
const TRIES: u32 = 256;

/// Gives this block the next tile. The order in which blocks start is not promised, so one that took the tile
/// of its own number might wait for another that has no room to run.
#[inline(always)]
pub(super) fn take_tile(taken: &AtomicU64) -> usize {
    let [tile] = shared!([u32; 1]);
    if thread::thread_idx().x == 0 {
        tile.set(taken.fetch_add(1, Ordering::Relaxed) as u32);
    }
    thread::sync_threads();
    tile.get() as usize
}

/// Calls `poll` until it has an answer, or a thread of the launch has failed.
#[inline(always)]
pub(super) fn wait_for<R>(mut poll: impl FnMut() -> Option<R>) -> R {
    let mut tries = Wrapping(0_u32);
    loop {
        if let Some(answer) = poll() {
            return answer;
        }
        tries += 1;
        if tries.0.is_multiple_of(TRIES) {
            thread::exit_if_failed();
        }
    }
}

/// What a post covers. 0 is for one that has not been made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Covers {
    OwnTile = 1,
    AllSoFar = 2,
}
