//! The owner of device memory.

use super::{
    Buffer, Writable,
    methods::{readable, writable},
    transfer,
};
use crate::{
    backend::{Address, MemoryKind, Owner},
    capture,
    error::Result,
    gpu::Gpu,
    memory::{Allocation, Mode, Share, Span, checked_bytes, element, foreign},
    stream,
};
use ironwarp_device::{Element, Plain, is_element};
use std::marker::PhantomData;

/// Elements in a device's memory.
///
/// It can be dropped at any time: the memory lasts until the launches and copies that use it end.
pub struct DeviceBuffer<T> {
    share: Share,
    len: usize,
    /// For a foreign view of memory that is ours, which needs no owner to keep it alive.
    _owner: Option<Owner>,
    elements: PhantomData<T>,
}

impl<T: Plain> DeviceBuffer<T> {
    pub(crate) fn over(share: Share, len: usize) -> Self {
        share.span().allocation.note_element::<T>();
        Self { share, len, _owner: None, elements: PhantomData }
    }

    /// A buffer, and whether it happens to hold zeros.
    fn allocate(len: usize) -> Result<(Self, bool)> {
        let bytes = checked_bytes(len, element::<T>())?;
        let (allocation, is_zeroed) = Allocation::new(Gpu::current()?, MemoryKind::Device, bytes)?;
        Ok((Self::over(Share::whole(allocation), len), is_zeroed))
    }

    /// A copy of `elements`, on the current device.
    pub fn from_slice(elements: &[T]) -> Result<Self> {
        Self::from_buffer(elements)
    }

    /// A copy of any buffer, view or host slice, on the current device.
    pub fn from_buffer(source: &(impl Buffer<T> + ?Sized)) -> Result<Self> {
        check_made_now::<T>()?;
        let from = source.region();
        let (mut buffer, _) = Self::allocate(from.len)?;
        // SAFETY: both hold `T`, and the destination is borrowed mutably.
        unsafe {
            transfer::copy(&*stream::default_track(buffer.gpu())?, from, buffer.region_mut())
        }?;
        Ok(buffer)
    }
}

impl<T: Element> DeviceBuffer<T> {
    /// `len` elements whose bytes are all zero, on the current device.
    pub fn zeroed(len: usize) -> Result<Self> {
        let (buffer, is_zeroed) = Self::allocate(len)?;
        let span = buffer.span();
        // SAFETY: the pattern is of one byte.
        unsafe { transfer::prepare(span, if is_zeroed { &[] } else { &[0] }) }?;
        if capture::is_capturing() {
            // SAFETY: nothing else has the bytes.
            unsafe { transfer::fill(&*stream::default_track(buffer.gpu())?, span, 0_u8) }?;
        }
        Ok(buffer)
    }

    /// `len` elements with any values, such as a dropped buffer's, on the current device. It saves
    /// the cost of zeroing an output that is about to be written in full.
    pub fn unspecified(len: usize) -> Result<Self> {
        let (buffer, _) = Self::allocate(len)?;
        // SAFETY: there is no pattern.
        unsafe { transfer::prepare(buffer.span(), &[]) }.map(|()| buffer)
    }

    /// A view of `len` elements of device, pinned or managed memory that something else owns, on
    /// whichever device holds them. It keeps `owner`, which may be `()`, until their uses have ended.
    ///
    /// It fails if the driver knows of no such memory. On the simulator, the address must be from
    /// one of ironwarp's own buffers. If `len` is 0, the address may be anything.
    ///
    /// # Safety
    ///
    /// The memory must last until `owner` is dropped. While work on this view is queued, nothing
    /// else may write the elements, nor read those that it writes. ironwarp sees to that only for its
    /// own queued work on its own memory: not for other libraries, and not for host references.
    pub unsafe fn from_raw_parts(
        start: *mut T,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        let (share, _owner) =
            foreign::adopt(Address::of(start), len, element::<T>(), Box::new(owner))?;
        Ok(Self { _owner, ..Self::over(share, len) })
    }
}

impl<T> DeviceBuffer<T> {
    pub(crate) fn span(&self) -> Span<'_> {
        self.share.span()
    }
}

/// A buffer that is made during a capture holds any bits until the graph has run.
fn check_made_now<T>() -> Result<()> {
    let operation = "make a buffer whose elements are not valid for any bits";
    if is_element::<T>() { Ok(()) } else { capture::forbid(operation) }
}

/// `len` copies of `value`, on the current device. In a graph, it is filled at once and again in each replay.
pub fn filled<T: Plain>(len: usize, mut value: T) -> Result<DeviceBuffer<T>> {
    let (buffer, _) = DeviceBuffer::allocate(len)?;
    // SAFETY: the span is of `T`s, and nothing else has it.
    unsafe {
        transfer::prepare(buffer.span(), transfer::frozen_bytes(&mut value))?;
        if capture::is_capturing() {
            transfer::fill(&*stream::default_track(buffer.gpu())?, buffer.span(), value)?;
        }
    }
    Ok(buffer)
}

/// The same buffer, as what it holds. Unless that is valid for any bits, it waits for the work that writes it,
/// and fails if that has.
///
/// # Safety
///
/// `T` must have the layout of `Raw`, and the queued work must make each element a valid `T` unless it fails.
pub unsafe fn assume_written<Raw, T: Plain>(buffer: DeviceBuffer<Raw>) -> Result<DeviceBuffer<T>> {
    check_made_now::<T>()?;
    if !is_element::<T>() {
        buffer.span().settle(Mode::Read)?;
    }
    Ok(DeviceBuffer::over(buffer.share, buffer.len))
}

readable!(DeviceBuffer<T>, '_);
writable!(DeviceBuffer<T>);
