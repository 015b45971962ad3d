//! Batches of matrix products on Hopper's tensor cores, in 16-bit or 8-bit floats, with a bias and an activation.
//!
//! A block works through tiles of the result. One thread keeps a ring of stages full through the copy
//! engine, while two warpgroups multiply what has landed.

use half::bf16;
use ironwarp::{
    Result,
    prelude::*,
    tensor::{self, Barrier, Factor, LoadBarrier, Product, Tile, TilesIn, TilesOut},
};

/// A block's tile of the result.
const ROWS: usize = 128;
const COLS: usize = 256;

const STAGES: usize = 4;

/// The warps that multiply. One more loads.
const WARPS: usize = 8;
const THREADS: usize = (WARPS + 1) * 32;

/// What a warp stores at a time.
const STORE_ROWS: usize = ROWS / WARPS;
const STORE_COLS: usize = 64;

/// Tiles go down a band of this many before they move across, so that the blocks which run together
/// share their factors in the cache.
const BAND: usize = 16;

/// The corners of this block's tiles.
fn corners([count, rows, cols]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    let [count, down, across, band] =
        [count, rows.div_ceil(ROWS), cols.div_ceil(COLS), BAND].map(|it| it as u32);
    (thread::block_idx().x..count * down * across).step_by(thread::grid_dim().x as usize).map(
        move |number| {
            let (matrix, number) = (number / (down * across), number % (down * across));
            let (top, within) = (number / (band * across) * band, number % (band * across));
            let height = band.min(down - top);
            [
                matrix as usize,
                (top + within % height) as usize * ROWS,
                (within / height) as usize * COLS,
            ]
        },
    )
}

/// Each stage has `DEPTH` of the inner axis.
#[kernel(max_threads = THREADS)]
pub(crate) fn multiply<T: Factor<Sum = f32>, const DEPTH: usize, F: Fn(f32) -> f32>(
    a: TilesIn<T, ROWS, DEPTH, 3>,
    b: TilesIn<T, COLS, DEPTH, 3>,
    bias: Option<&[f32]>,
    activate: F,
    c: TilesOut<bf16, STORE_ROWS, STORE_COLS, 3>,
) {
    let a_tiles = shared!(type [Tile<T, ROWS, DEPTH>; STAGES]);
    let b_tiles = shared!(type [Tile<T, COLS, DEPTH>; STAGES]);
    let c_tiles = shared!(type [[Tile<bf16, STORE_ROWS, STORE_COLS>; 2]; WARPS]);
    let full = shared!(type [LoadBarrier; STAGES]);
    let empty = shared!(type [Barrier<{ WARPS as u32 }>; STAGES]);
    let steps = a.shape()[2].div_ceil(DEPTH);
    let (warp, is_leader) = (warp::index() as usize, warp::lane() == 0);

    // Each side counts its turns round the ring.
    let mut turn = 0;
    if warp >= WARPS {
        for [matrix, row, col] in corners(c.shape()).filter(|_| is_leader) {
            for k in (0..steps).map(|step| step * DEPTH) {
                let (stage, lap) = (turn % STAGES, turn / STAGES);
                if lap > 0 {
                    empty[stage].wait(lap - 1);
                }
                full[stage].start([
                    a.load([matrix, row, k], &a_tiles[stage]),
                    b.load([matrix, col, k], &b_tiles[stage]),
                ]);
                turn += 1;
            }
        }
        return;
    }

    for [matrix, row, col] in corners(c.shape()) {
        let release = |turn: usize| {
            if is_leader {
                empty[turn % STAGES].arrive();
            }
        };
        let mut product = Product::<COLS>::zero();
        for step in 0..steps {
            let stage = turn % STAGES;
            product.wait_for(&full[stage], turn / STAGES);
            product.add_transposed(&a_tiles[stage], warp / 4 * 64, &b_tiles[stage]);
            product.wait::<1>();
            if step > 0 {
                release(turn - 1);
            }
            turn += 1;
        }
        let strip = product.finish();
        release(turn - 1);

        strip.for_each_piece::<STORE_COLS>(|first, mut piece| {
            if let Some(bias) = bias {
                piece = piece
                    .map(|[_, within], sum| sum + bias.get(col + first + within).unwrap_or(&0.0));
            }
            let tile = &c_tiles[warp][first / STORE_COLS % 2];
            tensor::wait_for_stores::<1>();
            warp::sync();
            piece.store(tile, 0, |sum| bf16::from_f32(activate(sum)));
            warp::sync();
            if is_leader {
                c.store([matrix, row + warp * STORE_ROWS, col + first], tile);
            }
        });
    }
}

/// The length that a row of this many `T`s is padded to, as the copy engine needs.
pub(crate) fn pitch<T>(len: usize) -> usize {
    len.next_multiple_of(16 / size_of::<T>())
}

/// Queues `c = activate(a × bᵀ + bias)` for each of `count` pairs of matrices, as a linear layer does. `a` has `rows` rows and
/// `b` has `cols`, and all rows are padded to their [`pitch`]. `DEPTH` elements should make 128 bytes.
pub(crate) fn gemm<T: Factor<Sum = f32>, const DEPTH: usize>(
    [count, rows, inner, cols]: [usize; 4],
    [a, b]: [&DeviceBuffer<T>; 2],
    bias: Option<&DeviceBuffer<f32>>,
    activate: impl Fn(f32) -> f32 + Plain,
    c: &mut DeviceBuffer<bf16>,
) -> Result<()> {
    let tiles = count * rows.div_ceil(ROWS) * cols.div_ceil(COLS);
    let (blocks, bias) = (
        tiles.min(c.gpu().limits().multiprocessors as usize),
        bias.map(|it| it.shaped([cols]).map(|_| it)).transpose()?,
    );
    launch!(multiply::<T, DEPTH, _>[blocks, THREADS](
        &a.shaped([count, rows, pitch::<T>(inner)])?.padded_tiles(inner)?,
        &b.shaped([count, cols, pitch::<T>(inner)])?.padded_tiles(inner)?,
        bias.map(|it| it as _),
        activate,
        &mut c.shaped_mut([count, rows, pitch::<bf16>(cols)])?.padded_tiles(cols)?,
    ))
}
