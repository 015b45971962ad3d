//! The seam between the host's bookkeeping and what runs the work: the CUDA driver or the simulator.

mod command;
pub(crate) mod cuda;
mod function;
mod guest;
mod host_memory;
mod launcher;
#[cfg(target_os = "linux")]
mod sharing;
pub(crate) mod sim;

pub(crate) use command::{Call, Command, Route, Stored};
pub(crate) use function::{Entry, Function, Kernel, LoadedModule, check_local_bytes};
pub(crate) use guest::{CaptureId, Guest};
pub(crate) use launcher::{Compiled, Fault, Issuer, Launcher, Receipt, Ticket};

use crate::{
    code::Assembler,
    error::{Error, Result},
    gpu::Properties,
};
use host_memory::host_memory;
use std::{any::Any, ffi::c_void, sync::Arc};

/// Where a buffer's elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// In one device's memory.
    Device,
    /// In host memory that is locked in place, and that every device can address.
    Pinned,
    /// Wherever they were last used: the driver moves them.
    Managed,
}

impl MemoryKind {
    /// Whether the CPU can read such memory in place.
    pub fn is_host_accessible(self) -> bool {
        self != Self::Device
    }
}

/// An address that a device can use. No two devices' are equal, and the simulator's are the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address(pub(crate) usize);

impl Address {
    pub(crate) fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub(crate) fn offset(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    pub(crate) fn as_pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// Names a whole allocation to another process. On a GPU it is a `CUipcMemHandle`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ExportKey(pub(crate) [u8; 64]);

/// An array that the copy engine moves one panel at a time.
#[derive(Clone, Copy)]
pub(crate) struct Panels<'a> {
    pub(crate) start: Address,
    pub(crate) element_bytes: usize,
    /// From the last axis to the first.
    pub(crate) extents: &'a [usize],
    /// In the same order, and in elements.
    pub(crate) strides: &'a [usize],
    /// Those of a panel.
    pub(crate) rows: usize,
    pub(crate) row_bytes: usize,
}

pub(crate) trait Backend: Any + Send + Sync {
    fn properties(&self) -> &Properties;

    /// Fails if an earlier error has ruined the device.
    fn check_context(&self) -> Result<()>;

    /// Runs `body` with the device's context current, for another library.
    #[cfg(any(feature = "arrow", feature = "cublas", feature = "cufft", feature = "nccl"))]
    fn with_context(&self, _body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        Err(Error::Unsupported { what: "other libraries' GPU work on the simulator" })
    }

