//! One instruction's worth of a warp's product, in floats of 16 bits.

use super::{
    Half, Tile,
    fragments::{Order, load_parts, multiply, pair_at, require_whole_warp, shifted, store_sums},
};
use crate::Element;
use std::{array, marker::PhantomData};

#[inline(always)]
fn pack<T: Half>(first: [usize; 2], mut element: impl FnMut([usize; 2]) -> T) -> u32 {
    bytemuck::cast([element(first), element(shifted(first, [0, 1]))])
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
        // SAFETY: the parts have been checked.
        Self(unsafe { load_parts::<4, false, _, _, _>(tile, at, Order::DownFirst) }, PhantomData)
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
        // SAFETY: the parts have been checked.
        Self(unsafe { load_parts::<2, true, _, _, _>(tile, at, Order::DownFirst) }, PhantomData)
    }

    /// The same, from 8 rows of 16 that are its transpose.
    #[inline(always)]
    #[track_caller]
    pub fn load_transposed<const ROWS: usize, const COLS: usize>(
        tile: &Tile<T, ROWS, COLS>,
        at: [usize; 2],
    ) -> Self {
        Tile::<T, ROWS, COLS>::check_part(at, [8, 16], 8);
        // SAFETY: the parts have been checked.
        Self(unsafe { load_parts::<2, false, _, _, _>(tile, at, Order::AcrossFirst) }, PhantomData)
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
        multiply::<T>(&mut self.0, a.0, b.0);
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
        // SAFETY: the sums' places have been checked.
        unsafe { store_sums(self.0, tile, at, &convert) }
    }
}
