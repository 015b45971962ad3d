//! The shape of a launch.

use core::fmt;

/// Lanes in a warp.
pub const WARP_SIZE: u32 = 32;

/// The most threads that a block holds on any supported device.
pub const MAX_BLOCK_THREADS: u32 = 1024;

/// The most threads in a launch, so that neither an index nor a step past one can wrap.
pub const MAX_THREADS: u64 = 1 << 62;

/// A size or a position along the three axes of a grid or a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Dim3 {
    /// The axis that varies fastest.
    pub x: u32,
    /// The second axis.
    pub y: u32,
    /// The axis that varies slowest.
    pub z: u32,
}

impl From<[u32; 3]> for Dim3 {
    #[inline]
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Dim3> for [u32; 3] {
    #[inline]
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}, {})", self.x, self.y, self.z)
    }
}

/// A launch's sizes, already checked against the device's limits.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// Blocks in the grid.
    pub grid: Dim3,
    /// Threads in each block.
    pub block: Dim3,
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Geometry {
    /// The blocks in the grid.
    #[inline]
    pub fn blocks(&self) -> u64 {
        u64::from(self.grid.x) * u64::from(self.grid.y) * u64::from(self.grid.z)
    }

    /// The threads in a block.
    #[inline]
    pub fn block_threads(&self) -> u32 {
        self.block.x * self.block.y * self.block.z
    }

    /// Whether the grid and the block extend only along `x`.
    #[inline]
    pub fn is_flat(&self) -> bool {
        [self.grid.y, self.grid.z, self.block.y, self.block.z] == [1; 4]
    }

    /// The threads in the launch.
    #[inline]
    pub fn threads(&self) -> u64 {
        self.blocks() * u64::from(self.block_threads())
    }
}
