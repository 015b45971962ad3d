//! Flash attention on an H100 or H200.
//!
//! A block works through tiles of queries. One thread streams their keys and values in through the copy engine. Two
//! warpgroups each have 64 of the queries, and take turns at the tensor cores, so that one multiplies while the other exponentiates.

use super::softmax::{Sight, Softmax};
use half::bf16;
use ironwarp::{
    Result,
    array::{NdView, NdViewMut},
    prelude::*,
    tensor::{self, Barrier, LoadBarrier, Product, Strip, Tile, TilesIn, TilesOut, wait_for_all},
};

/// The queries and the keys in a tile.
const QUERIES: usize = 128;
const KEYS: usize = 128;

/// Those that multiply, each of which has 16 queries. One more warpgroup loads.
const WARPS: usize = 8;
const THREADS: usize = (WARPS + 4) * 32;

/// Tiles that pass from the thread that loads them to the warps that read them. Each side counts the tiles that it has had.
struct Ring<'a, const ROWS: usize, const D: usize, const STAGES: usize> {
    tiles: &'a [Tile<bf16, ROWS, D>; STAGES],
    full: &'a [LoadBarrier; STAGES],
    empty: &'a [Barrier<{ WARPS as u32 }>; STAGES],
}

macro_rules! ring {
    ($name:ident: $rows:expr, $stages:expr) => {
        let $name = Ring {
            tiles: shared!(type [Tile<bf16, $rows, D>; $stages]),
            full: shared!(type [LoadBarrier; $stages]),
            empty: shared!(type [Barrier<{ WARPS as u32 }>; $stages]),
        };
    };
}

impl<const ROWS: usize, const D: usize, const STAGES: usize> Ring<'_, ROWS, D, STAGES> {
    fn fill(&self, number: usize, from: TilesIn<bf16, ROWS, D, 4>, at: [usize; 4]) {
        if let Some(lap) = (number / STAGES).checked_sub(1) {
            self.empty[number % STAGES].wait(lap);
        }
        self.full[number % STAGES].start([from.load(at, self.tile(number))]);
    }

    fn landing(&self, number: usize) -> (&LoadBarrier, usize) {
        (&self.full[number % STAGES], number / STAGES)
    }

    fn tile(&self, number: usize) -> &Tile<bf16, ROWS, D> {
        &self.tiles[number % STAGES]
    }

    fn release(&self, number: usize) {
        if warp::lane() == 0 {
            self.empty[number % STAGES].arrive();
        }
    }
}

/// The batch, the head and the first query of each of this block's tiles. A late tile goes with an early one, as under a
/// causal mask it is the longer.
fn corners([batches, heads, queries, _]: [usize; 4]) -> impl Iterator<Item = [usize; 3]> {
    let [batches, heads, tiles] = [batches, heads, queries.div_ceil(QUERIES)].map(|it| it as u32);
    let (pairs, blocks) = (tiles.div_ceil(2), thread::grid_dim().x);
    let halves = (0..)
        .map(move |half: u32| (thread::block_idx().x + half / 2 * blocks, half.is_multiple_of(2)));
    halves.take_while(move |it| it.0 < batches * heads * pairs).filter_map(
        move |(number, is_late)| {
            let (head, early) = (number / pairs, number % pairs);
            let tile = if is_late { tiles - 1 - early } else { early };
            (is_late || 2 * early + 1 < tiles).then(|| {
                [(head / heads) as usize, (head % heads) as usize, tile as usize * QUERIES]
            })
        },
    )
}

