//! `wgmma`: products of whole tiles, which four warps compute together in the background.

use super::{
    Factor, Half, Left, Phased, Strip, Sum, Tile,
    factor::{step_of, steps_in},
    fragments::{pair_at, require_whole_warp, rows_of},
    quorum::{self, WARPS},
    tile::SWIZZLE_ROWS,
};
use crate::{
    Element,
    gpu::{self, on_gpu},
    hint,
    ptx::ptx,
    strided::check_bounds,
    warp,
};
use ironwarp_sim::{self as sim, Engine};

/// The rows of a product, and of each warp's strip.
const ROWS: usize = 64;
const WARP_ROWS: usize = 16;

/// Tells the instruction where a part of a tile is, and how that is swizzled. One that it must transpose spans panels.
#[inline(always)]
fn descriptor<T: Element, const R: usize, const C: usize>(
    tile: &Tile<T, R, C>,
    at: [usize; 2],
) -> u64 {
    let (high, panel) = const {
        let width = Tile::<T, R, C>::PANEL_BYTES;
        (
            (8 - width.ilog2()) << 30 | (SWIZZLE_ROWS * width / 16) as u32,
            ((R * width / 16) as u32) << 16,
        )
    };
    // Shared memory is smaller than the field, so the offset cannot carry out of it.
    let start = (tile.plain_address([0, 0]) % (1 << 18) / 16)
        .wrapping_add(Tile::<T, R, C>::plain_offset(at) as u32 / 16);
    u64::from(high).wrapping_shl(32) | u64::from(panel.wrapping_add(start))
}

