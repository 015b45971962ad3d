//! The array that owns its elements.

use super::{
    NdView, NdViewMut,
    shape::{OneMoreThan, Shape},
    view::with_arrangements,
};
use crate::{Buffer, DeviceBuffer, Element, Gpu, Plain, Result, View, ViewMut};
use ironwarp_host::expansion::{Layout, filled};
use std::ops::{Range, RangeBounds};

/// Elements on a device, in row-major order, with a shape of `N` axes. `N` may be from 0 to 6.
///
/// A borrowed array is an [`Expression`](super::Expression). A launch takes it as a buffer, shaped or not.
///
/// ```
/// use ironwarp::prelude::*;
/// ironwarp::enable!();
///
/// let mut x = NdArray::from_fn([2, 3], |[row, col]| (10 * row + col) as i32)?;
/// let row = NdArray::from_slice([2], &[100, 200])?;
/// x.slice_mut([0..2, 1..3])?.update(&row, |x, more| *x += more)?;
/// assert_eq!(x.t().to_vec()?, [0, 10, 101, 111, 202, 212]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
pub struct NdArray<T, const N: usize> {
    pub(super) buffer: DeviceBuffer<T>,
    pub(super) layout: Layout<N>,
}

/// What an array can be made from: a [`DeviceBuffer`], which it takes over, or any borrowed buffer, which it copies.
pub trait IntoBuffer<T> {
    #[doc(hidden)]
    fn into_buffer(self) -> Result<DeviceBuffer<T>>;
}

impl<T: Plain> IntoBuffer<T> for DeviceBuffer<T> {
    fn into_buffer(self) -> Result<Self> {
        Ok(self)
    }
}

impl<T: Plain, B: Buffer<T> + ?Sized> IntoBuffer<T> for &B {
    fn into_buffer(self) -> Result<DeviceBuffer<T>> {
        DeviceBuffer::from_buffer(self)
    }
}

impl<T: Element, const N: usize> NdArray<T, N> {
    /// An array whose bytes are all zero, on the current device.
    pub fn zeros(shape: [usize; N]) -> Result<Self> {
        Self::from_buffer(shape, DeviceBuffer::zeroed(Shape::new(shape).count()?)?)
    }
}

impl<T: Plain, const N: usize> NdArray<T, N> {
    /// An array of a buffer's elements, in row-major order. It fails unless `shape` covers them exactly.
    pub fn from_buffer(shape: [usize; N], buffer: impl IntoBuffer<T>) -> Result<Self> {
        Shape::new(shape).count()?;
        let buffer = buffer.into_buffer()?;
        buffer.shaped(shape)?;
        Ok(Self { buffer, layout: Layout::row_major(shape) })
    }

    /// A copy of `elements`, in row-major order, on the current device.
    pub fn from_slice(shape: [usize; N], elements: &[T]) -> Result<Self> {
        Self::from_buffer(shape, elements)
    }

    /// An array of copies of `value`, on the current device.
    pub fn full(shape: [usize; N], value: T) -> Result<Self> {
        Self::from_buffer(shape, filled(Shape::new(shape).count()?, value)?)
    }

    /// A copy of the array, on its device.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { buffer: self.buffer.try_clone()?, layout: self.layout })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.layout.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// The device that holds the elements.
    pub fn gpu(&self) -> Gpu {
        self.buffer.gpu()
    }

    /// The elements in row-major order, for the [algorithms](crate::Algorithms) and for copies.
    pub fn buffer(&self) -> View<'_, T> {
        self.buffer.slice(..)
    }

    /// The same, to write.
    pub fn buffer_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.slice_mut(..)
    }

    /// The same, for good.
    pub fn into_buffer(self) -> DeviceBuffer<T> {
        self.buffer
    }

    /// Copies the elements to the host in row-major order, once the work that writes them has ended.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.buffer.to_vec()
    }

    /// Copies one element to the host. It is `None` if the position is outside the shape.
    pub fn get(&self, at: [usize; N]) -> Result<Option<T>> {
        self.view().get(at)
    }

    /// A view of all the elements.
    pub fn view(&self) -> NdView<'_, T, N> {
        self.buffer.shaped(self.shape()).expect("its shape fits").into()
    }

    /// A view of all the elements, to write.
    pub fn view_mut(&mut self) -> NdViewMut<'_, T, N> {
        self.buffer.shaped_mut(self.layout.shape).expect("its shape fits").into()
    }

    /// A range of each axis, to write. For another arrangement, start from [`view_mut`](Self::view_mut).
    pub fn slice_mut(&mut self, ranges: [Range<usize>; N]) -> Result<NdViewMut<'_, T, N>> {
        self.view_mut().slice(ranges)
    }

    /// The same elements with the axes in reverse order.
    pub fn t(&self) -> NdView<'_, T, N> {
        self.view().t()
    }

    /// The same elements, repeated along axes of length 1 and along new first axes.
    pub fn broadcast<const M: usize>(&self, shape: [usize; M]) -> Result<NdView<'_, T, M>> {
        self.view().broadcast(shape)
    }
}

impl<T: Plain> NdArray<T, 0> {
    /// Waits for its one element, and copies that to the host.
    pub fn item(&self) -> Result<T> {
        Ok(self.to_vec()?[0])
    }
}

macro_rules! arrangements {
    (; $(
        $(#[$doc:meta])* $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*) -> $rank:ident $(where $bounded:ty: $bound:path)?;
    )*) => {
        impl<T: Plain, const N: usize> NdArray<T, N> {$(
            $(#[$doc])*
            pub fn $name<$($generics)*>(&self, $($argument: $type),*) -> Result<NdView<'_, T, $rank>> $(where $bounded: $bound)? {
                self.view().$name($($argument),*)
            }
        )*}
    };
}

with_arrangements!(arrangements!());

impl<'a, T: Plain, const N: usize> From<&NdView<'a, T, N>> for NdView<'a, T, N> {
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<'a, T: Plain, const N: usize> From<&'a NdArray<T, N>> for NdView<'a, T, N> {
    fn from(array: &'a NdArray<T, N>) -> Self {
        array.view()
    }
}
