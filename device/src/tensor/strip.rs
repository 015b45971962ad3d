//! A warp's sums, and the maths that goes on them between products.

use super::{
    Accumulator, Factor, Half, Left, PerRow, Sum, Tile,
    factor::{step_of, steps_in},
    fragments::{
        Order, fresh_pair, load_parts, multiply, pair_at, require_whole_warp, shifted, store_sums,
    },
    unrolled,
};
use crate::{
    Element, arch,
    collective::Bits,
    hint,
    ptx::{Operand, ptx},
    warp,
};
use bytemuck::Zeroable;

/// 16 rows of `N` sums that a warp holds between its lanes. `N` is a multiple of 8.
///
/// A warp adds products to it with `mma`, and it is each warp's share of a [`Product`](super::Product). All 32 lanes must make
/// the same calls, as for a shuffle. Its positions are `[row, col]`, counted from its own corner.
#[derive(Clone, Copy)]
#[repr(transparent)]
// A lane has four in each 8 columns. Only the first half is used, as a type cannot say `N / 2`.
pub struct Strip<const N: usize, S = f32>(pub(super) [S; N]);

impl<const N: usize, S: Sum> Operand for Strip<N, S> {
    type Each = S;
    const VECTOR: Option<usize> = Some(N / 2);
}

impl<const N: usize, S: Sum> Strip<N, S> {
    const IN_LANE: usize = {
        assert!(N != 0 && N.is_multiple_of(8), "a strip's columns are a multiple of 8");
        N / 2
    };

    /// An array expression would be a loop, which keeps the sums in memory.
    #[inline(always)]
    pub(super) fn blank() -> Self {
        Self(Zeroable::zeroed())
    }

    /// From each of this lane's sums, by its number.
    #[inline(always)]
    fn build(mut sum: impl FnMut(usize) -> S) -> Self {
        let mut strip = Self::blank();
        unrolled(
            Self::IN_LANE,
            #[inline(always)]
            |i| strip.0[i] = sum(i),
        );
        strip
    }

    /// Where this lane's sum with that number is, given where its first is.
    #[inline(always)]
    fn position(first: [usize; 2], i: usize) -> [usize; 2] {
        shifted(first, [(i / 2 % 2).wrapping_mul(8), (i / 4).wrapping_mul(8) | (i % 2)])
    }

