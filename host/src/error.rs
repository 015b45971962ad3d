//! Everything that can go wrong on the host.

use crate::{Gpu, KernelFault};
use std::fmt;

/// The result of an ironwarp operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
///
/// `Debug` prints the same sentence as `Display`, so `main` can return one.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A kernel failed while it ran. The device and its other buffers are unharmed.
    #[error("{0}")]
    Kernel(Box<KernelFault>),

    /// A launch asks for more than the device or the kernel allows, or for less than nothing.
    #[error("cannot launch `{kernel}`: {what} is {requested}, and must be from {min} to {max}")]
    #[non_exhaustive]
    Limit {
        /// The kernel's name.
        kernel: &'static str,
        /// The setting at fault.
        what: Limit,
        /// The value that was asked for.
        requested: i128,
        /// The least that is allowed.
        min: u64,
        /// The most that is allowed.
        max: u64,
    },

    /// The device has too little free memory.
    #[error("cannot allocate {requested} bytes on {gpu}, which has {} in all", gpu.total_memory())]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that were asked for.
        requested: usize,
        /// The device.
        gpu: Gpu,
    },

    /// The host has too little free memory.
    #[error("cannot allocate {requested} bytes on the host")]
    #[non_exhaustive]
    OutOfHostMemory {
        /// The bytes that were asked for.
        requested: usize,
    },

    /// A buffer's length or size does not fit in an `isize`.
    #[error(
        "cannot allocate {len} elements of {element_size} bytes: the size overflows the limit of {}",
        isize::MAX
    )]
    #[non_exhaustive]
    SizeOverflow {
        /// The elements that were asked for.
        len: usize,
        /// The size of each.
        element_size: usize,
    },

    /// A shape does not cover its buffer exactly.
    #[error("the shape {shape:?} does not fit a buffer of {len} elements")]
    #[non_exhaustive]
    Shape {
        /// The extents that were asked for.
        shape: Vec<usize>,
        /// The buffer's length.
        len: usize,
    },

    /// The two sides of a copy differ in length.
    #[error("cannot copy {from} elements into {to}")]
    #[non_exhaustive]
    LengthMismatch {
        /// The source's length.
        from: usize,
        /// The destination's length.
        to: usize,
    },

    /// A buffer was used on a device other than its own.
    #[error("a buffer on {found} cannot be used on {expected}")]
    #[non_exhaustive]
    WrongDevice {
        /// The device of the launch or the stream.
        expected: Gpu,
        /// The buffer's device.
        found: Gpu,
    },

    /// There is no GPU code that the kernel could run.
    #[error("kernel `{kernel}` has no GPU code: {reason}")]
    #[non_exhaustive]
    NoImage {
        /// The kernel's name.
        kernel: &'static str,
        /// Why not, and what to do.
        reason: String,
    },

    /// `IRONWARP_BACKEND=cuda` is set, and there is no GPU.
    #[error("IRONWARP_BACKEND is `cuda`, but {reason}")]
    #[non_exhaustive]
    NoGpu {
        /// What is missing.
        reason: &'static str,
    },

    /// An environment variable has a value that is not understood.
    #[error("{variable} is `{value}`; it must be {accepted}")]
    #[non_exhaustive]
    Setting {
        /// The variable.
        variable: &'static str,
        /// Its value.
        value: String,
        /// The values that are understood.
        accepted: &'static str,
    },

    /// The CUDA driver failed.
    #[error("{0}")]
    Driver(Box<DriverError>),
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A launch setting that has a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The grid's size along the axis `'x'`, `'y'` or `'z'`.
    GridAxis(char),
    /// The block's size along the axis `'x'`, `'y'` or `'z'`.
    BlockAxis(char),
    /// The threads in a block.
    BlockThreads,
    /// The threads in the whole launch.
    Threads,
    /// The bytes of dynamic shared memory.
    SharedBytes,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GridAxis(axis) => write!(f, "the grid's {axis} size"),
            Self::BlockAxis(axis) => write!(f, "the block's {axis} size"),
            Self::BlockThreads => f.write_str("the number of threads in a block"),
            Self::Threads => f.write_str("the number of threads"),
            Self::SharedBytes => f.write_str("the dynamic shared memory in bytes"),
        }
    }
}

/// A failure of the CUDA driver.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the CUDA driver could not {operation}: {description}")]
#[non_exhaustive]
pub struct DriverError {
    /// What was being done.
    pub operation: String,
    /// The `CUresult`, unless the driver could not even be loaded.
    pub code: Option<u32>,
    /// The driver's own words, and its log if it kept one.
    pub description: String,
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(Box::new(error))
    }
}
