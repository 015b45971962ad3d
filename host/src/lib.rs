//! Devices, buffers, streams and launches. Use it through the `ironwarp` crate.

mod backend;
pub mod cache;
mod code;
mod error;
mod fault;
mod gpu;
mod graph;
mod images;
mod ipc;
mod launch;
mod memory;
mod message;
pub mod neighbours;
pub mod nrt;
mod registry;
mod report;
mod settings;
pub mod sim;
mod stream;

pub use code::{Code, Cubin};
pub use error::{CodeError, CopyBound, DriverError, Error, IpcError, Limit, Result, TensorError};
pub use fault::{FaultElement, FaultKind, KernelFault, Location, OtherThread};
pub use gpu::{
    ComputeCapability, DeviceLimits, Gpu, Gpus, MemoryUsage, Uuid, gpu, gpus, simulator,
};
pub use graph::Graph;
pub use ipc::{IpcHandle, IpcMapping, RawIpcHandle};
pub use launch::{
    Count, Dims, ForeignArgument, ForeignKernel, ForeignLaunch, Grid, Launch, Module, Pointer,
    PointerMut,
};
pub use memory::{
    Buffer, BufferMut, BufferReader, BufferWriter, DeviceBuffer, ManagedBuffer, MemoryKind,
    PinnedBuffer, Shaped, ShapedMut, Tiles, TilesMut, View, ViewMut,
};
pub use report::{KernelReport, MachineCode};
pub use stream::{Event, Stream, StreamFuture, synchronize};

/// What the macros expand to.
pub mod expansion {
    pub use crate::{
        code::{Declaration, Library},
        gpu::{cache_stats, recompile},
        images::{all_images, ptx},
        launch::{Argument, Config, Kernel, forall, grid, launch, max_resident_blocks},
        memory::check_lengths,
        registry::{Registered, Registration},
        report::report,
    };
}

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No code that could panic runs under our locks, so their data is whole even if one is poisoned.
#[inline(always)]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to standard error, without panicking if that is closed.
fn note(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "ironwarp: {message}");
}
