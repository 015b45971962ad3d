//! Untyped device memory.

use super::ordering::Uses;
use crate::{
    Error, Gpu, Result,
    backend::{Address, Memory},
};
use ironwarp_device::MAX_ALIGN;
use std::{alloc::Layout, ops::Range};

pub(crate) struct Allocation {
    pub(crate) gpu: Gpu,
    start: Address,
    bytes: usize,
    /// Before the memory, so that dropping it waits for them first.
    pub(super) uses: Uses,
    /// `None` if there are no bytes, as the driver refuses to allocate none.
    memory: Option<Box<dyn Memory>>,
}

/// The layout of a buffer's element.
pub(crate) const fn element<T>() -> Layout {
    const { assert!(align_of::<T>() <= MAX_ALIGN, "an element may be aligned to at most 256 bytes") };
    Layout::new::<T>()
}

impl Allocation {
    /// Room for `len` elements, with unspecified contents.
    pub(crate) fn new(gpu: Gpu, len: usize, element: Layout) -> Result<Self> {
        // Kernels rely on the length's bound too, which matters if the elements have no size.
        let bytes =
            len.checked_mul(element.size()).filter(|&bytes| bytes.max(len) <= isize::MAX as usize);
        let bytes = bytes.ok_or(Error::SizeOverflow { len, element_size: element.size() })?;
        let memory = match bytes {
            0 => None,
            _ => Some(
                gpu.backend()
                    .allocate(bytes)?
                    .ok_or(Error::OutOfMemory { requested: bytes, gpu })?,
            ),
        };
        let start = memory.as_ref().map_or(Address(MAX_ALIGN), |memory| memory.address());
        Ok(Self { gpu, start, bytes, uses: Uses::default(), memory })
    }

    pub(super) fn starts_zeroed(&self) -> bool {
        self.memory.as_ref().is_none_or(|memory| memory.starts_zeroed())
    }

    pub(crate) fn span(&self) -> Span<'_> {
        Span { allocation: self, offset: 0, bytes: self.bytes }
    }
}

/// Some bytes of an allocation.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(crate) allocation: &'a Allocation,
    offset: usize,
    pub(crate) bytes: usize,
}

impl Span<'_> {
    pub(crate) fn address(self) -> Address {
        self.allocation.start.offset(self.offset)
    }

    pub(super) fn range(self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }

    pub(super) fn part(self, bytes: Range<usize>) -> Self {
        assert!(bytes.start <= bytes.end && bytes.end <= self.bytes, "views clamp their ranges");
        Self { offset: self.offset + bytes.start, bytes: bytes.len(), ..self }
    }
}
