//! Flash attention for sm_80 and later, on `mma`.
//!
//! A block has one tile of queries, and each warp 16 of those. The next keys and values are copied in while it multiplies.

use super::softmax::{Sight, Softmax};
use half::bf16;
use ironwarp::{
    Result,
    prelude::*,
    tensor::{Left, Strip, Tile, copy},
};

/// The queries and the keys in a tile.
const QUERIES: usize = 64;
const KEYS: usize = 64;

const THREADS: usize = QUERIES / 16 * 32;

/// Starts to copy the first of `rows` into a tile, with zeros for any that it lacks. The whole block calls it.
fn fetch<const ROWS: usize, const D: usize>(rows: &[[bf16; D]], tile: &Tile<bf16, ROWS, D>) {
    let chunks = (0..ROWS * D / 8 / THREADS).map(|turn| {
        let chunk = turn * THREADS + thread::thread_idx().x as usize % THREADS;
        let (row, col) = (chunk / (D / 8), chunk % (D / 8));
        (row, col, tile.chunk::<8>([row, 8 * col]))
    });
    if rows.len() >= ROWS {
        chunks.for_each(|(row, col, slots)| copy::start(&rows[row].as_chunks().0[col], slots));
    } else {
        chunks.for_each(|(row, col, slots)| match rows.get(row) {
            Some(row) => copy::start(&row.as_chunks().0[col], slots),
            None => slots.iter().for_each(|slot| slot.set(bf16::ZERO)),
        });
    }
    copy::commit();
}

/// Each row of an array has the tokens of one head, and `sharing` heads of queries go with each of keys.
#[kernel(max_threads = THREADS, fast_math = true)]
fn attend_tile<const D: usize>(
    [q, k, v]: [In2<[bf16; D]>; 3],
    sharing: usize,
    sight: Sight,
    out: In3<Slot<bf16>>,
) {
    let (queries, stages) =
        (shared!(type Tile<bf16, QUERIES, D>), shared!(type [[Tile<bf16, KEYS, D>; 2]; 2]));
    // The longest tiles start first.
    let (tiles, number) = (q.shape()[1].div_ceil(QUERIES), thread::block_idx().x as usize);
    let (head, first) = (number / tiles, (tiles - 1 - number % tiles) * QUERIES);
    let (k, v, rows) =
        (k.row(head / sharing), v.row(head / sharing), 16 * (warp::index() as usize % 4));
    let fetch_step = |step: usize| {
        fetch(&k[step * KEYS..], &stages[step % 2][0]);
        fetch(&v[step * KEYS..], &stages[step % 2][1]);
    };
    fetch(&q.row(head)[first..], queries);
    fetch_step(0);
    copy::wait::<2>();
    thread::sync_threads();

    let (queries, steps) =
        (Left::load(queries, rows), sight.of(first + QUERIES - 1).div_ceil(KEYS));
    let (mut softmax, mut sums) = (Softmax::<D>::new(sight, first + rows), Strip::<D>::zero());
    for step in 0..steps {
        copy::wait::<0>();
        thread::sync_threads();
        if step + 1 < steps {
            fetch_step(step + 1);
        }
        let ([keys, values], mut scores) = (&stages[step % 2], Strip::<KEYS>::zero());
        scores.add_product_transposed(&queries, keys);
        let (weights, factors) = softmax.weigh(step * KEYS, scores);
        sums = sums.scale_rows(factors);
        sums.add_product(&weights.to_left(), values);
    }
    softmax.finish(sums).for_each(|[row, col], mean| {
        out.get([head, first + rows + row, col]).inspect(|slot| slot.set(bf16::from_f32(mean)));
    });
}

/// Queues the attention of `[batches, heads, tokens, D]` arrays, whose shapes must suit each other.
pub(crate) fn attend<const D: usize>(
    inputs: [&NdArray<bf16, 4>; 3],
    sight: Sight,
    out: &mut NdArray<bf16, 4>,
) -> Result<()> {
    let [q, k, v] = inputs.map(|x| {
        x.buffer().cast::<[bf16; D]>()?.shaped([x.shape()[0] * x.shape()[1], x.shape()[2]])
    });
    let (q, k, v) = (q?, k?, v?);
    let ([heads, queries], sharing) = (q.shape(), q.shape()[0] / k.shape()[0]);
    let mut out = out.view_mut().reshape([heads, queries, D])?;
    launch!(attend_tile::<D>[heads * queries.div_ceil(QUERIES), THREADS]([&q, &k, &v], sharing, sight, &mut out))
}