    /// Waits for all of its work, whichever library has queued that.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// A word that each launch sets as it fails, if launches can fail after they return.
    #[cfg(any(feature = "cudarc", feature = "pyo3"))]
    fn alarm(&'static self) -> Result<Option<&'static std::sync::atomic::AtomicU64>> {
        Ok(None)
    }

    fn free_memory(&self) -> Result<usize>;

    /// At least one byte, aligned for any element, with unspecified contents. `None` if it is full.
    fn allocate(&'static self, kind: MemoryKind, bytes: usize) -> Result<Option<Box<dyn Memory>>>;

    /// Another library's allocation on this device, if `address` is in one. It is not freed on drop.
    fn adopt(&'static self, address: Address) -> Result<Option<Box<dyn Memory>>>;

    /// Maps what another process exported from this device or from a peer.
    fn import(&'static self, key: &ExportKey) -> Result<Box<dyn Memory>>;

    fn can_access(&self, peer: &dyn Backend) -> Result<bool>;

    /// Makes this device's copies to and from `peer` direct, if they can be.
    fn connect(&self, peer: &dyn Backend) -> Result<()>;

    /// Whether that has been done, and has worked.
    fn is_connected(&self, peer: &dyn Backend) -> bool;

    fn queue(&'static self) -> Result<Arc<dyn Queue>>;

    /// # Safety
    ///
    /// The stream must last as long as `owner`.
    unsafe fn adopt_queue(&'static self, raw: *mut c_void, owner: Owner) -> Result<Arc<dyn Queue>>;

    /// What its copy engine needs to know, if it has one.
    fn map_panels(&self, _: Panels<'_>) -> Result<[u64; 16]> {
        Ok([0; 16])
    }

    /// `None` if it has no use for machine code.
    fn assembler(&self) -> Option<&dyn Assembler>;

    /// Each of `programs` is what its assembler made, or PTX that ends in NUL. It gets none if it has no assembler.
    fn load(&'static self, kernel: Kernel, programs: &[Vec<u8>]) -> Result<Function>;

    /// `image` is a whole cubin or fatbin.
    fn load_module(&'static self, image: &[u8]) -> Result<Box<dyn LoadedModule>>;
}

/// Whatever keeps another library's memory or stream alive.
pub(crate) type Owner = Box<dyn Send + Sync>;

/// A whole allocation. Drop it only once no queue is using it.
pub(crate) trait Memory: Send + Sync {
    fn address(&self) -> Address;

    fn bytes(&self) -> usize;

    fn kind(&self) -> MemoryKind;

    /// Whether it held only zeros when it was allocated.
    fn starts_zeroed(&self) -> bool {
        false
    }

    /// False if it was adopted, and its owner has freed it.
    fn is_live(&self) -> bool {
        true
    }

    /// False in a part of another library's reservation that has no memory.
    fn is_mapped_at(&self, _: Address) -> bool {
        true
    }

    /// Call it only for the device's own memory.
    fn export(&self) -> Result<ExportKey>;
}

/// Runs operations in order. Each may still be running when its method returns.
pub(crate) trait Queue: Any + Send + Sync {
    /// # Safety
    ///
    /// Both ends must hold `bytes` bytes that do not overlap, until the copy has run.
    unsafe fn copy(&self, route: Route, bytes: usize) -> Result<()>;

    /// Repeats `pattern`, whose length divides `bytes`.
    ///
    /// # Safety
    ///
    /// `start` must hold `bytes` bytes until they have been written.
    unsafe fn fill(&self, start: Address, pattern: &[u8], bytes: usize) -> Result<()>;

    /// Makes later operations wait for all that `other`, on any device, holds now.
    fn follow(&self, other: &dyn Queue) -> Result<()>;

    /// Marks the end of what it holds now.
    fn mark(&self, purpose: Purpose) -> Result<Box<dyn Marker>>;

    /// Makes later operations wait for a marker of any device.
    fn follow_marker(&self, marker: &dyn Marker) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    fn is_idle(&self) -> bool;

    /// Whether another library is recording it in a graph.
    fn is_captured(&self) -> Result<bool> {
        Ok(false)
    }

    /// `operation` completes "cannot …".
    fn check_not_captured(&self, operation: &'static str) -> Result<()> {
        if self.is_captured()? { Err(Error::Capture { operation }) } else { Ok(()) }
    }

    /// The capture that it is in. This is slower than [`is_captured`](Self::is_captured).
    fn capture(&self) -> Result<Option<CaptureId>> {
        Ok(None)
    }

    /// Starts a part in the graph that it is being captured in.
    fn join_capture(self: Arc<Self>) -> Result<Box<dyn Guest>> {
        Err(Error::Unsupported { what: "other libraries' graphs on the simulator" })
    }

    fn as_raw(&self) -> *mut c_void;

    fn launcher(self: Arc<Self>) -> Result<Box<dyn Launcher>>;
}

/// What a marker is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Ordering,
    Timing,
    /// A thread waits for it without spinning.
    Sleeping,
}

/// A place in a queue.
pub(crate) trait Marker: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// Both must be for timing, of one device, and reached. It is negative if `earlier` was not.
    fn seconds_since(&self, earlier: &dyn Marker) -> Result<f64>;
}

/// The steps that spread the first `filled` of `bytes` over the rest, each as how many bytes are
/// filled and how many more to copy from the start.
fn doublings(filled: usize, bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    std::iter::successors(Some(filled), |filled| filled.checked_mul(2))
        .take_while(move |&filled| filled < bytes)
        .map(move |filled| (filled, filled.min(bytes - filled)))
}

/// The concrete type of an object of the same device.
fn downcast<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("an object is used only on its own device")
}

#[cfg(not(target_os = "linux"))]
mod sharing {
    use crate::{
        backend::ExportKey,
        error::{IpcError, Result},
    };
    use memmap2::MmapRaw;
    use std::fs::File;

    pub(super) unsafe fn share(_: &MmapRaw) -> Result<(File, ExportKey)> {
        Err(IpcError::UnsupportedOs.into())
    }

    pub(super) fn open(_: &ExportKey) -> Result<MmapRaw> {
        Err(IpcError::UnsupportedOs.into())
    }
}
