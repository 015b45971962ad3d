//! `wgmma`: products of whole tiles, which four warps compute together in the background.

use super::{
    Accumulator, Half, LoadBarrier, Tile, fence_proxy,
    quorum::{self, WARPS},
    tile::SWIZZLE_ROWS,
    warp::{pair_at, require_whole_warp},
};
use crate::{
    Slot,
    gpu::{self, on_gpu},
    hint,
    ptx::{Operand, ptx},
    strided::check_bounds,
    thread, warp,
};
use ironwarp_abi::PANEL_BYTES;

/// The rows of a product, and the columns of the left factor that one instruction takes.
const ROWS: usize = 64;
const STEP: usize = 16;

/// A thread's share of `N` columns: four sums in each 8. Only the first half is used, as a type cannot
/// say `N / 2`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Sums<const N: usize>([f32; N]);

impl<const N: usize> Operand for Sums<N> {
    type Each = f32;
    const VECTOR: Option<usize> = Some(N / 2);
}

/// Tells the instruction where a swizzled factor is. A factor that it must transpose spans panels.
#[inline(always)]
fn descriptor(address: u32, panel_bytes: usize) -> u64 {
    const SWIZZLED: u32 = 1 << 30;
    let high = const { SWIZZLED | (SWIZZLE_ROWS * PANEL_BYTES / 16) as u32 };
    let low = (panel_bytes as u32 / 16).wrapping_shl(16) | (address % (1 << 18) / 16);
    u64::from(high).wrapping_shl(32) | u64::from(low)
}

/// 64 rows of `N` sums that a warpgroup adds products to. `N` is a multiple of 8, up to 256.
///
/// A warpgroup is four warps, the first of which is a multiple of four. All of its 128 threads must make
/// the same calls. If they do not, a GPU may hang; but if some have ended, the others panic at
/// their next addition.
pub struct Product<const N: usize>(Sums<N>);

impl<const N: usize> Product<N> {
    /// All zeros. Panics if the block or the warp lacks some of the warpgroup's threads.
    #[inline(always)]
    #[track_caller]
    pub fn zero() -> Self {
        const { assert!(N != 0 && N <= 256 && N.is_multiple_of(8), "`N` is a multiple of 8, up to 256") };
        let last = thread::number_in_block() | const { WARPS * warp::SIZE - 1 };
        assert!(
            (last as usize) < thread::block_threads(),
            "a product needs a whole warpgroup of 128 threads"
        );
        require_whole_warp();
        // An array expression would be a loop, which keeps the sums in memory.
        Self(Sums(bytemuck::Zeroable::zeroed()))
    }

