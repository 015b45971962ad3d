//! A matrix, as the copy engine sees it.

/// The bytes in one row of a panel. A tile is a series of panels, each swizzled within its rows.
pub const PANEL_BYTES: usize = 128;

/// What a mapped matrix's address, its rows and the start of each copy are aligned to, in bytes.
pub const MAP_ALIGN: usize = 16;

/// The most rows or columns in a mapped matrix, so that a tile past its edge has `i32` coordinates.
pub const MAX_MAP_EXTENT: usize = (1 << 31) - (1 << 20);

/// The data of a parameter whose access is [`Mapped`](crate::Access::Mapped).
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct TensorMap {
    /// The driver's `CUtensorMap`, for copies of one panel.
    pub encoded: [u64; 16],
    /// The rows and columns.
    pub shape: [usize; 2],
    /// The elements from one row to the next.
    pub pitch: usize,
}
