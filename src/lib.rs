//! CUDA kernels from ordinary Rust functions, on stable Rust.
//!
//! ```
//! use ironwarp::prelude::*;
//!
//! #[kernel]
//! fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
//!     for (i, y) in y.each() {
//!         *y += a * x[i];
//!     }
//! }
//!
//! let x = DeviceBuffer::from_slice(&[1.0f32; 1000])?;
//! let mut y = DeviceBuffer::<f32>::zeroed(1000)?;
//! launch!(saxpy[4, 256](2.0, &x, &mut y))?;
//! assert_eq!(y.to_vec()?[999], 2.0);
//! # Ok::<(), ironwarp::Error>(())
//! ```
//!
//! `cargo build` embeds each kernel's PTX. On a machine with no NVIDIA GPU, the same program runs
//! its kernels on a CPU simulator.
//!
//! The manual is in the `docs` folder of this crate's source, and starts with `tutorial.md`.

// The algorithms' kernels expand to paths that start with this.
extern crate self as ironwarp;

mod algorithms;
pub mod array;
mod illustrated;
#[cfg(doctest)]
mod manual;
pub mod tuning;

pub use algorithms::{Algorithms, AlgorithmsMut, FromFn, Index, SortKey};
pub use array::{Expression, NdArray};
pub use bytemuck;
pub use illustrated::*;
pub use ironwarp_device::{
    Element, In3, InN, Out3, OutBlockRows, OutColumns, OutN, OutPart, OutPerBlock, OutPerWarp,
    OutPlanes, OutRows, OutTiles, OutWarpRows, Outputs, Plain, RowShare, Strided, StridedMut, arch,
    atomic, block, cluster, cuda_std, hint, thread, thread::Dim3, warp,
};
#[cfg(feature = "arrow")]
pub use ironwarp_host::neighbours::arrow;
#[cfg(feature = "cudarc")]
pub use ironwarp_host::neighbours::cudarc;
#[cfg(feature = "dlpack")]
pub use ironwarp_host::neighbours::dlpack;
#[cfg(feature = "nccl")]
pub use ironwarp_host::neighbours::nccl;
#[cfg(feature = "pyo3")]
pub use ironwarp_host::neighbours::python;
pub use ironwarp_host::{
    ArrayError, AsParameter, Buffer, BufferMut, BufferReader, BufferWriter, CodeError,
    ComputeCapability, CopyBound, Count, DeviceLimits, Dims, DriverError, Event, FaultElement,
    FaultKind, Gpus, Grid, InKernel, IpcError, IpcHandle, IpcMapping, KernelFault, KernelReport,
    Launch, Limit, Location, MachineCode, ManagedBuffer, MemoryKind, MemoryUsage, OtherThread,
    PinnedBuffer, Pointer, PointerMut, RankError, RawIpcHandle, Result, Shaped, ShapedBuffer,
    ShapedBufferMut, ShapedMut, StreamFuture, StridedBuffer, StridedBufferMut, StridedView,
    StridedViewMut, TensorError, TuningError, Uuid, View, ViewMut, gpu, gpus, sim, simulator,
    synchronize,
};

/// The device's heap: counted arrays for kernels, and its size and counters for the host.
///
/// `Vec`, `Box` and linked C++ use the same heap.
pub mod nrt {
    pub use ironwarp_device::nrt::{Array, Counting};
    pub use ironwarp_host::nrt::*;
}

/// Counter-based random numbers. A GPU, the simulator and the host give the same bits.
///
/// ```
/// use ironwarp::random::{self, Rng};
/// ironwarp::enable!();
///
/// let noise = random::normal::<f32>(1000, 42)?;
/// assert_eq!(noise.get(7)?, Some(Rng::new(42, 7).normal()));
/// # Ok::<(), ironwarp::Error>(())
/// ```
pub mod random {
    pub use crate::algorithms::{normal, uniform};
    pub use ironwarp_device::random::{Float, Rng};
}

/// Tensor cores, and the asynchronous copies that feed them.
///
/// A [`Tile`](tensor::Tile) is made of [`Slot`]s, so a missing wait gives unspecified values and nothing
/// worse. The `half` feature lets the products take that crate's `f16` and `bf16`.
pub mod tensor {
    pub use ironwarp_device::tensor::*;
    pub use ironwarp_host::{Tiles, TilesMut};
}

