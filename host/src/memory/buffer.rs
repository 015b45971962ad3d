//! The owner of device memory.

use super::{Allocation, Span, allocation, transfer, view};
use crate::{Gpu, Result, stream};
use ironwarp_device::Element;
use std::marker::PhantomData;

/// Elements in a device's memory.
///
/// Dropping it waits for the launches and copies that use it, then frees the memory.
pub struct DeviceBuffer<T> {
    allocation: Allocation,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Element> DeviceBuffer<T> {
    fn unspecified(len: usize) -> Result<Self> {
        let allocation = Allocation::new(Gpu::current()?, len, allocation::element::<T>())?;
        Ok(Self { allocation, len, elements: PhantomData })
    }

    /// `len` elements whose bytes are all zero, on the current device.
    pub fn zeroed(len: usize) -> Result<Self> {
        let buffer = Self::unspecified(len)?;
        if !buffer.allocation.starts_zeroed() {
            transfer::zero(&stream::default_lane(buffer.gpu())?, buffer.span())?;
        }
        Ok(buffer)
    }

    /// A copy of `elements`, on the current device.
    pub fn from_slice(elements: &[T]) -> Result<Self> {
        let buffer = Self::unspecified(elements.len())?;
        let lane = stream::default_lane(buffer.gpu())?;
        // SAFETY: the buffer has the size of the slice.
        unsafe { transfer::upload(&lane, elements.as_ptr().cast(), buffer.span()) }?;
        Ok(buffer)
    }
}

impl<T> DeviceBuffer<T> {
    fn span(&self) -> Span<'_> {
        self.allocation.span()
    }
}

view::readable!(DeviceBuffer<T>, '_);
view::writable!(DeviceBuffer<T>);
