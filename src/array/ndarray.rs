//! Copies to and from ndarray's arrays.

use super::{NdArray, NdView};
use crate::{Error, Plain, Result};
use ndarray::{Array, ArrayRef, Dim, Dimension, IntoDimension};

impl<T: Plain, const N: usize> NdArray<T, N>
where
    Dim<[usize; N]>: Dimension,
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
{
    /// A copy of an array with any strides, on the current device.
    pub fn from_ndarray(array: &ArrayRef<T, Dim<[usize; N]>>) -> Result<Self> {
        let (shape, in_order) =
            (std::array::from_fn(|axis| array.shape()[axis]), array.as_standard_layout());
        Self::from_slice(shape, in_order.as_slice().expect("its layout is standard"))
    }

    /// Copies the elements to the host, as [`to_vec`](Self::to_vec) does.
    pub fn to_ndarray(&self) -> Result<Array<T, Dim<[usize; N]>>> {
        with_shape(self.shape(), self.to_vec()?)
    }
}

impl<T: Plain, const N: usize> NdView<'_, T, N>
where
    Dim<[usize; N]>: Dimension,
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
{
    /// Copies the elements to the host, as [`to_vec`](Self::to_vec) does.
    pub fn to_ndarray(&self) -> Result<Array<T, Dim<[usize; N]>>> {
        with_shape(self.shape(), self.to_vec()?)
    }
}

fn with_shape<T, S: IntoDimension>(shape: S, elements: Vec<T>) -> Result<Array<T, S::Dim>> {
    let (shape, reason) = (shape.into_dimension(), "its number of elements overflows");
    let too_large =
        |_| Error::from(crate::ArrayError::TooLarge { shape: shape.slice().into(), reason });
    Array::from_shape_vec(shape.clone(), elements).map_err(too_large)
}
