//! Devices, buffers, streams and launches. Use it through the `ironwarp` crate.
//!
//! The modules stand in layers, from the bottom up. None imports from a later layer, and no two import
//! each other.

// Terms that all others use.
mod capture;
mod error;
mod fault;
mod gpu;
mod locks;
mod note;
mod registry;
mod settings;
mod sweep;

// Code and text, with no device.
pub mod cache;
mod code;
mod images;
mod message;
pub mod sim;

// What runs the work.
mod backend;

// The bare devices.
mod device;

// Queues and memory.
mod heap;
mod memory;
mod stream;
mod track;

// The order of operations, and poison.
mod submit;

// Typed memory, and loaded kernels.
mod buffer;
mod cubin;
mod kernels;

// What programs do with them.
mod graph;
mod ipc;
mod launch;
pub mod neighbours;
pub mod nrt;
mod parameter;
mod report;
mod winners;

pub use backend::MemoryKind;
pub use buffer::{
    Buffer, BufferMut, BufferReader, BufferWriter, DeviceBuffer, ManagedBuffer, PinnedBuffer,
    Shaped, ShapedMut, StridedView, StridedViewMut, Tiles, TilesMut, View, ViewMut,
};
pub use code::Code;
pub use cubin::Cubin;
pub use device::{Gpus, gpu, gpus, simulator};
pub use error::{
    ArrayError, CodeError, CopyBound, DriverError, Error, IpcError, Limit, RankError, Result,
    TensorError, TuningError,
};
pub use fault::{FaultElement, FaultKind, KernelFault, Location, OtherThread};
pub use gpu::{ComputeCapability, DeviceLimits, Gpu, MemoryUsage, Uuid};
pub use graph::Graph;
pub use ipc::{IpcHandle, IpcMapping, RawIpcHandle};
pub use launch::{
    Count, Dims, ForeignArgument, ForeignKernel, ForeignLaunch, Grid, Launch, Module, Pointer,
    PointerMut,
};
pub use parameter::{
    AsParameter, InKernel, ShapedBuffer, ShapedBufferMut, StridedBuffer, StridedBufferMut,
};
pub use report::{KernelReport, MachineCode};
pub use stream::{Event, Stream, StreamFuture, synchronize};

/// What the macros expand to, and what the tests look at.
pub mod expansion {
    #[cfg(feature = "emulator")]
    pub use crate::graph::NeighboursGraph;
    pub use crate::{
        buffer::{Layout, Region, Sealed, Writable, assume_written, check_lengths, filled},
        code::{Declaration, Library},
        device::has_copied_directly,
        graph::Snapshot,
        images::{all_images, ptx},
        kernels::{cache_stats, recompile},
        launch::{Arguments, Config, Kernel, auto, forall, grid, launch, max_resident_blocks},
        parameter::{
            Array, Cursor, Generic, Name, Named, Parameter, Raw, Serves, Sharing, Value, discrete,
            require_plain,
        },
        registry::{Registered, Registration},
        report::report,
        winners::Contest,
    };
}