    /// Starts to add the product of `b` and the 64 rows of `a` from `first_row`. The tiles must stay as
    /// they are until it has been [waited](Self::wait) for.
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
        self.start::<_, _, _, _, _, false>(a, first_row, b);
    }

    /// The same with the transpose of `b`.
    #[inline(always)]
    #[track_caller]
    pub fn add_transposed<T: Half, const M: usize, const K: usize>(
        &mut self,
        a: &Tile<T, M, K>,
        first_row: usize,
        b: &Tile<T, N, K>,
    ) {
        self.start::<_, _, _, _, _, true>(a, first_row, b);
    }

    #[inline(always)]
    #[track_caller]
    fn start<
        T: Half,
        const M: usize,
        const K: usize,
        const R: usize,
        const C: usize,
        const FLIP: bool,
    >(
        &mut self,
        a: &Tile<T, M, K>,
        first_row: usize,
        b: &Tile<T, R, C>,
    ) {
        check_bounds(first_row.saturating_add(const { ROWS - 1 }), M);
        assert!(
            first_row.is_multiple_of(SWIZZLE_ROWS),
            "a product's first row must be a multiple of 8"
        );
        let in_b = |k, col| if FLIP { [col, k] } else { [k, col] };
        if !on_gpu() {
            let first_row = first_row + 16 * (warp::index() % WARPS) as usize;
            return self
                .simulate::<T, K>(|row, k| &a[[first_row + row, k]], |k, col| &b[in_b(k, col)]);
        }
        quorum::meet();
        fence_proxy();
        // SAFETY: both factors lie within their tiles. The sums pass through the fence, so that no
        // write to them comes after it, and are read only after a wait.
        unsafe {
            ptx!("wgmma.fence.sync.aligned; // {}", inout self.0, options(sm_90a));
            for step in 0..const { K / STEP } {
                hint::unroll_fully();
                let k = step.wrapping_mul(STEP);
                ptx!(
                    "wgmma.mma_async.sync.aligned.m64n{n}k16.f32.{t}.{t} {sums}, {a}, {b}, 1, 1, 1, 0, {rows};",
                    sums = inout self.0,
                    a = in descriptor(a.plain_address([first_row, k]), 0),
                    b = in descriptor(b.plain_address(in_b(k, 0)), const { R * PANEL_BYTES }),
                    n = const N,
                    t = str T::NAME,
                    rows = const !FLIP,
                    options(sm_90a),
                );
            }
            ptx!("wgmma.commit_group.sync.aligned;", options(sm_90a));
        }
    }

    #[track_caller]
    fn simulate<'a, T: Half, const K: usize>(
        &mut self,
        a: impl Fn(usize, usize) -> &'a Slot<T>,
        b: impl Fn(usize, usize) -> &'a Slot<T>,
    ) {
        require_whole_warp();
        let ([row, first], mut rows) = (pair_at(0, 0), [[0.0; K]; 2]);
        for (down, k) in (0..2).flat_map(|down| (0..K).map(move |k| (down, k))) {
            rows[down][k] = a(row + 8 * down, k).get().widen();
        }
        for (part, sums) in self.0.0[..N / 2].chunks_mut(4).enumerate() {
            for (across, k) in (0..2).flat_map(|across| (0..K).map(move |k| (across, k))) {
                let b = b(k, 8 * part + first + across).get().widen();
                sums[across] += rows[0][k] * b;
                sums[across + 2] += rows[1][k] * b;
            }
        }
    }

    /// [`LoadBarrier::wait`] for the whole warp, which leaves additions in flight.
    ///
    /// Any other wait at a barrier, like any check that may panic, is a way for one lane to end. If one
    /// comes while an addition is in flight, NVIDIA's assembler has each instruction wait for the last.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for(&mut self, loads: &LoadBarrier, phase: usize) {
        if !on_gpu() {
            loads.wait(phase);
        } else if !warp::all(loads.barrier.outlast(phase as u32)) {
            quorum::drain();
            gpu::exit();
        }
    }

    /// Waits until this warp has finished all of its additions, to any product, but the latest `PENDING`.
    #[inline(always)]
    #[track_caller]
    pub fn wait<const PENDING: u32>(&mut self) {
        if on_gpu() {
            // SAFETY: it only waits.
            unsafe {
                ptx!("wgmma.wait_group.sync.aligned {}; // {}", const PENDING, inout self.0, options(sm_90a));
            }
        } else {
            warp::sync();
        }
    }

    /// Waits for the sums, and gives this warp's rows of them.
    #[inline(always)]
    #[track_caller]
    pub fn finish(mut self) -> Strip<N> {
        self.wait::<0>();
        Strip(self.0)
    }
}

/// One warp's 16 rows of a finished [`Product`]: those from `16 * (warp::index() % 4)`.
#[derive(Clone, Copy)]
pub struct Strip<const N: usize>(Sums<N>);

impl<const N: usize> Strip<N> {
    /// The 8 columns from `8 * number`. Panics if there are none.
    ///
    /// The sums stay in registers only if `number` is a constant once loops are unrolled.
    #[inline(always)]
    #[track_caller]
    pub fn part(&self, number: usize) -> Accumulator {
        Accumulator(self.0.0.as_chunks().0[..const { N / 8 }][number])
    }
}
