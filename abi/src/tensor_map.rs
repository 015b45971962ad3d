//! An array, as the copy engine sees it. Its last two axes are the rows and the columns of tiles.

/// The bytes that one row of a panel may have. A tile is a series of panels, each swizzled within its rows.
pub const PANEL_WIDTHS: [usize; 3] = [32, 64, 128];

/// The widest of those that divides a tile's row, which must be a multiple of the narrowest.
pub const fn panel_bytes(row_bytes: usize) -> usize {
    1 << (row_bytes | 128).trailing_zeros()
}

/// What a mapped array's address, its strides and the start of each copy are aligned to, in bytes.
pub const MAP_ALIGN: usize = 16;

/// The most indices on one of its axes, so that a tile past its edge has `i32` coordinates.
pub const MAX_MAP_EXTENT: usize = (1 << 31) - (1 << 20);

/// The most axes that it may have.
pub const MAX_MAP_RANK: usize = 5;

/// The data of a parameter whose access is [`Mapped`](crate::Access::Mapped).
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct TensorMap {
    /// The driver's `CUtensorMap`, for copies of one panel.
    pub encoded: [u64; 16],
    /// The extent of each axis, from the last to the first, and then ones.
    pub extents: [usize; MAX_MAP_RANK],
    /// The elements that a step along each passes.
    pub strides: [usize; MAX_MAP_RANK],
}