/// Code from other compilers: to link under [`#[foreign]`](macro@foreign), or to launch.
pub mod foreign {
    pub use ironwarp_host::{Code, Cubin, ForeignArgument, ForeignKernel, ForeignLaunch, Module};
}

/// The cache of machine code on disk. Each kernel also has `cache_stats` and `recompile`.
pub mod cache {
    pub use ironwarp_host::cache::{Stats, directory};
}

/// What kernels and their launches need.
pub mod prelude {
    #[cfg(feature = "half")]
    pub use crate::atomic::{AtomicBf16, AtomicF16};
    pub use crate::{
        Algorithms, AlgorithmsMut, Buffer, BufferMut, DeviceBuffer, Element, Expression, FromFn,
        In2, In3, InN, IpcHandle, ManagedBuffer, NdArray, Out, Out2, Out3, OutBlockRows,
        OutColumns, OutN, OutPerBlock, OutPerWarp, OutPlanes, OutRows, OutTiles, OutWarpRows,
        Outputs, Parameter, PinnedBuffer, Plain, Slot, Stream, Strided,
        atomic::{
            AtomicF32, AtomicF64, AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicIsize, AtomicU8,
            AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering,
        },
        block, kernel, launch, nrt, shared, thread, warp,
    };
}

/// Memory that the threads of a block share. Its first contents are unspecified.
///
/// ```
/// use ironwarp::prelude::*;
///
/// #[kernel]
/// fn reverse(values: Out<u32>) {
///     let slots = shared!([u32; 4]);
///     for (i, value) in values.each() {
///         slots[i].set(*value);
///         thread::sync_threads();
///         *value = slots[3 - i].get();
///     }
/// }
///
/// let mut values = [1, 2, 3, 4];
/// launch!(reverse[1, 4](&mut values))?;
/// assert_eq!(values, [4, 3, 2, 1]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// | Written | Gives |
/// |---|---|
/// | `shared!([T; N])` | `&[Slot<T>; N]` |
/// | `shared!([[T; N]; M])` | `&[[Slot<T>; N]; M]`, and so on for more levels |
/// | `shared!([T])` | `&[Slot<T>]`: the region whose size the launch gives |
/// | `shared!(type T)` | `&T`, for the tiles and barriers of [`tensor`], and arrays of them |
///
/// Each use with a fixed size is one allocation for each block, however often it is reached;
/// in generic code, one for each instantiation. Every `shared!([T])` is the same region. Bind the
/// result with `let`. It panics outside a kernel.
#[macro_export]
macro_rules! shared {
    (type $type:ty) => {
        // SAFETY: the result is a temporary, and the closure belongs to this expansion alone.
        &*unsafe { $crate::__private::shared::typed::<$type, _>(|| ()) }
    };
    ([$element:tt; $len:expr]) => {
        $crate::shared!(@fixed [$crate::shared!(@slots $element); $len])
    };
    ([$element:ty; $len:expr]) => {
        $crate::shared!(@fixed [$crate::Slot<$element>; $len])
    };
    ([$($element:tt)+]) => {
        // SAFETY: the result is a temporary, so it ends with the caller's block.
        &*unsafe { $crate::__private::shared::dynamic::<$crate::shared!(@slots $($element)+)>() }
    };
    (@fixed $slots:ty) => {
        // SAFETY: the result is a temporary, and the closure belongs to this expansion alone.
        &*unsafe { $crate::__private::shared::fixed::<$slots, _>(|| ()) }
    };
    (@slots [$element:tt; $len:expr]) => { [$crate::shared!(@slots $element); $len] };
    (@slots [$element:ty; $len:expr]) => { [$crate::Slot<$element>; $len] };
    (@slots $element:ty) => { $crate::Slot<$element> };
}

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use ironwarp_abi as abi;
    pub use ironwarp_device::{
        Shared, entry, foreign, ptx, runtime::anchor as runtime_anchor, shared,
    };
    pub use ironwarp_host::expansion::*;
}
