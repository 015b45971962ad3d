//! Everything that can go wrong on the host.

mod array;
mod bounds;
mod code;
mod ipc;
mod rank;
mod tensor;
mod tuning;

pub use array::ArrayError;
pub use bounds::{CopyBound, Limit};
pub use code::CodeError;
pub use ipc::IpcError;
pub use rank::RankError;
pub use tensor::TensorError;
pub use tuning::TuningError;

use crate::{
    fault::KernelFault,
    gpu::{ComputeCapability, Gpu},
};
use std::{fmt, io};

/// The result of an ironwarp operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
///
/// `Debug` prints the same sentence as `Display`, so `main` can return one.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A kernel failed while it ran. What it could write is poisoned, and all else is unharmed.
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

    /// An array with these strides reaches past the end of its buffer.
    #[error("the shape {shape:?} with strides {strides:?} reaches past a buffer of {len} elements")]
    #[non_exhaustive]
    Strides {
        /// The extents that were asked for.
        shape: Vec<usize>,
        /// The strides, in elements.
        strides: Vec<usize>,
        /// The buffer's length.
        len: usize,
    },

    /// A buffer cannot be seen as elements of another type.
    #[error("cannot cast {bytes} bytes to `{element}`: {reason}")]
    #[non_exhaustive]
    Cast {
        /// The buffer's size.
        bytes: usize,
        /// The type that was asked for.
        element: &'static str,
        /// What is wrong.
        reason: &'static str,
    },

    /// A parameter that borrows one element was given a buffer of some other length.
    #[error("cannot launch `{kernel}`: `{parameter}` takes a buffer of one element, and has {len}")]
    #[non_exhaustive]
    NotOneElement {
        /// The kernel's name.
        kernel: &'static str,
        /// The parameter.
        parameter: &'static str,
        /// The buffer's length.
        len: usize,
    },

    /// A parameter whose elements are in row-major order was given a view in which they are not.
    #[error(
        "cannot launch `{kernel}`: `{parameter}` takes a row-major array with no gaps; copy the view with `eval`, or take a `Strided`"
    )]
    #[non_exhaustive]
    NotRowMajor {
        /// The kernel's name.
        kernel: &'static str,
        /// The parameter.
        parameter: &'static str,
    },

    /// The shapes of arrays do not suit an operation.
    #[error("{0}")]
    Array(Box<ArrayError>),

    /// A launch was left to size itself, and has no output to take its size from.
    #[error(
        "cannot size a launch of `{kernel}`, as it has no output such as an `Out<T>`; give it a grid and a block, or use `forall`"
    )]
    #[non_exhaustive]
    NoSize {
        /// The kernel's name.
        kernel: &'static str,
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

    /// Two buffers that are taken element by element differ in length.
    #[error("cannot pair {left} elements with {right}")]
    #[non_exhaustive]
    UnequalLengths {
        /// The first's length.
        left: usize,
        /// The second's.
        right: usize,
    },

    /// A copy reaches past one of its ends.
    #[error("{bound}: {requested} is more than {available}")]
    #[non_exhaustive]
    OutOfRange {
        /// Which bound failed.
        bound: CopyBound,
        /// The position, or the number of elements, that was asked for.
        requested: usize,
        /// The most that it could be.
        available: usize,
    },

    /// Two buffers of one launch or copy share memory, and one of them is written.
    #[error("`{written}` is written, so it must not overlap `{other}`")]
    #[non_exhaustive]
    Overlap {
        /// The parameter that is written.
        written: &'static str,
        /// The other.
        other: &'static str,
    },

    /// An address that was given as a buffer is not one.
    #[error("cannot use {bytes} bytes at {address:#x} as a buffer: {reason}")]
    #[non_exhaustive]
    ForeignMemory {
        /// The address.
        address: usize,
        /// The size.
        bytes: usize,
        /// What is wrong.
        reason: &'static str,
    },

    /// Another library's stream cannot be used.
    #[error("cannot use that stream: {reason}")]
    #[non_exhaustive]
    ForeignStream {
        /// What is wrong.
        reason: &'static str,
    },

    /// Something was done that a graph cannot repeat, inside [`Graph::capture`](crate::Graph::capture) or another
    /// library's capture.
    #[error("cannot {operation} while a graph is being captured")]
    #[non_exhaustive]
    Capture {
        /// What was done.
        operation: &'static str,
    },

    /// The time between two events was asked for, and the end came first.
    #[error("the event that should be the later one is the earlier")]
    #[non_exhaustive]
    EventOrder,

    /// Memory could not be shared with another process.
    #[error("{0}")]
    Ipc(IpcError),

    /// Another library's array cannot be used as it was asked to be.
    #[error("{0}")]
    Tensor(Box<TensorError>),

    /// Another process of the job has failed, or cannot be reached. What this one was to receive is poisoned.
    #[error("{0}")]
    Rank(Box<RankError>),

    /// A rank's number is not among a communicator's.
    #[error("there is no rank {rank} in a group of {ranks}")]
    #[non_exhaustive]
    NoSuchRank {
        /// The number that was asked for.
        rank: u32,
        /// How many there are.
        ranks: u32,
    },

    /// A tuner could not choose.
    #[error("{0}")]
    Tuning(Box<TuningError>),

    /// A call into another library failed.
    #[error("{library} failed: {description}")]
    #[non_exhaustive]
    Neighbour {
        /// Its name.
        library: &'static str,
        /// Its own words.
        description: String,
    },

    /// Code could not be compiled, linked or called.
    #[error("{0}")]
    Code(Box<CodeError>),

    /// The heap's counters were read while they are switched off.
    #[error("NRT stats are disabled. Call `nrt::enable_stats`, or set IRONWARP_NRT_STATS=1.")]
    #[non_exhaustive]
    StatsDisabled,

    /// The heap cannot change its size, as a kernel has left blocks in it.
    #[error(
        "cannot resize the heap of {gpu}, as a kernel has left blocks in it; see `nrt::reset_heap`"
    )]
    #[non_exhaustive]
    HeapInUse {
        /// The device.
        gpu: Gpu,
    },

    /// The machine lacks a feature.
    #[error("there is no support for {what}")]
    #[non_exhaustive]
    Unsupported {
        /// The feature.
        what: &'static str,
    },

    /// There are fewer devices than that.
    #[error("there is no device {ordinal}: the device number must be less than {count}")]
    #[non_exhaustive]
    NoSuchDevice {
        /// The number that was asked for.
        ordinal: usize,
        /// The number of devices.
        count: usize,
    },

    /// A buffer, a stream, an event or a graph was used on a device other than its own.
    #[error("{what} on {found} cannot be used on {expected}")]
    #[non_exhaustive]
    WrongDevice {
        /// Which of those it is, such as `a buffer`.
        what: &'static str,
        /// The device of the launch or the stream.
        expected: Gpu,
        /// Its own device.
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

    /// The kernel is built only for other generations of GPU.
    #[error(
        "kernel `{kernel}` needs {}{}, and the GPU is {found}",
        targets.join(" or "),
        feature.map(|feature| format!(" for `{feature}`")).unwrap_or_default()
    )]
    #[non_exhaustive]
    WrongGeneration {
        /// The kernel's name.
        kernel: &'static str,
        /// What it is built for, such as `sm_90a`.
        targets: Vec<&'static str>,
        /// The instruction or option that decided that, unless its `targets` did.
        feature: Option<&'static str>,
        /// The device's generation.
        found: ComputeCapability,
    },

    /// A grid does not divide into its kernel's clusters.
    #[error(
        "cannot launch `{kernel}`: the grid's x size is {blocks}, and must be a multiple of its cluster's {cluster}"
    )]
    #[non_exhaustive]
    PartialCluster {
        /// The kernel's name.
        kernel: &'static str,
        /// The grid's size along `x`.
        blocks: u32,
        /// The blocks in a cluster.
        cluster: u32,
    },

    /// The copy engine cannot move tiles of an array.
    #[error("cannot map an array of shape {shape:?} for tiles: {reason}")]
    #[non_exhaustive]
    Unmappable {
        /// Its extents.
        shape: Vec<usize>,
        /// What is wrong.
        reason: &'static str,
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

    /// An error, such as an unsafe kernel's stray access or a display's watchdog, has ruined a GPU's context, and its buffers.
    #[error("the context of the {device} is lost until the process restarts: {cause}")]
    #[non_exhaustive]
    ContextLost {
        /// The device's name.
        device: String,
        /// The first failure that showed it.
        cause: Box<DriverError>,
    },
}

impl Error {
    pub(crate) fn is_out_of_device_memory(&self) -> bool {
        const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
        match self {
            Self::Driver(error) => error.code == Some(CUDA_ERROR_OUT_OF_MEMORY),
            other => matches!(other, Self::OutOfMemory { .. }),
        }
    }
}

/// [`io::Error::downcast`] gives the original back.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::OutOfRange { .. } | Error::LengthMismatch { .. } => io::ErrorKind::InvalidInput,
            Error::OutOfMemory { .. } | Error::OutOfHostMemory { .. } => io::ErrorKind::OutOfMemory,
            Error::Unsupported { .. } | Error::Ipc(IpcError::UnsupportedOs) => {
                io::ErrorKind::Unsupported
            }
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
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
