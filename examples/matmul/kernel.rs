//! A matrix product that works through shared memory, a tile at a time.

use ironwarp::prelude::*;

/// The side of a tile, and of a block.
pub(crate) const TILE: usize = 32;

/// `c = a × b`. Launch it with square blocks of side [`TILE`], in a grid that covers `c`.
#[kernel]
pub(crate) fn matmul(a: In2<f32>, b: In2<f32>, c: Out2<f32>) {
    let a_tile = shared!([[f32; TILE]; TILE]);
    let b_tile = shared!([[f32; TILE]; TILE]);
    let ([rows, inner], [b_rows, cols]) = (a.shape(), b.shape());
    assert!(inner == b_rows, "the matrices do not fit together");
    let (x, y) = (thread::thread_idx().x as usize, thread::thread_idx().y as usize);
    let row = thread::block_idx().y as usize * TILE + y;
    let col = thread::block_idx().x as usize * TILE + x;
    let (a_slot, b_slot) = (&a_tile[y][x], &b_tile[y][x]);
    let a_row = if row < rows { a.row(row) } else { &[] };

    let mut sum = 0.0;
    let mut start = 0;
    while start < inner {
        let from_a = a_row.get(start + x).copied().unwrap_or(0.0);
        let from_b = if start + y < inner && col < cols { b[[start + y, col]] } else { 0.0 };
        a_slot.set(from_a);
        b_slot.set(from_b);
        thread::sync_threads();
        for k in 0..TILE {
            sum += a_tile[y][k].get() * b_tile[k][x].get();
        }
        thread::sync_threads();
        start += TILE;
    }
    if let Some((_, c)) = c.each().next() {
        *c = sum;
    }
}
