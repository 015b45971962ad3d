//! Lets a launch take arrays and their views.

use super::{NdArray, NdView, NdViewMut};
use crate::{
    AsParameter, Buffer, BufferMut, Element, InN, Plain, Result, Strided,
    tensor::{Tiles, TilesMut},
};
use ironwarp_host::expansion::{Array, Layout, Parameter, Region, Sealed, Serves, Writable};

#[diagnostic::do_not_recommend]
impl<T: Plain, const N: usize> Buffer<T> for NdArray<T, N> {}

// SAFETY: it is its buffer's region.
unsafe impl<T, const N: usize> Sealed<T> for NdArray<T, N> {
    fn region(&self) -> Region<'_> {
        self.buffer.region()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Plain, const N: usize> BufferMut<T> for NdArray<T, N> {}

// SAFETY: it owns its buffer.
unsafe impl<T, const N: usize> Writable<T> for NdArray<T, N> {
    fn region_mut(&mut self) -> Region<'_> {
        self.buffer.region_mut()
    }
}

impl<T, const N: usize> Array<N> for NdArray<T, N> {
    fn parts(&self) -> (Region<'_>, &Layout<N>) {
        (self.region(), &self.layout)
    }

    fn is_row_major(&self) -> bool {
        true
    }
}

// SAFETY: it owns a buffer that its shape covers.
unsafe impl<T: Plain, const N: usize, const R: bool, const W: bool> Serves<T, N, R, W>
    for NdArray<T, N>
{
}

/// A view serves as a row-major array too. The launch checks that it is one.
macro_rules! views {
    ($($view:ident<$($FREE:ident)?>: $is_written:tt;)*) => {$(
        impl<T: Plain, const N: usize> Array<N> for $view<'_, T, N> {
            fn parts(&self) -> (Region<'_>, &Layout<N>) {
                Array::parts(&self.0)
            }

            fn is_row_major(&self) -> bool {
                self.0.is_row_major()
            }
        }

        // SAFETY: it is the strided view that it holds.
        unsafe impl<T: Plain, const N: usize, const R: bool $(, const $FREE: bool)?> Serves<T, N, R, $is_written>
            for $view<'_, T, N> {}
    )*};
}

views! {
    NdView<>: false;
    NdViewMut<W>: W;
}

impl<'a, T: Element, const N: usize> NdView<'a, T, N> {
    /// Prepares it for the copy engine. See [`StridedView::tiles`](crate::StridedView::tiles).
    pub fn tiles<const ROWS: usize>(self) -> Result<Tiles<'a, T, ROWS, N>> {
        self.0.tiles()
    }
}

impl<'a, T: Element, const N: usize> NdViewMut<'a, T, N> {
    /// Prepares it for the copy engine. See [`StridedViewMut::tiles`](crate::StridedViewMut::tiles).
    pub fn tiles<const ROWS: usize>(self) -> Result<TilesMut<'a, T, ROWS, N>> {
        self.0.tiles()
    }
}

macro_rules! parameters {
    ($($type:ty => $parameter:ident;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Plain, const N: usize> AsParameter for $type {
            type Parameter = $parameter<'static, T, N>;

            fn argument(&mut self) -> <Self::Parameter as Parameter>::Argument<'_> {
                self
            }
        }
    )*};
}

parameters! {
    &NdArray<T, N> => InN;
    &NdView<'_, T, N> => Strided;
}
