//! Products of small matrices, which the 32 lanes of a warp hold between them.
//!
//! Lane `4 * g + t` holds pairs of neighbours: those in rows `g` and `g + 8`, at columns `2 * t` and
//! `2 * t + 8`. A [`MatrixB`] is held transposed.

use super::{Half, Tile};
use crate::{
    Element, Slot,
    gpu::{self, on_gpu},
    ptx::ptx,
    warp,
};
use std::{array, marker::PhantomData};

/// The row and the first column of this lane's pair in the 8×8 part `[down, across]`.
#[inline(always)]
#[track_caller]
pub(super) fn pair_at(down: usize, across: usize) -> [usize; 2] {
    let lane = warp::lane() as usize;
    [down.wrapping_mul(8) | (lane / 4), across.wrapping_mul(8) | (lane % 4).wrapping_mul(2)]
}

#[inline(always)]
fn shifted(at: [usize; 2], [rows, cols]: [usize; 2]) -> [usize; 2] {
    [at[0].wrapping_add(rows), at[1].wrapping_add(cols)]
}

#[inline(always)]
fn pack<T: Half>(first: [usize; 2], mut element: impl FnMut([usize; 2]) -> T) -> u32 {
    bytemuck::cast([element(first), element(shifted(first, [0, 1]))])
}

#[inline(always)]
#[track_caller]
pub(super) fn is_whole_warp() -> bool {
    warp::ballot(true) == u32::MAX
}

#[inline(always)]
#[track_caller]
pub(super) fn require_whole_warp() {
    assert!(is_whole_warp(), "a tensor core needs all 32 lanes of a warp");
}

/// `ldmatrix`. Each eight lanes give the rows of one register's 8×8 part.
#[inline(always)]
fn load_parts<T: Half, const ROWS: usize, const COLS: usize, const N: usize, const FLIP: bool>(
    tile: &Tile<T, ROWS, COLS>,
    row: [usize; 2],
) -> [u32; N] {
    let registers;
    // SAFETY: the callers have checked that the row is a whole chunk of the tile.
    unsafe {
        ptx!(
            "ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, [{}];",
            const N,
            str if FLIP { ".trans" } else { "" },
            out registers,
            in gpu::shared_address(Tile::slot(row, tile).cast()),
        );
    }
    registers
}

/// The simulator's `ldmatrix`. No closure reads a slot, so a race is reported at the kernel's own line.
#[track_caller]
fn simulate_load<'a, T: Half, const N: usize>(
    pair: impl Fn(usize) -> [usize; 2],
    slot: impl Fn([usize; 2]) -> &'a Slot<T>,
) -> [u32; N] {
    let mut registers = [0; N];
    for (part, register) in registers.iter_mut().enumerate() {
        *register =
            bytemuck::cast([slot(pair(part)).get(), slot(shifted(pair(part), [0, 1])).get()]);
    }
    registers
}

/// The left factor of a warp's product: 16 rows of 16.
#[derive(Clone, Copy)]
pub struct MatrixA<T>([u32; 4], PhantomData<T>);

/// The right factor of a warp's product: 16 rows of 8.
#[derive(Clone, Copy)]
pub struct MatrixB<T>([u32; 2], PhantomData<T>);

impl<T: Half> MatrixA<T> {
    /// Calls `element` with the `[row, col]` of each that this lane holds.
    #[inline(always)]
    #[track_caller]
    pub fn from_fn(mut element: impl FnMut([usize; 2]) -> T) -> Self {
        Self(array::from_fn(|part| pack(pair_at(part % 2, part / 2), &mut element)), PhantomData)
    }

    /// Loads the part of `tile` whose corner is `at`. The whole warp calls it alike.
    ///
    /// Panics if that is not in the tile, or the column is not a multiple of 8.
    #[inline(always)]
    #[track_caller]
    pub fn load<const ROWS: usize, const COLS: usize>(
        tile: &Tile<T, ROWS, COLS>,
        at: [usize; 2],
    ) -> Self {
        Tile::<T, ROWS, COLS>::check_part(at, [16, 16], 8);
        if !on_gpu() {
            let slot = |within| &tile[shifted(at, within)];
            return Self(simulate_load(|part| pair_at(part % 2, part / 2), slot), PhantomData);
        }
        let lane = warp::lane() as usize;
        let row = shifted(at, [lane % 16, (lane / 16).wrapping_mul(8)]);
        Self(load_parts::<_, _, _, 4, false>(tile, row), PhantomData)
    }
}

impl<T: Half> MatrixB<T> {
    /// Calls `element` with the `[row, col]` of each that this lane holds.
    #[inline(always)]
    #[track_caller]
    pub fn from_fn(mut element: impl FnMut([usize; 2]) -> T) -> Self {
        Self(
            array::from_fn(|part| pack(pair_at(0, part), |[col, row]| element([row, col]))),
            PhantomData,
        )
    }

