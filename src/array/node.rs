//! An expression as the host has it: a tree whose leaves borrow arrays.

use super::{
    NdView, arrange,
    formula::{Constant, Formula, Function, Map, Read, Walk, with_tuples},
    shape::{Shape, pad},
};
use crate::{Gpu, Plain, Result};
use ironwarp_host::expansion::{Layout, Parameter};
use std::marker::PhantomData;

/// What a launch takes for a node's buffers.
pub(super) type Arguments<'a, N> =
    <<<N as Node>::Formula as Formula>::Buffers as Parameter>::Argument<'a>;

/// # Safety
///
/// At each position of any shape that its own broadcasts to, the walks of its formula must be within its buffers.
pub unsafe trait Node: Copy {
    type Item: Plain;
    type Formula: Formula<Item = Self::Item>;

    /// That which its leaves broadcast to.
    fn shape(&self) -> Result<Shape>;

    /// That of its first array.
    fn gpu(&self) -> Option<Gpu>;

    fn formula(&self) -> Self::Formula;

    fn buffers(&self) -> Arguments<'_, Self>;
}

impl Walk {
    /// Through a layout, and any shape that it broadcasts to.
    pub(super) fn through<const N: usize>(layout: &Layout<N>) -> Self {
        Self {
            first: layout.first,
            strides: pad(arrange::stretchy_strides(layout), 0),
            ..Self::default()
        }
    }

    /// That which gives the index on the axis at this place of a padded shape.
    pub(super) fn along(place: usize) -> Self {
        Self {
            strides: std::array::from_fn(|other| isize::from(other == place)),
            ..Self::default()
        }
    }
}

// SAFETY: a view's layout is within its elements.
unsafe impl<T: Plain, const N: usize> Node for NdView<'_, T, N> {
    type Item = T;
    type Formula = Read<T>;

    fn shape(&self) -> Result<Shape> {
        Ok(Shape::new(NdView::shape(self)))
    }

    fn gpu(&self) -> Option<Gpu> {
        Some(NdView::gpu(self))
    }

    fn formula(&self) -> Read<T> {
        Read(Walk::through(&self.layout()), PhantomData)
    }

    fn buffers(&self) -> Arguments<'_, Self> {
        self.elements()
    }
}

/// The leaves that read no array, and so are their own formulas.
macro_rules! leaves {
    ($([$($generics:tt)*] $type:ty: $item:ty;)*) => {$(
        // SAFETY: it has no buffers.
        unsafe impl<$($generics)*> Node for $type {
            type Item = $item;
            type Formula = Self;

            fn shape(&self) -> Result<Shape> {
                Ok(Shape::new([]))
            }

            fn gpu(&self) -> Option<Gpu> {
                None
            }

            fn formula(&self) -> Self {
                *self
            }

            fn buffers(&self) {}
        }
    )*};
}

leaves! {
    [T: Plain] Constant<T>: T;
    [] Walk: usize;
}

// SAFETY: its walks and buffers are those of what is beneath it.
unsafe impl<A: Node, F: Function<A::Item>> Node for Map<A, F> {
    type Item = F::Output;
    type Formula = Map<A::Formula, F>;

    fn shape(&self) -> Result<Shape> {
        self.0.shape()
    }

    fn gpu(&self) -> Option<Gpu> {
        self.0.gpu()
    }

    fn formula(&self) -> Self::Formula {
        Map(self.0.formula(), self.1)
    }

    fn buffers(&self) -> Arguments<'_, Self> {
        self.0.buffers()
    }
}

macro_rules! tuples {
    ($(($($N:ident $at:tt),*))*) => {$(
        // SAFETY: the shape of each field broadcasts to its own.
        unsafe impl<$($N: Node),*> Node for ($($N,)*) {
            type Item = ($($N::Item,)*);
            type Formula = ($($N::Formula,)*);

            fn shape(&self) -> Result<Shape> {
                [$(self.$at.shape()?),*].into_iter().try_fold(Shape::new([]), Shape::join)
            }

            fn gpu(&self) -> Option<Gpu> {
                None$(.or(self.$at.gpu()))*
            }

            fn formula(&self) -> Self::Formula {
                ($(self.$at.formula(),)*)
            }

            fn buffers(&self) -> Arguments<'_, Self> {
                ($(self.$at.buffers(),)*)
            }
        }
    )*};
}

with_tuples!(tuples);

/// Runs `body` with the node's device as the current one.
pub(super) fn on_its_device<R>(node: &impl Node, body: impl FnOnce() -> R) -> R {
    match node.gpu() {
        Some(gpu) => gpu.scope(body),
        None => body(),
    }
}
