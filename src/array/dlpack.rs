//! Shares views with other libraries through DLPack, with their strides and no copy.

use super::{NdArray, NdView, NdViewMut};
use crate::{
    Result,
    dlpack::{Managed, Scalar, Tensor},
};
use std::ptr::NonNull;

impl<'a, T: Scalar, const N: usize> NdView<'a, T, N> {
    /// The elements of a tensor, which must be `T`s on `N` axes.
    pub fn from_dlpack(tensor: &'a Tensor) -> Result<Self> {
        tensor.strided().map(Self::from)
    }

    /// A read-only tensor of these elements. See [`Shaped::to_dlpack`](crate::Shaped::to_dlpack).
    pub fn to_dlpack<M: Managed>(&self) -> Result<NonNull<M>> {
        self.0.to_dlpack()
    }
}

impl<'a, T: Scalar, const N: usize> NdViewMut<'a, T, N> {
    /// The elements of a tensor, unless it is read-only or its positions may share an element.
    pub fn from_dlpack(tensor: &'a mut Tensor) -> Result<Self> {
        tensor.strided_mut()?.try_into()
    }

    /// A tensor of these elements, for a consumer that may write.
    pub fn to_dlpack<M: Managed>(&mut self) -> Result<NonNull<M>> {
        self.0.to_dlpack()
    }
}

impl<T: Scalar, const N: usize> NdArray<T, N> {
    /// A tensor that takes over the elements, once the work that writes them has ended.
    pub fn into_dlpack<M: Managed>(mut self) -> Result<NonNull<M>> {
        self.view_mut().to_dlpack()
    }
}
