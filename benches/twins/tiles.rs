//! A product in which each thread keeps a small tile in registers, on views and on raw pointers.

use ironwarp::prelude::*;

pub(crate) const SIDE: usize = 4;

#[inline(always)]
fn sums(
    inner: usize,
    a: impl Fn([usize; 2]) -> f32,
    b: impl Fn([usize; 2]) -> f32,
) -> [[f32; SIDE]; SIDE] {
    let mut sums = [[0.0; SIDE]; SIDE];
    for k in 0..inner {
        for (i, row) in sums.iter_mut().enumerate() {
            for (j, sum) in row.iter_mut().enumerate() {
                *sum += a([i, k]) * b([k, j]);
            }
        }
    }
    sums
}

#[kernel]
pub(crate) fn on_views(a: In2<f32>, b: In2<f32>, c: OutTiles<f32, SIDE, SIDE>) {
    let [_, inner] = a.shape();
    for ([row, col], mut tile) in c.each() {
        let (a, b) = (a.tile([row, 0], [SIDE, inner]), b.tile([0, col], [inner, SIDE]));
        tile.write(sums(inner, |at| a[at], |at| b[at]));
    }
}

/// The slices are there only to tell the compiler that nothing writes them.
///
/// # Safety
///
/// Each matrix must be `n` by `n`, and the grid must have exactly one thread for each tile.
#[kernel]
pub(crate) unsafe fn on_pointers(n: u32, a: &[f32], b: &[f32], c: *mut f32) {
    let (block, size, thread) = (thread::block_idx(), thread::block_dim(), thread::thread_idx());
    let [row, col] =
        [block.y * size.y + thread.y, block.x * size.x + thread.x].map(|it| it as usize * SIDE);
    let n = n as usize;
    // SAFETY: the caller's promise.
    unsafe {
        let (a, b, c) = (a.as_ptr().add(row * n), b.as_ptr().add(col), c.add(row * n + col));
        let sums = sums(n, |[i, k]| *a.add(i * n + k), |[k, j]| *b.add(k * n + j));
        (0..SIDE).for_each(|i| c.add(i * n).cast::<[f32; SIDE]>().write(sums[i]));
    }
}
