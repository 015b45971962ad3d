//! Our arrays as tensors.

use super::{
    Managed, Scalar, data_type,
    raw::{self, Description},
};
use crate::{
    buffer::{Layout, Shaped, ShapedMut, StridedView, StridedViewMut},
    capture,
    error::Result,
    memory::Mode,
    neighbours::untyped::Device,
};
use std::ptr::NonNull;

impl<T: Scalar, const RANK: usize> Shaped<'_, T, RANK> {
    /// A read-only tensor of these elements, which keeps their memory alive until its deleter is called.
    ///
    /// It waits for the work that writes them. Later work is not ordered with the consumer's.
    /// A [`DLManagedTensor`](super::DLManagedTensor) cannot be read-only, so it is of a copy.
    pub fn to_dlpack<M: Managed>(&self) -> Result<NonNull<M>> {
        StridedView::from(*self).to_dlpack()
    }
}

impl<T: Scalar, const RANK: usize> ShapedMut<'_, T, RANK> {
    /// [`Shaped::to_dlpack`], for a consumer that may write.
    pub fn to_dlpack<M: Managed>(&mut self) -> Result<NonNull<M>> {
        StridedView::from(self.shaped).export(Mode::Write)
    }
}

impl<T: Scalar, const RANK: usize> StridedViewMut<'_, T, RANK> {
    /// [`ShapedMut::to_dlpack`], with these strides.
    pub fn to_dlpack<M: Managed>(&mut self) -> Result<NonNull<M>> {
        self.view.export(Mode::Write)
    }
}

impl<T: Scalar, const RANK: usize> StridedView<'_, T, RANK> {
    /// [`Shaped::to_dlpack`], with these strides.
    pub fn to_dlpack<M: Managed>(&self) -> Result<NonNull<M>> {
        if M::CAN_BE_READ_ONLY {
            return self.export(Mode::Read);
        }
        capture::forbid("export a tensor")?;
        StridedView::arranged(self.elements.try_clone()?.slice(..), self.layout)?
            .export(Mode::Write)
    }

    fn export<M: Managed>(&self, mode: Mode) -> Result<NonNull<M>> {
        capture::forbid("export a tensor")?;
        let (span, gpu) = (self.elements.span(), self.elements.gpu());
        span.allocation.check_use(gpu, mode)?;
        span.allocation.hand_out().and_then(|()| span.settle(mode))?;
        let Layout { first, shape, strides } = self.layout;
        let (shape, strides) =
            (Vec::from(shape.map(|it| it as i64)), Vec::from(strides.map(|it| it as i64)));
        let description = Description {
            data: span.expose().offset(first * size_of::<T>()).as_pointer(),
            device: if gpu.is_simulated() || gpu.is_emulated() {
                Device { kind: Device::CPU, id: 0 }
            } else {
                Device::new(gpu, self.elements.kind())
            },
            rank: RANK as i32,
            data_type: data_type::<T>(),
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        Ok(raw::export(description, mode == Mode::Read, Box::new((span.share(), shape, strides))))
    }
}
