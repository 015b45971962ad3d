//! Each block reduces a tile, and the tiles' results are reduced in turn.

use super::{
    LANES, Plain, THREADS, WARPS,
    rows::{Rows, each_row},
};
use crate::{Result, View, prelude::*, warp::Lanes};
use ironwarp_device::collective::scan_lanes;

#[kernel(max_threads = THREADS, warnings = false)]
fn reduce_tiles<T, F: Fn(T, T) -> T>(identity: T, combine: F, x: &[T], totals: &[Slot<T>]) {
    // From the end, as what was written last is likeliest to be in the cache.
    let tile = (thread::grid_dim().x - 1 - thread::block_idx().x) as usize;
    let in_warps = shared!([T; WARPS]);
    let (runs, mut total) = (Rows::of_tile(tile).load(x, identity), identity);
    let is_last = warp::lane() as usize == LANES - 1;
    each_row::<T>(|row| {
        let [a, b, c, d] = runs[row];
        let in_row = scan_lanes(Lanes::ALL, combine(combine(a, b), combine(c, d)), &combine);
        if is_last {
            total = combine(total, in_row);
        }
    });
    if is_last {
        in_warps[warp::index() as usize % WARPS].set(total);
    }
    thread::sync_threads();
    if thread::thread_idx().x == 0 {
        totals[tile].set(in_warps.iter().fold(identity, |total, it| combine(total, it.get())));
    }
}

pub(super) fn reduce<T: Element>(
    x: View<'_, T>,
    identity: T,
    combine: impl Fn(T, T) -> T + Plain,
) -> Result<T> {
    let tiles = x.len().div_ceil(Rows::<T>::TILE);
    let mut totals = DeviceBuffer::unspecified(tiles)?;
    launch!(reduce_tiles[tiles, THREADS](identity, combine, &x, &mut totals))?;
    if tiles > 1 {
        reduce(totals.slice(..), identity, combine)
    } else {
        Ok(totals.get(0)?.unwrap_or(identity))
    }
}
