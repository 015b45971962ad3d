//! cudarc's slices as buffers: for good, or until their work has ended.

use crate::{
    buffer::{DeviceBuffer, View, ViewMut},
    error::{Error, Result},
    memory::Mode,
    neighbours::loan::take_turn,
    stream::Stream,
};
use ::cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, sys,
};
use ironwarp_device::Element;
use std::{
    ptr,
    sync::{Arc, OnceLock},
};

/// A buffer over memory that work on `stream` may still be writing.
///
/// # Safety
///
/// As for [`DeviceBuffer::from_raw_parts`].
unsafe fn adopt<T: Element>(
    start: sys::CUdeviceptr,
    len: usize,
    stream: &Stream,
    owner: impl Send + Sync + 'static,
) -> Result<DeviceBuffer<T>> {
    // SAFETY: the caller's promise.
    let buffer = stream.gpu().scope(|| unsafe {
        DeviceBuffer::from_raw_parts(ptr::with_exposed_provenance_mut(start as usize), len, owner)
    })?;
    take_turn(stream, (buffer.span(), Mode::Write)).map(|()| buffer)
}

impl<T: Element> DeviceBuffer<T> {
    /// Takes over a slice, which it frees when it is dropped. If that fails, the slice is given back.
    #[allow(clippy::result_large_err, reason = "it is called once for each buffer")]
    pub fn from_cudarc(mut slice: CudaSlice<T>) -> Result<Self, (Error, CudaSlice<T>)> {
        let (theirs, len, owner) =
            (Arc::clone(slice.stream()), slice.len(), Arc::new(OnceLock::new()));
        let start = slice.device_ptr_mut(&theirs).0;
        match Stream::from_cudarc(&theirs)
            // SAFETY: the owner gets the slice, so nothing else can use it.
            .and_then(|stream| unsafe { adopt(start, len, &stream, Arc::clone(&owner)) })
        {
            Ok(buffer) => {
                owner.get_or_init(|| slice);
                Ok(buffer)
            }
            Err(error) => Err((error, slice)),
        }
    }
}

/// Gives `body` a buffer over borrowed memory, then waits for the work that it has queued on that.
///
/// # Safety
///
/// The memory must hold `len` elements, and be borrowed as `body` uses it.
unsafe fn borrow<T: Element, R>(
    start: sys::CUdeviceptr,
    len: usize,
    stream: &Arc<CudaStream>,
    body: impl FnOnce(&mut DeviceBuffer<T>) -> Result<R>,
) -> Result<R> {
    struct Awaited<T>(DeviceBuffer<T>);
    impl<T> Drop for Awaited<T> {
        fn drop(&mut self) {
            // A graph may still hold it.
            self.0.span().allocation.end_loan();
            self.0.span().await_uses();
        }
    }
    // SAFETY: the caller's promise, and the loan's end makes every later use fail.
    let mut loan = Awaited(unsafe { adopt(start, len, &Stream::from_cudarc(stream)?, ()) }?);
    loan.0.span().allocation.start_loan();
    let result = body(&mut loan.0)?;
    loan.0.span().settle(Mode::Write).map(|()| result)
}

mod sealed {
    pub trait Slice<T> {}
}

/// One of cudarc's own slices or views. Its traits are safe to implement, so no other type's address is trusted.
pub trait Slice<T>: sealed::Slice<T> + DevicePtr<T> {}

impl<T, S: sealed::Slice<T> + DevicePtr<T>> Slice<T> for S {}
impl<T> sealed::Slice<T> for CudaSlice<T> {}
impl<T> sealed::Slice<T> for CudaView<'_, T> {}
impl<T> sealed::Slice<T> for CudaViewMut<'_, T> {}

/// Runs `body` on a view of a slice, and waits for the work that it queues on that. [`scope`](super::scope) does not wait.
pub fn with_view<T: Element, R>(
    slice: &impl Slice<T>,
    body: impl FnOnce(View<'_, T>) -> Result<R>,
) -> Result<R> {
    let (start, _use) = slice.device_ptr(slice.stream());
    // SAFETY: it is borrowed for as long.
    unsafe { borrow(start, slice.len(), slice.stream(), |buffer| body(buffer.slice(..))) }
}

/// [`with_view`], for work that writes.
pub fn with_view_mut<T: Element, R>(
    slice: &mut (impl Slice<T> + DevicePtrMut<T>),
    body: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let (stream, len) = (Arc::clone(slice.stream()), slice.len());
    let (start, _use) = slice.device_ptr_mut(&stream);
    // SAFETY: it is borrowed mutably for as long.
    unsafe { borrow(start, len, &stream, |buffer| body(buffer.slice_mut(..))) }
}