/// Where a product's left factor is. Its tag folds, which a null address of shared memory would not.
#[derive(Clone, Copy)]
#[repr(u8)]
enum LeftFactor<'a, T, const M: usize, const K: usize> {
    Rows(&'a Tile<T, M, K>, usize),
    Registers(&'a Left<T, K>),
}

impl<'a, T: Factor, const M: usize, const K: usize> LeftFactor<'a, T, M, K> {
    #[inline(always)]
    #[track_caller]
    fn rows(tile: &'a Tile<T, M, K>, first_row: usize) -> Self {
        check_bounds(first_row.saturating_add(const { ROWS - 1 }), M);
        assert!(
            first_row.is_multiple_of(SWIZZLE_ROWS),
            "a product's first row must be a multiple of 8"
        );
        Self::Rows(tile, first_row)
    }

    /// For the simulator: this lane's two rows.
    #[track_caller]
    fn simulate(self) -> [Vec<T::Sum>; 2] {
        let mut rows = [Vec::new(), Vec::new()];
        match self {
            Self::Rows(tile, first_row) => {
                let first_row = first_row + WARP_ROWS * (warp::index() % WARPS) as usize;
                for (down, k) in (0..2).flat_map(|down| (0..K).map(move |k| (down, k))) {
                    rows[down].push(tile[[first_row + pair_at(down, 0)[0], k]].get().widen());
                }
                for panel in tile.rows(first_row, WARP_ROWS).filter(|_| warp::lane() == 0) {
                    sim::defer(Engine::Products, panel, || ());
                }
            }
            Self::Registers(left) => {
                for step in 0..steps_in::<T, K>() {
                    rows.iter_mut()
                        .zip(rows_of::<T>(left.step(step)))
                        .for_each(|(row, more)| row.extend(more));
                }
            }
        }
        rows
    }
}

/// 64 rows of `N` sums that a warpgroup adds products to. `N` is a multiple of 8 up to 256, and for integers of 16.
///
/// A warpgroup is four warps, the first of which is a multiple of four. All of its 128 threads must make
/// the same calls. If they do not, a GPU may hang; but if some have ended, the others panic at
/// their next addition. Each warp has a [`Strip`] of the sums: the rows from `16 * (warp::index() % 4)`.
///
/// The tiles of an addition must stay as they are until it has been [waited](Self::wait) for.
pub struct Product<const N: usize, S = f32> {
    sums: Strip<N, S>,
    /// For the simulator: how many additions this thread had started, with the latest to these sums.
    additions: usize,
}

/// It starts from each warp's sums.
impl<const N: usize, S: Sum> From<Strip<N, S>> for Product<N, S> {
    #[inline(always)]
    fn from(sums: Strip<N, S>) -> Self {
        const { assert!(N != 0 && N <= 256 && N.is_multiple_of(8), "`N` is a multiple of 8, up to 256") };
        Self { sums, additions: 0 }
    }
}

impl<const N: usize> Product<N> {
    /// All zeros. Panics if the block or the warp lacks some of the warpgroup's threads.
    #[inline(always)]
    #[track_caller]
    pub fn zero() -> Self {
        assert!(quorum::is_in_whole_group(), "a product needs a whole warpgroup of 128 threads");
        require_whole_warp();
        Strip::blank().into()
    }

    /// Starts to add the product of the 64 rows of `a` from `first_row`, and `b`.
    ///
    /// Panics unless `a` has those rows, and `first_row` is a multiple of 8.
    #[inline(always)]
    #[track_caller]
    pub fn add<T: Half, const M: usize, const K: usize>(
        &mut self,
        a: &Tile<T, M, K>,
        first_row: usize,
        b: &Tile<T, K, N>,
    ) {
        self.start::<_, _, _, _, _, false, false>(LeftFactor::rows(a, first_row), b);
    }

    /// The same for rows that the four warps hold.
    #[inline(always)]
    #[track_caller]
    pub fn add_left<T: Half, const K: usize>(&mut self, a: &Left<T, K>, b: &Tile<T, K, N>) {
        self.start::<_, ROWS, _, _, _, false, false>(LeftFactor::Registers(a), b);
    }
}

impl<const N: usize, S: Sum> Product<N, S> {
    /// [`add_transposed`](Self::add_transposed) to sums that need not first be set to zero.
    #[inline(always)]
    #[track_caller]
    pub fn of_transposed<T: Factor<Sum = S>, const M: usize, const K: usize>(
        a: &Tile<T, M, K>,
        first_row: usize,
        b: &Tile<T, N, K>,
    ) -> Self {
        let mut product = Self::from(Strip::blank());
        product.start::<_, _, _, _, _, true, true>(LeftFactor::rows(a, first_row), b);
        product
    }

    /// [`add`](Product::add) with the transpose of `b`, which any type of factor allows.
    #[inline(always)]
    #[track_caller]
    pub fn add_transposed<T: Factor<Sum = S>, const M: usize, const K: usize>(
        &mut self,
        a: &Tile<T, M, K>,
        first_row: usize,
        b: &Tile<T, N, K>,
    ) {
        self.start::<_, _, _, _, _, true, false>(LeftFactor::rows(a, first_row), b);
    }

    /// The same for rows that the four warps hold.
    #[inline(always)]
    #[track_caller]
    pub fn add_left_transposed<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        a: &Left<T, K>,
        b: &Tile<T, N, K>,
    ) {
        self.start::<_, ROWS, _, _, _, true, false>(LeftFactor::Registers(a), b);
    }

    /// `b` has `N` rows if it is to be transposed, and otherwise `N` columns of halves. If `IS_FIRST`, the sums are zeros.
    #[inline(always)]
    #[track_caller]
    fn start<
        T: Factor<Sum = S>,
        const M: usize,
        const K: usize,
        const R: usize,
        const C: usize,
        const IS_TRANSPOSED: bool,
        const IS_FIRST: bool,
    >(
        &mut self,
        a: LeftFactor<'_, T, M, K>,
        b: &Tile<T, R, C>,
    ) {
        const {
            assert!(
                is_float::<S>() || N <= 24 || N.is_multiple_of(16),
                "for integers, `N` is 8, 24 or a multiple of 16"
            )
        };
        let in_b = |k, col| if IS_TRANSPOSED { [col, k] } else { [k, col] };
        quorum::meet();
        if !on_gpu() {
            return self.simulate(a.simulate(), b, in_b);
        }
        macro_rules! step {
            ($role:ident, $keeps:literal, $left:expr, $is_in_registers:literal, $k:expr) => {
                ptx!(
                    "wgmma.mma_async.sync.aligned.m64n{n}k{k}.{sum}.{t}.{t} {sums}, {a}, {b}, {keeps}{rest};",
                    sums = $role self.sums, a = in $left, b = in descriptor(b, in_b($k, 0)),
                    n = const N, k = const step_of::<T>(), sum = str S::NAME, t = str T::NAME, keeps = const $keeps,
                    rest = str last_operands::<T>($is_in_registers, IS_TRANSPOSED),
                    options(sm_90a),
                )
            };
        }
        // SAFETY: both factors lie within their tiles. The registers pass through the fence, so that no
        // write to them comes after it, and the sums are read only after a wait.
        unsafe {
            match a {
                _ if IS_FIRST => ptx!("wgmma.fence.sync.aligned;", options(sm_90a)),
                LeftFactor::Rows(..) => {
                    ptx!("wgmma.fence.sync.aligned; // {}", inout self.sums, options(sm_90a))
                }
                LeftFactor::Registers(&left) => {
                    ptx!("wgmma.fence.sync.aligned; // {} {}", inout self.sums, in left, options(sm_90a))
                }
            }
            for step in 0..const { steps_in::<T, K>() } {
                hint::unroll_fully();
                let k = step.wrapping_mul(const { step_of::<T>() });
                match a {
                    LeftFactor::Rows(a, row) if IS_FIRST && step == 0 => {
                        step!(out, 0, descriptor(a, [row, k]), false, k)
                    }
                    LeftFactor::Rows(a, row) => step!(inout, 1, descriptor(a, [row, k]), false, k),
                    LeftFactor::Registers(left) => step!(inout, 1, left.step(step), true, k),
                }
            }
            ptx!("wgmma.commit_group.sync.aligned;", options(sm_90a));
        }
    }

    /// The sums are ready at once, but the checks take the tiles to be in use until a wait.
    #[track_caller]
    fn simulate<T: Factor<Sum = S>, const R: usize, const C: usize>(
        &mut self,
        rows: [Vec<S>; 2],
        b: &Tile<T, R, C>,
        in_b: impl Fn(usize, usize) -> [usize; 2],
    ) {
        let first = pair_at(0, 0)[1];
        for (part, sums) in self.sums.0[..N / 2].chunks_mut(4).enumerate() {
            for (across, k) in
                (0..2).flat_map(|across| (0..rows[0].len()).map(move |k| (across, k)))
            {
                let b = b[in_b(k, 8 * part + first + across)].get().widen();
                sums[across] = sums[across].plus(rows[0][k], b);
                sums[across + 2] = sums[across + 2].plus(rows[1][k], b);
            }
        }
        if warp::lane() == 0 {
            sim::defer(Engine::Products, b.elements(), || ());
        }
        self.additions = sim::commit(Engine::Products);
    }

    /// A barrier's `wait` for the whole warp, which leaves additions in flight.
    ///
    /// Any other wait at a barrier, like any check that may panic, is a way for one lane to end. If one
    /// comes while an addition is in flight, NVIDIA's assembler has each instruction wait for the last.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for(&mut self, barrier: &impl Phased, phase: usize) {
        if !on_gpu() {
            barrier.simulate_wait(phase);
        } else if !warp::all(barrier.outlast(phase as u32)) {
            quorum::drain();
            gpu::exit();
        }
    }

    /// Waits until this warp has finished all of its additions, to any product, but the latest `PENDING`.
    #[inline(always)]
    #[track_caller]
    pub fn wait<const PENDING: u32>(&mut self) {
        if on_gpu() {
            // The assembler would wait before the arithmetic that is meant to overlap, but it moves nothing past a profiler's event.
            // SAFETY: it only waits.
            unsafe {
                ptx!("pmevent 0; wgmma.wait_group.sync.aligned {}; // {}", const PENDING, inout self.sums, options(sm_90a));
            }
        } else {
            warp::sync();
            sim::complete(Engine::Products, PENDING);
            warp::sync();
        }
    }

    /// Waits for the sums, and gives this warp's rows of them.
    #[inline(always)]
    #[track_caller]
    pub fn finish(self) -> Strip<N, S> {
        self.finish_all_but::<0>()
    }

    /// The same, while the latest `PENDING` additions go on. Those must be to other products, or a GPU gives
    /// unspecified sums and the simulator panics.
    #[inline(always)]
    #[track_caller]
    pub fn finish_all_but<const PENDING: u32>(mut self) -> Strip<N, S> {
        self.wait::<PENDING>();
        let is_ready = on_gpu() || sim::completed(Engine::Products) >= self.additions;
        assert!(is_ready, "a product's sums are read while an addition to them is in flight");
        self.sums
    }
}

const fn is_float<S: Sum>() -> bool {
    S::NAME.as_bytes()[0] == b'f'
}

/// The signs of floats, and whether halves are to be read down their columns.
const fn last_operands<T: Factor>(is_in_registers: bool, is_transposed: bool) -> &'static str {
    match (size_of::<T>(), is_in_registers, is_transposed) {
        (2, false, false) => ", 1, 1, 0, 1",
        (2, false, true) => ", 1, 1, 0, 0",
        (2, true, false) => ", 1, 1, 1",
        (2, true, true) => ", 1, 1, 0",
        _ if is_float::<T::Sum>() => ", 1, 1",
        _ => "",
    }
}
