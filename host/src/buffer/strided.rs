//! Buffers seen as arrays with a stride on each axis.

use super::{Layout, Shaped, ShapedMut, View, ViewMut};
use crate::error::{Error, Result};
use ironwarp_device::Plain;
use std::{fmt, marker::PhantomData};

/// Elements with a shape and strides: the argument for a `Strided`.
#[derive(Clone, Copy)]
pub struct StridedView<'a, T, const RANK: usize> {
    pub(crate) elements: View<'a, T>,
    pub(crate) layout: Layout<RANK>,
}

/// Elements with a shape and strides: the argument for a `Strided` of `Slot`s or atomics.
pub struct StridedViewMut<'a, T, const RANK: usize> {
    pub(crate) view: StridedView<'a, T, RANK>,
    exclusive: PhantomData<&'a mut [T]>,
}

impl<'a, T: Plain, const RANK: usize> StridedView<'a, T, RANK> {
    pub(crate) fn new(
        elements: View<'a, T>,
        shape: [usize; RANK],
        strides: [usize; RANK],
    ) -> Result<Self> {
        // A stride that turns negative reaches before the start, unless it is never used.
        Self::arranged(
            elements,
            Layout { first: 0, shape, strides: strides.map(usize::cast_signed) },
        )
    }

    /// It keeps only the elements from the lowest that the layout reaches to the highest.
    #[doc(hidden)]
    pub fn arranged(elements: View<'a, T>, layout: Layout<RANK>) -> Result<Self> {
        let (Layout { first, shape, strides }, len) = (layout, elements.len());
        let Some(reach) = layout.reach().filter(|it| it.end <= len) else {
            let strides = strides.map(isize::cast_unsigned).into();
            return Err(Error::Strides { shape: shape.into(), strides, len });
        };
        let first = if reach.is_empty() { 0 } else { first - reach.start };
        Ok(Self { elements: elements.slice(reach), layout: Layout { first, ..layout } })
    }

    #[doc(hidden)]
    pub fn parts(&self) -> (&View<'a, T>, &Layout<RANK>) {
        (&self.elements, &self.layout)
    }
}

impl<'a, T: Plain, const RANK: usize> StridedViewMut<'a, T, RANK> {
    /// See [`StridedView::arranged`].
    #[doc(hidden)]
    pub fn arranged(elements: ViewMut<'a, T>, layout: Layout<RANK>) -> Result<Self> {
        StridedView::arranged(elements.into_shared(), layout).map(Self::exclusive)
    }

    #[doc(hidden)]
    pub fn view(&self) -> &StridedView<'_, T, RANK> {
        &self.view
    }

    #[doc(hidden)]
    pub fn reborrow(&mut self) -> StridedViewMut<'_, T, RANK> {
        Self::exclusive(self.view)
    }

    #[doc(hidden)]
    pub fn into_parts(self) -> (ViewMut<'a, T>, Layout<RANK>) {
        (self.view.elements.exclusive(), self.view.layout)
    }
}

impl<'a, T, const RANK: usize> From<Shaped<'a, T, RANK>> for StridedView<'a, T, RANK> {
    fn from(Shaped { elements, layout }: Shaped<'a, T, RANK>) -> Self {
        Self { elements, layout }
    }
}

impl<'a, T, const RANK: usize> From<ShapedMut<'a, T, RANK>> for StridedViewMut<'a, T, RANK> {
    fn from(array: ShapedMut<'a, T, RANK>) -> Self {
        Self::exclusive(array.shaped.into())
    }
}

impl<'a, T, const RANK: usize> StridedViewMut<'a, T, RANK> {
    /// The caller must hold these elements exclusively for `'a`.
    pub(crate) fn exclusive(view: StridedView<'a, T, RANK>) -> Self {
        Self { view, exclusive: PhantomData }
    }
}

impl<T: Plain, const RANK: usize> fmt::Debug for StridedView<'_, T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Layout { shape, strides, .. }, gpu) = (&self.layout, &self.elements.gpu());
        let mut fields = f.debug_struct("StridedView");
        fields.field("shape", shape).field("strides", strides).field("gpu", gpu).finish()
    }
}

impl<T: Plain, const RANK: usize> fmt::Debug for StridedViewMut<'_, T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StridedViewMut").field(&self.view).finish()
    }
}
