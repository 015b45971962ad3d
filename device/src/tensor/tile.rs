//! Matrices in shared memory, laid out as tensor cores read them.

use crate::{Element, Slot, gpu, shared::BlockLocal, strided::check_bounds};
use ironwarp_abi::{PANEL_WIDTHS, panel_bytes};
use ironwarp_sim::Elements;
use std::ops::Index;

/// The bytes that the swizzle moves together.
pub(super) const CHUNK_BYTES: usize = 16;

/// The rows after which the swizzle repeats.
pub(super) const SWIZZLE_ROWS: usize = 8;

/// A matrix of [`Slot`]s in shared memory, indexed as `tile[[row, col]]`.
///
/// Declare it as `shared!(type Tile<f16, 64, 64>)`, or in arrays. `ROWS` is a multiple of 8 up to 256, an
/// element has 1, 2, 4 or 8 bytes, and a row has a multiple of 32. The layout is swizzled, so that
/// neither rows nor columns of 16-byte chunks meet in a bank.
#[repr(C, align(1024))]
pub struct Tile<T, const ROWS: usize, const COLS: usize>([[Slot<T>; COLS]; ROWS]);

// SAFETY: slots may hold any bytes.
unsafe impl<T: Element, const ROWS: usize, const COLS: usize> BlockLocal for Tile<T, ROWS, COLS> {
    const HAS_START: bool = !Self::IS_VALID;
}

impl<T: Element, const ROWS: usize, const COLS: usize> Tile<T, ROWS, COLS> {
    const IS_VALID: bool = {
        assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8), "a tile's element has 1, 2, 4 or 8 bytes");
        let has_rows = ROWS != 0 && ROWS <= 256 && ROWS.is_multiple_of(SWIZZLE_ROWS);
        assert!(has_rows, "a tile's rows are a multiple of 8, up to 256");
        let has_panels = COLS != 0 && size_of::<[T; COLS]>().is_multiple_of(PANEL_WIDTHS[0]);
        assert!(has_panels, "a tile's row has a multiple of 32 bytes");
        true
    };

    /// The bytes in a row of a panel. Each panel has all of the rows, and follows the last.
    pub(super) const PANEL_BYTES: usize = panel_bytes(size_of::<[T; COLS]>());
    pub(super) const PANEL_COLS: usize = Self::PANEL_BYTES / size_of::<T>();
    pub(super) const PANELS: usize = COLS / Self::PANEL_COLS;

    /// Where an element would be, in bytes, were the tile not swizzled.
    #[inline(always)]
    pub(super) fn plain_offset([row, col]: [usize; 2]) -> usize {
        let line = (col / Self::PANEL_COLS).wrapping_mul(ROWS).wrapping_add(row);
        line.wrapping_mul(Self::PANEL_BYTES) | (col % Self::PANEL_COLS).wrapping_mul(size_of::<T>())
    }

    #[inline(always)]
    pub(super) fn slot([row, col]: [usize; 2], tile: *const Self) -> *const Slot<T> {
        // It is the number of the row's line of 128 bytes, among as many as a row has chunks.
        let swizzle =
            (row % SWIZZLE_ROWS / const { 128 / Self::PANEL_BYTES }).wrapping_mul(CHUNK_BYTES);
        tile.wrapping_byte_add(Self::plain_offset([row, col]) ^ swizzle).cast()
    }

    /// For the simulator.
    pub(super) fn elements(&self) -> Elements {
        Elements::of(self.0.as_flattened())
    }

    /// The same for some rows, in each panel.
    pub(super) fn rows(&self, first: usize, count: usize) -> impl Iterator<Item = Elements> {
        let panels = self.0.as_flattened().chunks(ROWS * Self::PANEL_COLS);
        panels.map(move |panel| {
            Elements::of(&panel[first * Self::PANEL_COLS..][..count * Self::PANEL_COLS])
        })
    }

    /// For the instructions that swizzle by themselves.
    #[inline(always)]
    pub(super) fn plain_address(&self, at: [usize; 2]) -> u32 {
        gpu::shared_address((&raw const *self).cast()).wrapping_add(Self::plain_offset(at) as u32)
    }

    /// Panics unless a part of this shape fits at `at`, and its column is a multiple of `align`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn check_part(at: [usize; 2], [rows, cols]: [usize; 2], align: usize) {
        check_bounds(at[0].saturating_add(rows.wrapping_sub(1)), ROWS);
        check_bounds(at[1].saturating_add(cols.wrapping_sub(1)), COLS);
        assert!(at[1].is_multiple_of(align), "this part of a tile starts at a misaligned column");
    }

    /// `N` neighbours in a row, which make up at most 16 bytes. `N` is a power of two.
    ///
    /// Panics if they are not in the tile, or the column is not a multiple of `N`.
    #[inline(always)]
    #[track_caller]
    pub fn chunk<const N: usize>(&self, at: [usize; 2]) -> &[Slot<T>; N] {
        const { assert!(N.is_power_of_two() && size_of::<[T; N]>() <= CHUNK_BYTES) };
        Self::check_part(at, [1, N], N);
        // SAFETY: they are in the tile, and the swizzle keeps them together.
        unsafe { &*Self::slot(at, self).cast() }
    }
}

impl<T: Element, const ROWS: usize, const COLS: usize> Index<[usize; 2]> for Tile<T, ROWS, COLS> {
    type Output = Slot<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, at: [usize; 2]) -> &Slot<T> {
        &self.chunk::<1>(at)[0]
    }
}
