//! Devices, buffers, streams and launches. Use it through the `ironwarp` crate.

mod backend;
mod error;
mod fault;
mod gpu;
mod images;
mod lane;
mod launch;
mod memory;
mod message;
mod settings;
mod stream;

pub use error::{DriverError, Error, Limit, Result};
pub use fault::{FaultKind, KernelFault, Location};
pub use gpu::{Gpu, Gpus, gpus};
pub use launch::{Count, Dims, Grid, Launch, Pointer, PointerMut};
pub use memory::{Buffer, BufferMut, DeviceBuffer, Shaped, ShapedMut, View, ViewMut};
pub use stream::{Stream, synchronize};

/// What the macros expand to.
pub mod expansion {
    pub use crate::{
        images::{Registration, all_images, ptx},
        launch::{Argument, Config, Kernel, forall, grid, launch},
    };
}

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No code that could panic runs under our locks, so their data is whole even if one is poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to standard error, without panicking if that is closed.
fn note(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "ironwarp: {message}");
}
