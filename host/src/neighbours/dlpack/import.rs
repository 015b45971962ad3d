//! Checks another library's description of a tensor, and finds its memory.

use super::{
    Access, Axes, Managed, Tensor,
    raw::{Description, Owned},
};
use crate::{
    backend::{Address, MemoryKind},
    buffer::layout,
    error::Result,
    gpu::Gpu,
    memory::foreign,
    neighbours::untyped::{Bytes, Device, malformed},
};
use std::{ptr::NonNull, slice, sync::Arc};

/// Whether a tensor's description is checked against what the driver knows of its memory.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::neighbours) enum Trust {
    AskDriver,
    /// That is quicker, and allows memory that a graph has yet to allocate.
    #[cfg_attr(not(feature = "pyo3"), allow(dead_code))]
    Producer,
}

fn row_major(shape: &[usize]) -> Axes<isize> {
    let stride = |axis: usize| {
        shape[axis + 1..].iter().fold(1_isize, |it, &extent| it.saturating_mul(extent as isize))
    };
    (0..shape.len()).map(stride).collect()
}

/// Its shape and its strides.
///
/// # Safety
///
/// The description must be valid.
unsafe fn axes(
    Description { rank, data_type, shape, strides, .. }: Description,
) -> Result<(Axes<usize>, Axes<isize>)> {
    let rank =
        usize::try_from(rank).map_err(|_| malformed("a tensor has a negative number of axes"))?;
    // SAFETY: each is null, or has a number for each axis.
    let [shape, strides] = [shape, strides]
        .map(|it| (!it.is_null()).then(|| unsafe { slice::from_raw_parts(it, rank) }));
    let shape = shape
        .or((rank == 0).then_some(&[]))
        .and_then(|it| it.iter().map(|&extent| extent.try_into().ok()).collect());
    let shape: Axes<usize> =
        shape.ok_or_else(|| malformed("a tensor's shape is missing or negative"))?;
    // CuPy divides a negative stride's bytes as an unsigned number. This gives the same addresses.
    let size = isize::from(data_type.bits / 8).max(1);
    let signed = |&stride: &i64| (stride as isize).wrapping_mul(size) / size;
    let strides = strides.map_or_else(|| row_major(&shape), |it| it.iter().map(signed).collect());
    Ok((shape, strides))
}

impl Tensor {
    /// If it is on the CPU, it is for the device that `for_cpu` gives.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub(in crate::neighbours) unsafe fn take_over<M: Managed>(
        managed: NonNull<M>,
        for_cpu: fn() -> Result<Gpu>,
        trust: Trust,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let owner = unsafe { Owned::new(managed) };
        let (description, is_read_only) = owner.describe()?;
        let Description { data, device, data_type, byte_offset, .. } = description;
        // SAFETY: the caller's promise.
        let (shape, strides) = unsafe { axes(description) }?;
        let (overflow, bits) = (
            || malformed("a tensor's size overflows"),
            usize::from(data_type.bits) * usize::from(data_type.lanes),
        );
        // From the middle, there is room to reach either way.
        const MIDDLE: usize = usize::MAX / 2;
        let reach = layout::reach(MIDDLE, &shape, &strides).ok_or_else(overflow)?;
        let (first, len) = (if reach.is_empty() { 0 } else { MIDDLE - reach.start }, reach.len());
        let bytes = len.checked_mul(bits).ok_or_else(overflow)?.div_ceil(8);
        let start =
            data.wrapping_byte_add(byte_offset as usize).wrapping_byte_sub(first * bits / 8);
        let (start, owner) = (Address::of(start), Box::new(owner));
        if data.is_null() && bytes != 0 {
            return Err(malformed("a tensor has elements but no memory"));
        }
        let gpu = if device.kind == Device::CPU { for_cpu() } else { device.find() }?;
        let is_trusted = match device.kind {
            Device::CPU => gpu.is_simulated(),
            _ => trust == Trust::Producer && device == Device::new(gpu, MemoryKind::Device),
        };
        let bytes = if is_trusted {
            // SAFETY: the caller's promise, and the allocation keeps the owner.
            let (share, owner) = unsafe { foreign::adopt_unchecked(gpu, start, bytes, owner) }?;
            Bytes::new(share.span(), Arc::new(owner))
        } else if device.kind == Device::CPU && gpu.is_emulated() {
            // It exports its own memory as the CPU's, and can use no other.
            Bytes::adopt(Device::new(gpu, MemoryKind::Device), start, bytes, owner)?
        } else {
            Bytes::adopt(device, start, bytes, owner)?
        };
        let access = if is_read_only { Access::ReadOnly } else { Access::Write };
        Ok(Self { loan: None, bytes, data_type, shape, strides, first, len, access })
    }
}