    /// All zeros. Panics unless the whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub fn zero() -> Self {
        require_whole_warp();
        Self::blank()
    }

    /// Calls `sum` with each position that this lane holds. Panics unless the whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub fn from_fn(mut sum: impl FnMut([usize; 2]) -> S) -> Self {
        Self::zero().map(
            #[inline(always)]
            |at, _| sum(at),
        )
    }

    /// `f` of each position and its sum.
    #[inline(always)]
    pub fn map<U: Sum>(self, mut f: impl FnMut([usize; 2], S) -> U) -> Strip<N, U> {
        let first = fresh_pair();
        Strip::build(
            #[inline(always)]
            |i| f(Self::position(first, i), self.0[i]),
        )
    }

    /// `f` of each sum and the one at its position in `other`.
    #[inline(always)]
    pub fn zip_map<U: Sum, V: Sum>(
        self,
        other: Strip<N, U>,
        mut f: impl FnMut(S, U) -> V,
    ) -> Strip<N, V> {
        Strip::build(
            #[inline(always)]
            |i| f(self.0[i], other.0[i]),
        )
    }

    /// `f` of each sum and the value for its row.
    #[inline(always)]
    pub fn map_rows<R: Copy, U: Sum>(
        self,
        rows: PerRow<R>,
        mut f: impl FnMut(S, R) -> U,
    ) -> Strip<N, U> {
        Strip::build(
            #[inline(always)]
            |i| f(self.0[i], rows.0[i / 2 % 2]),
        )
    }

    /// Calls `visit` with each position that this lane holds, and its sum.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut([usize; 2], S)) {
        let first = pair_at(0, 0);
        unrolled(
            Self::IN_LANE,
            #[inline(always)]
            |i| visit(Self::position(first, i), self.0[i]),
        );
    }

    /// Calls `visit` with each `COLS` columns in turn, and the number of the first of them.
    #[inline(always)]
    pub fn for_each_piece<const COLS: usize>(self, mut visit: impl FnMut(usize, Strip<COLS, S>)) {
        const { assert!(N.is_multiple_of(COLS), "a strip's pieces must divide it") };
        unrolled(
            const { N / COLS },
            #[inline(always)]
            |piece| {
                let first = piece.wrapping_mul(COLS);
                visit(
                    first,
                    Strip::build(
                        #[inline(always)]
                        |i| self.0[(first / 2).wrapping_add(i)],
                    ),
                );
            },
        );
    }

    /// Combines the sums in each row. `combine` must be associative and commutative.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_rows(self, combine: impl Fn(S, S) -> S) -> PerRow<S> {
        // Four chains, so that each instruction need not wait for the last.
        let mut chains = self.0.as_chunks::<4>().0[0];
        unrolled(
            const { N / 2 - 4 },
            #[inline(always)]
            |i| chains[i % 4] = combine(chains[i % 4], self.0[i.wrapping_add(4)]),
        );
        let mut totals = [combine(chains[0], chains[1]), combine(chains[2], chains[3])];
        for distance in [1, 2] {
            hint::unroll_fully();
            let others = warp::shuffle_xor(totals, distance);
            totals = [combine(totals[0], others[0]), combine(totals[1], others[1])];
        }
        PerRow(totals)
    }

    /// Adds `left` times the transpose of `right`, with `mma`.
    #[inline(always)]
    #[track_caller]
    pub fn add_product_transposed<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        left: &Left<T, K>,
        right: &Tile<T, N, K>,
    ) {
        // SAFETY: it is the whole tile.
        unsafe { self.add_parts::<_, _, _, _, false>(left, right) }
    }

    /// # Safety
    ///
    /// `right` must have `K` rows of `N` halves if `FLIP`, and otherwise `N` rows of `K` elements.
    #[inline(always)]
    #[track_caller]
    unsafe fn add_parts<
        T: Factor<Sum = S>,
        const K: usize,
        const ROWS: usize,
        const COLS: usize,
        const FLIP: bool,
    >(
        &mut self,
        left: &Left<T, K>,
        right: &Tile<T, ROWS, COLS>,
    ) {
        const { assert!(N.is_multiple_of(16), "a warp's product has a multiple of 16 columns") };
        for step in 0..const { steps_in::<T, K>() } {
            hint::unroll_fully();
            for pair in 0..const { N / 16 } {
                hint::unroll_fully();
                let (k, col) = (step.wrapping_mul(const { step_of::<T>() }), pair.wrapping_mul(16));
                let (at, order) = if FLIP {
                    ([k, col], Order::DownFirst)
                } else {
                    ([col, k], Order::AcrossFirst)
                };
                // SAFETY: the caller's promise.
                let [a, b, c, d] = unsafe { load_parts::<4, FLIP, _, _, _>(right, at, order) };
                let parts = self.0.as_chunks_mut().0;
                multiply::<T>(&mut parts[col / 8], left.step(step), [a, b]);
                multiply::<T>(&mut parts[(col / 8) | 1], left.step(step), [c, d]);
            }
        }
    }

    /// Writes the sums, converted, to the 16 rows of `tile` from `first_row`. Panics unless it has them.
    #[inline(always)]
    #[track_caller]
    pub fn store<T: Element, const ROWS: usize>(
        self,
        tile: &Tile<T, ROWS, N>,
        first_row: usize,
        convert: impl Fn(S) -> T,
    ) {
        Tile::<T, ROWS, N>::check_part([first_row, 0], [16, N], 1);
        let parts = self.0.as_chunks::<4>().0;
        if const { size_of::<T>() == 2 } && arch::at_least(9, 0) {
            return unrolled(
                const { N / 16 },
                #[inline(always)]
                |pair| {
                    let address = Order::DownFirst
                        .row_address::<4, _, _, _>(tile, [first_row, pair.wrapping_mul(16)]);
                    let words = self.pack(
                        pair,
                        #[inline(always)]
                        |sum| bytemuck::cast(Bits::new(convert(sum))),
                    );
                    // SAFETY: the rows have been checked, and are a multiple of 16 such elements long.
                    unsafe {
                        ptx!("stmatrix.sync.aligned.m8n8.x4.shared.b16 [{}], {};", in address, in words)
                    };
                },
            );
        }
        for (part, &sums) in parts[..const { N / 8 }].iter().enumerate() {
            hint::unroll_fully();
            // SAFETY: the rows have been checked.
            unsafe { store_sums(sums, tile, [first_row, part.wrapping_mul(8)], &convert) };
        }
    }

    /// The four parts of the 16 columns with this number, in elements of 16 bits.
    #[inline(always)]
    fn pack(&self, number: usize, convert: impl Fn(S) -> u16) -> [u32; 4] {
        let [a, b, c, d, e, f, g, h] = self.0.as_chunks().0[number];
        let word = |low, high| u32::from(convert(low)) | u32::from(convert(high)) << 16;
        [word(a, b), word(c, d), word(e, f), word(g, h)]
    }
}

impl<const N: usize> Strip<N> {
    /// The greatest in each row, leaving out NaNs.
    #[inline(always)]
    #[track_caller]
    pub fn row_maxima(self) -> PerRow<f32> {
        self.reduce_rows(f32::max)
    }

    /// The total of each row.
    #[inline(always)]
    #[track_caller]
    pub fn row_sums(self) -> PerRow<f32> {
        self.reduce_rows(|a, b| a + b)
    }

    /// Each row times its factor.
    #[inline(always)]
    pub fn scale_rows(self, factors: PerRow<f32>) -> Self {
        self.map_rows(factors, |sum, factor| sum * factor)
    }

    /// The sums, rounded, as the left factor of another product. `N` must be a multiple of 16.
    #[inline(always)]
    pub fn to_left<T: Half>(self) -> Left<T, N> {
        Left::from_steps(
            #[inline(always)]
            |step| {
                self.pack(
                    step,
                    #[inline(always)]
                    |sum| bytemuck::cast(T::narrow(sum)),
                )
            },
        )
    }

    /// Adds `left` times `right`, with `mma`.
    #[inline(always)]
    #[track_caller]
    pub fn add_product<T: Half, const K: usize>(
        &mut self,
        left: &Left<T, K>,
        right: &Tile<T, K, N>,
    ) {
        // SAFETY: it is the whole tile, and is of halves.
        unsafe { self.add_parts::<_, _, _, _, true>(left, right) }
    }

    /// The 8 columns from `8 * number`. Panics if there are none.
    ///
    /// The sums stay in registers only if `number` is a constant once loops are unrolled.
    #[inline(always)]
    #[track_caller]
    pub fn part(&self, number: usize) -> Accumulator {
        Accumulator(self.0.as_chunks().0[..const { N / 8 }][number])
    }
}
