//! Each block reduces a tile, and the tiles' results are reduced in turn.

use super::{
    LANES, THREADS, WARPS,
    rows::{Extent, RUN, Rows, Runs, each_row},
    unchecked::{Shuffled, Unchecked},
};
use crate::{Result, View, hint, prelude::*};
use ironwarp_device::collective::Bits;

/// The most with which three blocks fit on a multiprocessor. The rows take 64.
const REGISTERS: usize = 80;

/// Gives lane 0 what the warp's elements add up to. It must have some.
#[inline(always)]
fn reduce_rows<T: Shuffled>(runs: &Runs<T>, extent: Extent, combine: &impl Fn(T, T) -> T) -> T {
    let (mut total, lane) = (runs[0][0], warp::lane() as usize);
    each_row::<T>(|row| {
        let mut in_row = runs[row][0];
        for (i, &next) in runs[row].iter().enumerate().skip(1) {
            hint::unroll_fully();
            if extent.has(row, i) {
                in_row = combine(in_row, next);
            }
        }
        // A tree with lane 0 at its root.
        for step in 0..const { LANES.ilog2() } {
            hint::unroll_fully();
            let distance = 1 << step;
            let above = warp::shuffle_down(Bits::new(in_row), distance as u32).get();
            T::after_shuffle();
            if lane.is_multiple_of(2 * distance) && extent.has(row, distance * RUN) {
                in_row = combine(in_row, above);
            }
        }
        if lane == 0 && extent.has(row, 0) {
            total = if row == 0 { in_row } else { combine(total, in_row) };
        }
    });
    total
}

/// A launch of one tile is the last, and the only one to use `start`.
#[kernel(fma = false, max_threads = THREADS, max_registers = REGISTERS, warnings = false)]
fn reduce_tiles<T: Shuffled, F: Fn(T, T) -> T>(start: T, combine: F, x: &[T], totals: &[Slot<T>]) {
    // From the end, as what was written last is likeliest to be in the cache.
    let tile = (thread::grid_dim().x - 1 - thread::block_idx().x) as usize;
    let (rows, lane) = (Rows::of_tile(tile), warp::lane() as usize);
    // Each warp chooses for itself, as the code for a part is slow to fetch when it runs just once. Voting
    // tells the assembler that the lanes stay together.
    let total = if warp::all(rows.are_whole(x.len())) {
        reduce_rows(&rows.load(x, start), Extent::WHOLE, &combine)
    } else if warp::any(rows.extent(x.len()).has(0, 0)) {
        reduce_rows(&rows.load(x, start), rows.extent(x.len()), &combine)
    } else {
        start
    };
    let in_warps = shared!([T; WARPS]);
    if lane == 0 {
        in_warps[warp::index() as usize % WARPS].set(total);
    }
    // A thread that has panicked leaves values that could make `combine` panic in its stead.
    if thread::sync_threads_count(true) == THREADS as u32 && thread::thread_idx().x == 0 {
        let busy = Rows::<T>::busy_warps(tile, x.len()) as u32;
        let mut total = if totals.len() == 1 { combine(start, total) } else { total };
        for (warp, next) in in_warps.iter().enumerate().skip(1) {
            hint::unroll_fully();
            let next = next.get();
            total = if (warp as u32) < busy { combine(total, next) } else { total };
        }
        totals[tile].set(total);
    }
}

pub(super) fn reduce<T: Plain>(
    x: View<'_, T>,
    start: T,
    combine: impl Fn(T, T) -> T + Plain,
) -> Result<T> {
    let tiles = x.len().div_ceil(Rows::<Unchecked<T>>::TILE);
    // SAFETY: the kernel combines only what threads that have not failed give it, and each block writes its total.
    let totals = unsafe {
        let (start, combine, x) =
            (Unchecked::new(start), Unchecked::binary(combine), Unchecked::view(x));
        Unchecked::written_by(
            tiles,
            |mut totals| launch!(reduce_tiles[tiles, THREADS](start, combine, &x, &mut totals)),
        )?
    };
    if tiles > 1 {
        reduce(totals.slice(..), start, combine)
    } else {
        Ok(totals.get(0)?.unwrap_or(start))
    }
}
