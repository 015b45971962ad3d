//! Memory whose element type and device are known only at run time, as Arrow and DLPack give it.

use crate::{
    backend::{Address, MemoryKind, Owner},
    buffer::View,
    device::gpus,
    error::{Error, Result, TensorError},
    gpu::Gpu,
    memory::{Share, Span, checked_bytes, element, foreign},
};
use ironwarp_device::Element;
use std::{alloc::Layout, fmt, sync::Arc};

pub(super) fn malformed(reason: impl Into<String>) -> Error {
    TensorError::Malformed { reason: reason.into() }.into()
}

/// A device as both formats name one.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Device {
    pub(super) kind: i32,
    pub(super) id: i32,
}

impl Device {
    pub(super) const CPU: i32 = 1;
    const CUDA: i32 = 2;
    const PINNED: i32 = 3;
    const MANAGED: i32 = 13;

    pub(super) fn new(gpu: Gpu, kind: MemoryKind) -> Self {
        match kind {
            MemoryKind::Device => Self { kind: Self::CUDA, id: gpu.properties().id },
            MemoryKind::Pinned => Self { kind: Self::PINNED, id: 0 },
            MemoryKind::Managed => Self { kind: Self::MANAGED, id: 0 },
        }
    }

    /// The current one, if several would do.
    pub(super) fn find(self) -> Result<Gpu> {
        let holds = |&gpu: &Gpu| {
            matches!(self.kind, Self::PINNED | Self::MANAGED)
                || Self::new(gpu, MemoryKind::Device) == self
        };
        let found = [Gpu::current()?].into_iter().chain(gpus()?).find(holds);
        found.ok_or_else(|| self.mismatch("one of this process's CUDA devices"))
    }

    fn mismatch(self, expected: impl Into<String>) -> Error {
        TensorError::Device { expected: expected.into(), found: self.to_string() }.into()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Self::CPU => f.write_str("the CPU"),
            Self::CUDA => write!(f, "CUDA device {}", self.id),
            kind => write!(f, "device {} of type {kind}", self.id),
        }
    }
}

/// Some bytes, and whatever keeps them as they are.
#[derive(Clone)]
pub(super) struct Bytes {
    /// First, as dropping it waits for the work that uses them.
    share: Share,
    _owner: Arc<dyn Send + Sync>,
}

impl Bytes {
    pub(super) fn new(span: Span<'_>, owner: Arc<dyn Send + Sync>) -> Self {
        Self { share: span.share(), _owner: owner }
    }

    /// Another library's, which it says are on `device`.
    pub(super) fn adopt(
        device: Device,
        start: Address,
        bytes: usize,
        owner: Owner,
    ) -> Result<Self> {
        let gpu = device.find()?;
        let (share, owner) =
            gpu.scope(|| foreign::adopt(start, bytes, Layout::new::<u8>(), owner))?;
        let allocation = share.span().allocation;
        if !allocation.kind.is_host_accessible() && allocation.gpu.uuid() != gpu.uuid() {
            return Err(device.mismatch(format!("{}, which has its address", allocation.gpu)));
        }
        Ok(Self::new(share.span(), Arc::new(owner)))
    }

    pub(super) fn span(&self) -> Span<'_> {
        self.share.span()
    }

    /// `len` elements, from number `first`.
    pub(super) fn view<T: Element>(&self, first: usize, len: usize) -> Result<View<'_, T>> {
        let [offset, bytes] = [first, len].map(|count| checked_bytes(count, element::<T>()));
        let span = self
            .span()
            .checked_part(offset?, bytes?)
            .ok_or_else(|| malformed("a buffer is too short for its array"))?;
        View::aligned(span, len)
    }
}
