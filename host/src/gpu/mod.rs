//! The devices.

mod description;
mod kernels;
mod list;

pub use description::{DeviceLimits, MemoryUsage, Uuid};
pub use ironwarp_abi::ComputeCapability;
pub use kernels::{cache_stats, recompile};
pub use list::{Gpus, gpu, gpus, simulator};

use crate::{Result, backend::Backend, memory::Pool, nrt::Heap, settings::Settings};
use kernels::Kernels;
use std::{fmt, ptr};

/// One device: a GPU, or one that the simulator plays.
#[derive(Clone, Copy)]
pub struct Gpu(&'static Device);

/// Lasts as long as the process, so that no kernel or buffer can outlive its context.
struct Device {
    ordinal: usize,
    backend: Box<dyn Backend>,
    kernels: Kernels,
    pool: Pool,
    heap: Heap,
}

impl Gpu {
    fn new(ordinal: usize, backend: Box<dyn Backend>, settings: &Settings) -> Self {
        let (kernels, heap) = (Kernels::default(), Heap::new(settings));
        let pool = Pool::new(backend.properties().cache_bytes);
        Self(Box::leak(Box::new(Device { ordinal, backend, kernels, pool, heap })))
    }

    /// Its index in [`gpus`]. That of [`simulator`] is the length of that list.
    pub fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    /// Its model, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &'static str {
        &self.backend().properties().name
    }

    /// Names it in every process, as its ordinal may not.
    pub fn uuid(&self) -> Uuid {
        self.backend().properties().uuid
    }

    /// Its generation. The simulator gives an H100's.
    pub fn compute_capability(&self) -> ComputeCapability {
        self.backend().properties().generation
    }

    /// The most that any kernel may ask of it. The simulator has an H100's.
    pub fn limits(&self) -> DeviceLimits {
        self.backend().properties().limits
    }

    /// Whether the CPU simulator plays it.
    pub fn is_simulated(&self) -> bool {
        self.backend().properties().simulated
    }

    /// Its memory in bytes.
    pub fn total_memory(&self) -> usize {
        self.backend().properties().total_memory
    }

    /// How its memory is being used.
    pub fn memory(&self) -> Result<MemoryUsage> {
        let (in_use, cached) = self.pool().usage();
        let (free, total) = (self.backend().free_memory()?, self.total_memory());
        Ok(MemoryUsage { in_use, cached, free, total })
    }

    /// Gives the driver back the memory of dropped buffers, so that other libraries can have it.
    /// It waits for any work that still uses that memory.
    pub fn release_cached_memory(&self) {
        self.pool().release();
    }

    /// Whether it can reach `peer`'s memory directly. If not, copies pass through the host.
    pub fn can_access(&self, peer: Gpu) -> Result<bool> {
        Ok(*self == peer || self.backend().can_access(peer.backend())?)
    }

    pub(crate) fn pool(self) -> &'static Pool {
        &self.0.pool
    }

    /// Runs `attempt`, and again with nothing cached if the driver had no memory for it.
    #[inline(always)]
    pub(crate) fn with_room<T>(self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut is_first = true;
        loop {
            match attempt() {
                Err(error) if is_first && error.is_out_of_device_memory() => {
                    self.release_cached_memory()
                }
                Err(error) => return Err(error),
                Ok(value) => return Ok(value),
            }
            is_first = false;
        }
    }

    pub(crate) fn backend(self) -> &'static dyn Backend {
        &*self.0.backend
    }

    pub(crate) fn heap(self) -> &'static Heap {
        &self.0.heap
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Gpu {}

impl std::hash::Hash for Gpu {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        ptr::hash(self.0, state);
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {} ({})", self.ordinal(), self.name())
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
