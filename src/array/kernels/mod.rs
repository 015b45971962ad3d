//! The kernels behind all expressions, and how each divides its work.
//!
//! That depends only on shapes and strides, so every device and every run groups a float's terms alike.

mod assign;
mod reduce;
mod scan;

pub(super) use assign::{Overwrite, Update, assign, evaluate};
pub(super) use reduce::{Over, Reduction, reduce};
pub(super) use scan::scan;

use crate::hint;

/// In each block of these kernels.
const THREADS: usize = 256;

/// About as many threads as a large GPU runs at once.
const FULL_GPU: usize = 1 << 18;

/// Takes up to `TURNS` turns, with all of their loads before the first is consumed. A turn that loads nothing is left out.
#[inline(always)]
fn batch<const TURNS: usize, L: Copy>(
    load: impl Fn(usize) -> Option<L>,
    mut consume: impl FnMut(usize, L),
) {
    let mut loaded = [None; TURNS];
    for (turn, loaded) in loaded.iter_mut().enumerate() {
        hint::unroll_fully();
        *loaded = load(turn);
    }
    for (turn, &loaded) in loaded.iter().enumerate() {
        hint::unroll_fully();
        if let Some(loaded) = loaded {
            consume(turn, loaded);
        }
    }
}