    /// As [`MatrixA::load`].
    #[inline(always)]
    #[track_caller]
    pub fn load<const ROWS: usize, const COLS: usize>(
        tile: &Tile<T, ROWS, COLS>,
        at: [usize; 2],
    ) -> Self {
        Tile::<T, ROWS, COLS>::check_part(at, [16, 8], 8);
        if !on_gpu() {
            let slot = |[col, row]: [usize; 2]| &tile[shifted(at, [row, col])];
            return Self(simulate_load(|part| pair_at(0, part), slot), PhantomData);
        }
        let row = shifted(at, [warp::lane() as usize % 16, 0]);
        Self(load_parts::<_, _, _, 2, true>(tile, row), PhantomData)
    }

    /// The same, from 8 rows of 16 that are its transpose.
    #[inline(always)]
    #[track_caller]
    pub fn load_transposed<const ROWS: usize, const COLS: usize>(
        tile: &Tile<T, ROWS, COLS>,
        at: [usize; 2],
    ) -> Self {
        Tile::<T, ROWS, COLS>::check_part(at, [8, 16], 8);
        if !on_gpu() {
            let slot = |within| &tile[shifted(at, within)];
            return Self(simulate_load(|part| pair_at(0, part), slot), PhantomData);
        }
        let lane = warp::lane() as usize;
        Self(load_parts::<_, _, _, 2, false>(tile, shifted(at, [lane % 8, lane & 8])), PhantomData)
    }
}

/// 16 rows of 8 sums, of which each lane of a warp holds four.
#[derive(Clone, Copy)]
pub struct Accumulator(pub(super) [f32; 4]);

impl Accumulator {
    /// All zeros. Panics unless the whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub fn zero() -> Self {
        require_whole_warp();
        Self([0.0; 4])
    }

    /// Adds `a × b`.
    ///
    /// The whole warp must make the same call. If it does not, a GPU may hang or give unspecified sums,
    /// and the simulator reports it.
    #[inline(always)]
    #[track_caller]
    pub fn add_product<T: Half>(&mut self, a: MatrixA<T>, b: MatrixB<T>) {
        if !on_gpu() {
            return self.simulate(a, b);
        }
        // SAFETY: it only computes.
        unsafe {
            ptx!(
                "mma.sync.aligned.m16n8k16.row.col.f32.{3}.{3}.f32 {0}, {1}, {2}, {0};",
                inout self.0, in a.0, in b.0, str T::NAME, options(sm_80),
            );
        }
    }

    #[track_caller]
    fn simulate<T: Half>(&mut self, a: MatrixA<T>, b: MatrixB<T>) {
        require_whole_warp();
        let [row, col] = pair_at(0, 0).map(|it| it as u32);
        for holder in 0..4 {
            let rows: [[T; 2]; 4] = bytemuck::cast(warp::shuffle(a.0, 4 * row + holder));
            for across in 0..2 {
                let column: [[T; 2]; 2] =
                    bytemuck::cast(warp::shuffle(b.0, 4 * (col + across) + holder));
                for (part, pair) in rows.iter().enumerate() {
                    let terms =
                        pair.iter().zip(column[part / 2]).map(|(a, b)| a.widen() * b.widen());
                    self.0[part % 2 * 2 + across as usize] += terms.sum::<f32>();
                }
            }
        }
    }

    /// This lane's sums, each with its `[row, col]`.
    #[inline(always)]
    #[track_caller]
    pub fn each(self) -> [([usize; 2], f32); 4] {
        array::from_fn(|i| (shifted(pair_at(i / 2, 0), [0, i % 2]), self.0[i]))
    }

    /// Writes this lane's sums, converted, to the part of `tile` whose corner is `at`.
    ///
    /// Panics if that is not in the tile, or the column is not a multiple of 8.
    #[inline(always)]
    #[track_caller]
    pub fn store<T: Element, const ROWS: usize, const COLS: usize>(
        self,
        tile: &Tile<T, ROWS, COLS>,
        at: [usize; 2],
        convert: impl Fn(f32) -> T,
    ) {
        Tile::<T, ROWS, COLS>::check_part(at, [16, 8], 8);
        let [a, b, c, d] = self.0;
        for (down, pair) in [(0, [a, b]), (1, [c, d])] {
            let slots = Tile::slot(shifted(at, pair_at(down, 0)), tile);
            // SAFETY: the pair is in the tile and within one chunk, so it is aligned to its size.
            unsafe {
                std::hint::assert_unchecked(slots.addr().is_multiple_of(size_of::<[T; 2]>()));
                (*slots).set(convert(pair[0]));
                (*slots.add(1)).set(convert(pair[1]));
            }
        }
    }
}
