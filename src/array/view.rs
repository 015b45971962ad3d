//! Borrowed arrays with any strides.

use super::{
    arrange,
    shape::{OneMoreThan, Shape},
};
use crate::{
    ArrayError, Error, Gpu, Plain, Result, Shaped, ShapedMut, StridedView, StridedViewMut, View,
};
use ironwarp_host::expansion::Layout;
use std::ops::{Range, RangeBounds};

/// Some of an array's elements, in any arrangement, to read. Making one copies nothing.
#[derive(Clone, Copy)]
pub struct NdView<'a, T, const N: usize>(pub(super) StridedView<'a, T, N>);

/// Some of an array's elements, in any arrangement, to read and write. No two positions share an element.
pub struct NdViewMut<'a, T, const N: usize>(pub(super) StridedViewMut<'a, T, N>);

impl<'a, T: Plain, const N: usize> NdView<'a, T, N> {
    pub(super) fn layout(&self) -> Layout<N> {
        *self.0.parts().1
    }

    /// The elements from its lowest to its highest.
    pub(super) fn elements(&self) -> &View<'a, T> {
        self.0.parts().0
    }

    fn arranged<const M: usize>(self, layout: Layout<M>) -> NdView<'a, T, M> {
        NdView(StridedView::arranged(*self.elements(), layout).expect("it keeps to its elements"))
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.layout().shape
    }

    /// How many elements of the buffer each step along an axis passes.
    pub fn strides(&self) -> [isize; N] {
        self.layout().strides
    }

    /// The device that holds the elements.
    pub fn gpu(&self) -> Gpu {
        self.elements().gpu()
    }

    /// The elements as a buffer, if they are in row-major order with no gaps.
    pub fn as_buffer(&self) -> Option<View<'a, T>> {
        self.layout().is_row_major().then_some(*self.elements())
    }

    /// Copies one element to the host. It is `None` if the position is outside the shape.
    pub fn get(&self, at: [usize; N]) -> Result<Option<T>> {
        match self.slice(at.map(|index| index..index.saturating_add(1))) {
            Ok(one) => one.elements().get(0),
            Err(_) => Ok(None),
        }
    }

    /// The same elements, repeated along axes of length 1 and along new first axes.
    pub fn broadcast<const M: usize>(self, shape: [usize; M]) -> Result<NdView<'a, T, M>> {
        Ok(self.arranged(arrange::broadcast(self.layout(), shape)?))
    }
}

impl<'a, T: Plain, const N: usize> NdViewMut<'a, T, N> {
    fn layout(&self) -> Layout<N> {
        self.view().layout()
    }

    fn arranged<const M: usize>(self, layout: Layout<M>) -> NdViewMut<'a, T, M> {
        let arranged = StridedViewMut::arranged(self.0.into_parts().0, layout);
        NdViewMut(arranged.expect("it keeps to its elements"))
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.layout().shape
    }

    /// The same elements, to read.
    pub fn view(&self) -> NdView<'_, T, N> {
        NdView(*self.0.view())
    }

    /// The same view for a shorter time, so that it outlasts a part of it.
    pub fn view_mut(&mut self) -> NdViewMut<'_, T, N> {
        NdViewMut(self.0.reborrow())
    }
}

/// Calls a macro with the signatures of the methods that give another view.
macro_rules! with_arrangements {
    ($then:ident!($($context:tt)*)) => {
        $then! { $($context)*;
            /// A range of each axis. It fails if one reaches outside.
            slice[](ranges: [Range<usize>; N]) -> N;
            /// A range of one axis, and all of the others.
            slice_axis[](axis: usize, range: impl RangeBounds<usize>) -> N;
            /// The elements at one index of an axis, without that axis.
            index_axis[const M: usize](axis: usize, index: usize) -> M where [usize; N]: OneMoreThan<M>;
            /// Every `steps[axis]`th index of each axis, from the first.
            step_by[](steps: [usize; N]) -> N;
            /// The same elements with one axis reversed.
            flip[](axis: usize) -> N;
            /// The same elements, of which axis `i` is what axis `axes[i]` was.
            permute[](axes: [usize; N]) -> N;
            /// The same elements in row-major order, with another shape. It fails if no strides can give that.
            reshape[const M: usize](shape: [usize; M]) -> M;
        }
    };
}

pub(super) use with_arrangements;

macro_rules! arrangements {
    ($view:ident; $(
        $(#[$doc:meta])* $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*) -> $rank:ident $(where $bounded:ty: $bound:path)?;
    )*) => {
        impl<'a, T: Plain, const N: usize> $view<'a, T, N> {
            $($(#[$doc])*
            pub fn $name<$($generics)*>(self, $($argument: $type),*) -> Result<$view<'a, T, $rank>> $(where $bounded: $bound)? {
                let layout = arrange::$name(self.layout(), $($argument),*)?;
                Ok(self.arranged(layout))
            })*

            /// The same elements with the axes in reverse order.
            pub fn t(self) -> Self {
                let layout = arrange::transpose(self.layout());
                self.arranged(layout)
            }
        }
    };
}

with_arrangements!(arrangements!(NdView));
with_arrangements!(arrangements!(NdViewMut));

impl<'a, T, const N: usize> From<Shaped<'a, T, N>> for NdView<'a, T, N> {
    fn from(shaped: Shaped<'a, T, N>) -> Self {
        Self(shaped.into())
    }
}

impl<'a, T, const N: usize> From<ShapedMut<'a, T, N>> for NdViewMut<'a, T, N> {
    fn from(shaped: ShapedMut<'a, T, N>) -> Self {
        Self(shaped.into())
    }
}

impl<'a, T, const N: usize> From<StridedView<'a, T, N>> for NdView<'a, T, N> {
    fn from(strided: StridedView<'a, T, N>) -> Self {
        Self(strided)
    }
}

/// It fails if two positions may share an element.
impl<'a, T: Plain, const N: usize> TryFrom<StridedViewMut<'a, T, N>> for NdViewMut<'a, T, N> {
    type Error = Error;

    fn try_from(strided: StridedViewMut<'a, T, N>) -> Result<Self> {
        let layout @ Layout { shape, strides, .. } = *strided.view().parts().1;
        Shape::new(shape).count()?;
        if !layout.is_distinct() {
            return Err(
                ArrayError::SelfOverlap { shape: shape.into(), strides: strides.into() }.into()
            );
        }
        Ok(Self(strided))
    }
}
