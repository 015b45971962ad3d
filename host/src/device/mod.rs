//! The devices, each with its backend and nothing more.

mod list;

pub use list::{Gpus, gpu, gpus, simulator};

pub(crate) use list::Current;

use crate::{
    backend::Backend,
    error::Result,
    gpu::{Gpu, PerGpu},
};

static BACKENDS: PerGpu<&'static dyn Backend> = PerGpu::new();

fn install(ordinal: usize, backend: Box<dyn Backend>) -> Gpu {
    let backend = &*Box::leak(backend);
    let gpu = Gpu::new(ordinal, backend.properties());
    BACKENDS.of(gpu, || backend);
    gpu
}

impl Gpu {
    /// Whether it can reach `peer`'s memory directly. If not, copies pass through the host.
    pub fn can_access(&self, peer: Gpu) -> Result<bool> {
        Ok(*self == peer || self.backend().can_access(peer.backend())?)
    }

    #[inline]
    pub(crate) fn backend(self) -> &'static dyn Backend {
        *BACKENDS.of(self, || unreachable!("only `install` makes a device"))
    }
}

/// Whether the copies that `gpu` has made to or from `peer` have been direct.
pub fn has_copied_directly(gpu: Gpu, peer: Gpu) -> bool {
    gpu.backend().is_connected(peer.backend())
}
