//! The seam between the host's bookkeeping and what runs the work: the CUDA driver or the simulator.
//!
//! An object is only ever given others of its own device.

pub(crate) mod cuda;
pub(crate) mod sim;

use crate::{KernelFault, Result, images::Embedded, lane::Ticket};
use ironwarp_abi::{Geometry, RawArgument, Record};
use std::{any::Any, ops::RangeInclusive, sync::Arc};

/// An address on a device. The simulator's are the host's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address(pub(crate) usize);

impl Address {
    pub(crate) fn offset(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    pub(crate) fn as_pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

pub(crate) struct Properties {
    pub(crate) name: String,
    pub(crate) simulated: bool,
    pub(crate) total_memory: usize,
}

pub(crate) trait Backend: Send + Sync {
    fn properties(&self) -> &Properties;

    /// At least one byte, aligned for any element, with unspecified contents. `None` if it is full.
    fn allocate(&'static self, bytes: usize) -> Result<Option<Box<dyn Memory>>>;

    fn queue(&'static self) -> Result<Arc<dyn Queue>>;

    fn load(&'static self, record: &'static Record, code: Embedded) -> Result<Box<dyn Function>>;
}

/// Freed on drop, which must wait until no queue is using it.
pub(crate) trait Memory: Send + Sync {
    fn address(&self) -> Address;

    /// Whether it held only zeros when it was allocated.
    fn starts_zeroed(&self) -> bool {
        false
    }
}

/// What a copy reads and writes.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    Upload { from: *const u8, to: Address },
    Download { from: Address, to: *mut u8 },
    Within { from: Address, to: Address },
}

/// Runs operations in order. Each may still be running when its method returns.
pub(crate) trait Queue: Any + Send + Sync {
    /// # Safety
    ///
    /// Both ends must hold `bytes` bytes that do not overlap, until the copy has run.
    unsafe fn copy(&self, route: Route, bytes: usize) -> Result<()>;

    /// # Safety
    ///
    /// `start` must hold `bytes` bytes until they have been written.
    unsafe fn zero(&self, start: Address, bytes: usize) -> Result<()>;

    /// Makes later operations wait for all that `other` holds now.
    fn follow(&self, other: &dyn Queue) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    fn is_idle(&self) -> bool;

    fn launcher(self: Arc<Self>) -> Result<Box<dyn Launcher>>;
}

/// A kernel that is loaded on a device.
pub(crate) trait Function: Any + Send + Sync {
    fn max_block_threads(&self) -> u32;

    fn max_shared_bytes(&self) -> u32;

    /// The block size that keeps the most threads resident.
    fn best_block_threads(&self, shared_bytes: u32) -> Result<u32>;
}

/// Launches on a queue, and holds the first fault of those launches. Drop it only once they end.
pub(crate) trait Launcher: Send {
    /// # Safety
    ///
    /// The arguments must be fit for the function's parameters, and their memory must stay so until
    /// the launch has run.
    unsafe fn launch(
        &mut self,
        function: &'static dyn Function,
        geometry: Geometry,
        arguments: &[RawArgument],
        ticket: Ticket,
    ) -> Result<()>;

    /// Prints what the launches so far have printed, waiting for them if there is any such launch.
    fn flush_output(&mut self) -> Result<()>;

    /// From the first launch that has failed to the latest.
    fn failed(&self) -> Option<RangeInclusive<Ticket>>;

    /// The fault of the first. Call it only once that launch has ended.
    fn fault(&self) -> Result<Option<KernelFault>>;

    /// Call it only while no launch is running.
    fn clear_fault(&mut self);
}

/// The concrete type of an object of the same backend.
fn downcast<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("an object is used only on its own device")
}