#[kernel(max_threads = THREADS, min_blocks = 1, fast_math = true)]
fn attend_tiles<const D: usize>(
    q: TilesIn<bf16, QUERIES, D, 4>,
    k: TilesIn<bf16, KEYS, D, 4>,
    v: TilesIn<bf16, KEYS, D, 4>,
    sight: Sight,
    out: TilesOut<bf16, 16, D, 4>,
) {
    ring!(queries: QUERIES, 1);
    ring!(keys: KEYS, 2);
    ring!(values: KEYS, 2);
    let (results, turns) =
        (shared!(type [Tile<bf16, 16, D>; WARPS]), shared!(type [Barrier<4>; 2]));
    let steps_for = |first_query| sight.of(first_query + QUERIES - 1).div_ceil(KEYS);

    let load = || {
        let (sharing, mut loaded) = (q.shape()[1] as u32 / k.shape()[1] as u32, 0);
        for (number, [batch, head, first]) in
            corners(q.shape()).take_while(|_| thread::thread_idx().x == 0).enumerate()
        {
            queries.fill(number, q, [batch, head, first, 0]);
            for step in 0..steps_for(first) {
                let at = [batch, (head as u32 / sharing) as usize, step * KEYS, 0];
                keys.fill(loaded, k, at);
                values.fill(loaded, v, at);
                loaded += 1;
            }
        }
    };

    tensor::split_roles::<40, 232>(load, |group| {
        let (group, warp) = (group % 2, warp::index() as usize % 4);
        let (rows, result) = (64 * group, &results[4 * group + warp]);
        let pass_turn = || (warp::lane() == 0).then(|| turns[1 - group].arrive());
        if group == 1 {
            pass_turn();
        }
        let mut taken = 0;
        for (number, [batch, head, first]) in corners(q.shape()).enumerate() {
            let (query_tile, first_query) = (queries.tile(number), first + rows + 16 * warp);
            wait_for_all((queries.landing(number), keys.landing(taken), (&turns[group], taken)));
            let scores = Product::of_transposed(query_tile, rows, keys.tile(taken));
            pass_turn();
            let (scores, mut softmax) = (scores.finish(), Softmax::<D>::new(sight, first_query));
            keys.release(taken);
            let (weights, mut factors) = softmax.weigh(0, scores);
            let (mut weights, mut sums) = (weights.to_left(), Strip::<D>::zero());

            // The last step's values are multiplied while this step's scores become weights.
            for step in 1..steps_for(first) {
                wait_for_all((
                    keys.landing(taken + 1),
                    values.landing(taken),
                    (&turns[group], taken + 1),
                ));
                let scores = Product::of_transposed(query_tile, rows, keys.tile(taken + 1));
                let mut product = Product::from(sums.scale_rows(factors));
                product.add_left(&weights, values.tile(taken));
                pass_turn();
                let scores = scores.finish_all_but::<1>();
                keys.release(taken + 1);
                let next = softmax.weigh(step * KEYS, scores);
                sums = product.finish();
                values.release(taken);
                (weights, factors, taken) = (next.0.to_left(), next.1, taken + 1);
            }
            queries.release(number);
            wait_for_all(values.landing(taken));
            let mut product = Product::from(sums.scale_rows(factors));
            product.add_left(&weights, values.tile(taken));
            let means = softmax.finish(product.finish());
            values.release(taken);
            taken += 1;

            tensor::wait_for_stores::<0>();
            warp::sync();
            means.store(result, 0, bf16::from_f32);
            warp::sync();
            if warp::lane() == 0 {
                out.store([batch, head, first_query, 0], result);
            }
        }
    });
}

/// Queues the attention of `[batches, heads, tokens, D]` arrays, whose shapes must suit each other.
pub(crate) fn attend<const D: usize>(
    [q, k, v]: [NdView<'_, bf16, 4>; 3],
    sight: Sight,
    out: NdViewMut<'_, bf16, 4>,
) -> Result<()> {
    let [batches, heads, queries, _] = q.shape();
    let blocks = (batches * heads * queries.div_ceil(2 * QUERIES))
        .min(q.gpu().limits().multiprocessors as usize);
    launch!(attend_tiles::<D>[blocks, THREADS](&q.tiles()?, &k.tiles()?, &v.tiles()?, sight, &mut out.tiles()?))
}
