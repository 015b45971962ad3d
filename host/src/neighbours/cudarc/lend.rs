//! Our buffers as cudarc's slices.

use crate::{
    buffer::{Buffer, BufferMut, Region},
    capture,
    error::{Result, TensorError},
    memory::{Mode, Share},
    neighbours::{loan::take_turn, on_gpu::on_gpu},
    stream::Stream,
};
use ::cudarc::driver::{
    CudaSlice, CudaStream, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop, sys,
};
use ironwarp_device::Element;
use std::{marker::PhantomData, mem::ManuallyDrop, ops::Deref, sync::Arc};

/// A buffer that cudarc may read until this is dropped. It derefs to a [`CudaSlice`].
pub struct Lent<'a, T> {
    slice: ManuallyDrop<CudaSlice<T>>,
    memory: Share,
    mode: Mode,
    stream: Stream,
    borrow: PhantomData<&'a [T]>,
}

/// A buffer that cudarc may also write.
pub struct LentMut<'a, T>(Lent<'a, T>);

/// Lends a buffer or a view, not pinned or managed, to cudarc's work on `stream`.
///
/// It fails if the elements are poisoned, and so waits for any launch that they come from.
pub fn lend<'a, T: Element>(
    buffer: &'a (impl Buffer<T> + ?Sized),
    stream: &Arc<CudaStream>,
) -> Result<Lent<'a, T>> {
    Lent::new(buffer.region(), Mode::Read, stream)
}

/// [`lend`], for work that writes.
pub fn lend_mut<'a, T: Element>(
    buffer: &'a mut (impl BufferMut<T> + ?Sized),
    stream: &Arc<CudaStream>,
) -> Result<LentMut<'a, T>> {
    Lent::new(buffer.region_mut(), Mode::Write, stream).map(LentMut)
}

impl<'a, T> Lent<'a, T> {
    fn new(region: Region<'a>, mode: Mode, theirs: &Arc<CudaStream>) -> Result<Self> {
        let (span, stream) = (on_gpu(region)?, Stream::from_cudarc(theirs)?);
        // Were the guard forgotten, the host could hold a reference into what cudarc's work still uses.
        if span.allocation.kind.is_host_accessible() {
            let (expected, found) = ("a GPU alone".into(), "the host too".into());
            return Err(TensorError::Device { expected, found }.into());
        }
        capture::forbid("use another library")?;
        if mode == Mode::Write {
            span.note_write();
        }
        span.check_sound(|_| false)?;
        take_turn(&stream, (span, mode))?;
        // SAFETY: the share keeps the elements alive, and the slice never frees them.
        let mut slice =
            unsafe { theirs.upgrade_device_ptr(span.expose().0 as sys::CUdeviceptr, region.len) };
        // So that cudarc's other streams follow this one.
        drop(slice.device_ptr_mut(theirs));
        Ok(Self {
            slice: ManuallyDrop::new(slice),
            memory: span.share(),
            mode,
            stream,
            borrow: PhantomData,
        })
    }
}

impl<T> Drop for Lent<'_, T> {
    fn drop(&mut self) {
        // SAFETY: it has no more uses. Leaking it makes its stream follow any other that has used it.
        unsafe { ManuallyDrop::take(&mut self.slice) }.leak();
        if take_turn(&self.stream, (self.memory.span(), self.mode)).is_err() {
            // This fails only if the context is lost, and then nothing is running.
            _ = self.stream.track().queue.synchronize();
        }
    }
}

impl<T> LentMut<'_, T> {
    /// What cudarc's launches take.
    pub fn as_view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.0.slice.as_view_mut()
    }
}

macro_rules! slices {
    ($($name:ident: $($field:tt).*;)*) => {$(
        impl<T> Deref for $name<'_, T> {
            type Target = CudaSlice<T>;

            fn deref(&self) -> &CudaSlice<T> {
                &self$(.$field)*
            }
        }

        impl<T> DeviceSlice<T> for $name<'_, T> {
            fn len(&self) -> usize {
                CudaSlice::len(self)
            }

            fn stream(&self) -> &Arc<CudaStream> {
                CudaSlice::stream(self)
            }
        }

        impl<T> DevicePtr<T> for $name<'_, T> {
            fn device_ptr<'s>(&'s self, stream: &'s CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'s>) {
                (**self).device_ptr(stream)
            }
        }
    )*};
}

slices! {
    Lent: slice;
    LentMut: 0 .slice;
}

impl<T> DevicePtrMut<T> for LentMut<'_, T> {
    fn device_ptr_mut<'s>(
        &'s mut self,
        stream: &'s CudaStream,
    ) -> (sys::CUdeviceptr, SyncOnDrop<'s>) {
        self.0.slice.device_ptr_mut(stream)
    }
}
