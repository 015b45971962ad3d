//! A `bf16` matrix product on Hopper's tensor cores, with sums in `f32`.
//!
//! A block works through tiles of the result. One thread keeps a ring of stages full through the copy
//! engine, while two warpgroups multiply what has landed.

use half::bf16;
use ironwarp::{
    hint,
    prelude::*,
    tensor::{self, Barrier, LoadBarrier, Product, Tile, TilesIn, TilesOut},
};

/// A block's tile of the result, and the share of the inner axis in each stage.
const ROWS: usize = 128;
const COLS: usize = 256;
const DEPTH: usize = 64;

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
fn corners([rows, cols]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    let (down, across) = (rows.div_ceil(ROWS), cols.div_ceil(COLS));
    let (first, blocks) = (thread::block_idx().x as usize, thread::grid_dim().x as usize);
    (first..down * across).step_by(blocks).map(move |number| {
        let (top, within) = (number / (BAND * across) * BAND, number % (BAND * across));
        let height = BAND.min(down - top);
        [(top + within % height) * ROWS, within / height * COLS]
    })
}

#[kernel(max_threads = THREADS)]
pub(crate) fn multiply(
    a: TilesIn<bf16, ROWS>,
    b: TilesIn<bf16, DEPTH>,
    c: TilesOut<bf16, STORE_ROWS>,
) {
    let a_tiles = shared!(type [Tile<bf16, ROWS, DEPTH>; STAGES]);
    let b_tiles = shared!(type [Tile<bf16, DEPTH, COLS>; STAGES]);
    let c_tiles = shared!(type [[Tile<bf16, STORE_ROWS, STORE_COLS>; 2]; WARPS]);
    let full = shared!(type [LoadBarrier; STAGES]);
    let empty = shared!(type [Barrier<{ WARPS as u32 }>; STAGES]);
    let steps = a.shape()[1].div_ceil(DEPTH);
    let (warp, is_leader) = (warp::index() as usize, warp::lane() == 0);

    // Each side counts its turns round the ring.
    let mut turn = 0;
    if warp >= WARPS {
        for [row, col] in corners(c.shape()).filter(|_| is_leader) {
            for k in (0..steps).map(|step| step * DEPTH) {
                let (stage, lap) = (turn % STAGES, turn / STAGES);
                if lap > 0 {
                    empty[stage].wait(lap - 1);
                }
                full[stage]
                    .start([a.load([row, k], &a_tiles[stage]), b.load([k, col], &b_tiles[stage])]);
                turn += 1;
            }
        }
        return;
    }

    for [row, col] in corners(c.shape()) {
        let release = |turn: usize| {
            if is_leader {
                empty[turn % STAGES].arrive();
            }
        };
        let mut product = Product::<COLS>::zero();
        for step in 0..steps {
            let stage = turn % STAGES;
            product.wait_for(&full[stage], turn / STAGES);
            product.add(&a_tiles[stage], warp / 4 * 64, &b_tiles[stage]);
            product.wait::<1>();
            if step > 0 {
                release(turn - 1);
            }
            turn += 1;
        }
        let strip = product.finish();
        release(turn - 1);

        for piece in 0..COLS / STORE_COLS {
            hint::unroll_fully();
            let tile = &c_tiles[warp][piece % 2];
            tensor::wait_for_stores::<1>();
            warp::sync();
            for part in 0..STORE_COLS / 8 {
                hint::unroll_fully();
                strip.part(piece * STORE_COLS / 8 + part).store(
                    tile,
                    [0, part * 8],
                    bf16::from_f32,
                );
            }
            warp::sync();
            if is_leader {
                c.store([row + warp * STORE_ROWS, col + piece * STORE_COLS], tile);
            }
        }
    }
}

/// The length that a row of this many elements is padded to, as the copy engine needs.
pub(crate) fn pitch(cols: usize) -> usize {
    cols.next_multiple_of(8)
}

/// Queues `c = a × b`, for row-major matrices whose rows are padded to their [`pitch`].
pub(crate) fn gemm(
    [rows, inner, cols]: [usize; 3],
    a: &DeviceBuffer<bf16>,
    b: &DeviceBuffer<bf16>,
    c: &mut DeviceBuffer<bf16>,
) -> ironwarp::Result<()> {
    let tiles = rows.div_ceil(ROWS) * cols.div_ceil(COLS);
    let blocks = tiles.min(c.gpu().limits().multiprocessors as usize);
    launch!(multiply[blocks, THREADS](
        &a.shaped([rows, pitch(inner)])?.padded_tiles(inner)?,
        &b.shaped([inner, pitch(cols)])?.padded_tiles(cols)?,
        &mut c.shaped_mut([rows, pitch(cols)])?.padded_tiles(cols)?,
    ))
}
