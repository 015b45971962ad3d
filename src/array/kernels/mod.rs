//! The kernels behind all expressions, and how each divides its work.
//!
//! That depends only on shapes and strides, so every device and every run groups a float's terms alike.

mod assign;
mod reduce;
mod reduction;
mod scan;
mod teams;

pub(super) use assign::{Overwrite, Update, assign, evaluate};
pub(super) use reduce::{Over, reduce};
pub(super) use reduction::Reduction;
pub(super) use scan::scan;

use crate::{hint, thread};
use std::mem::MaybeUninit;

/// In each block of these kernels.
const THREADS: usize = 256;

/// About as many threads as a large GPU runs at once, if each has 64 registers.
const FULL_GPU: usize = 1 << 17;

/// This thread's number in the launch.
#[inline(always)]
fn thread_number() -> usize {
    thread::block_idx().x as usize * THREADS + thread::thread_idx().x as usize
}

/// How many turns from `start`, each of which goes `2^step` further, come before `end`.
#[inline(always)]
fn turns_before(end: usize, start: usize, step: u32) -> usize {
    (end + ((1 << step) - 1)).saturating_sub(start) >> step
}

const MAX_BATCH: usize = 16;

/// How many turns a thread should have in flight, if each reads so many bytes.
const fn batch_for(bytes: usize, most: usize) -> usize {
    let fitting = match bytes {
        0..=4 => 16,
        5..=8 => 8,
        9..=32 => 4,
        33..=64 => 2,
        _ => 1,
    };
    if fitting < most { fitting } else { most }
}

/// Takes the first `turns` of a batch of `len`, which is a constant, with all of their loads before any is consumed.
#[inline(always)]
fn batch<L: Copy>(
    len: usize,
    turns: usize,
    load: impl Fn(usize) -> L,
    mut consume: impl FnMut(usize, L),
) {
    let (mut loaded, turns) = ([MaybeUninit::uninit(); MAX_BATCH], turns.min(len) as u32);
    for (turn, loaded) in loaded[..len].iter_mut().enumerate() {
        hint::unroll_fully();
        if (turn as u32) < turns {
            loaded.write(load(turn));
        }
    }
    for (turn, loaded) in loaded[..len].iter().enumerate() {
        hint::unroll_fully();
        if (turn as u32) < turns {
            // SAFETY: that turn has loaded it.
            consume(turn, unsafe { loaded.assume_init() });
        }
    }
}
