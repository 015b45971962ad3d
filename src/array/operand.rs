//! What expressions are made of.

use super::{NdArray, NdView, NdViewMut, formula::Constant, node::Node, shape::AnyShape};
use crate::Plain;
use std::{fmt, marker::PhantomData};

/// An expression that has not been computed. Its items are `T`s, and `S` is `[usize; N]` for its rank.
///
/// It borrows its arrays and is `Copy`. Each use computes it again.
#[must_use = "an expression does nothing until it is evaluated, assigned or reduced"]
pub struct Lazy<E, T, S>(E, PhantomData<fn() -> (T, S)>);

impl<E, T, S> Lazy<E, T, S> {
    pub(super) fn new(node: E) -> Self {
        Self(node, PhantomData)
    }
}

impl<E: Copy, T, S> Clone for Lazy<E, T, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E: Copy, T, S> Copy for Lazy<E, T, S> {}

/// Shows the shape, and computes nothing.
impl<E: Node, T, S> fmt::Debug for Lazy<E, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lazy").field("shape", &self.0.shape().as_deref()).finish()
    }
}

/// An [`Expression`](super::Expression) whose items are `T`s, or one `T`, which broadcasts to any shape.
#[diagnostic::on_unimplemented(
    message = "this is not a `{T}`, nor an array or an expression of `{T}`",
    label = "expected elements of type `{T}`",
    note = "borrow an array, as in `&x`",
    note = "both sides have one type of element; change one with `convert` or `map`"
)]
pub trait Operand<T>: Sized {
    #[doc(hidden)]
    type Node: Node<Item = T>;
    #[doc(hidden)]
    type Shape;

    #[doc(hidden)]
    fn into_node(self) -> Self::Node;
}

// No array is `PartialEq`, which keeps a reference to one from being taken for a scalar.
#[diagnostic::do_not_recommend]
impl<T: Plain + PartialEq> Operand<T> for T {
    type Node = Constant<T>;
    type Shape = AnyShape;

    fn into_node(self) -> Constant<T> {
        Constant(self)
    }
}

/// Calls a macro for each type of expression, with its generic parameters but for `T` and `N`.
macro_rules! with_expressions {
    ($then:ident!($T:ty; $($context:tt)*)) => {
        $then!($($context)* ['a,] &'a NdArray<$T, N>);
        $then!($($context)* ['a,] NdView<'a, $T, N>);
        $then!($($context)* ['a, 'b,] &'b NdView<'a, $T, N>);
        $then!($($context)* ['a, 'b,] &'b NdViewMut<'a, $T, N>);
        $then!($($context)* [E: Node<Item = $T>,] Lazy<E, $T, [usize; N]>);
        $then!($($context)* ['a, E: Node<Item = $T>,] &'a Lazy<E, $T, [usize; N]>);
    };
}

pub(super) use with_expressions;

macro_rules! operands {
    ($([$($generics:tt)*] $type:ty => $node:ty, |$it:ident| $convert:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)* T: Plain, const N: usize> Operand<T> for $type {
            type Node = $node;
            type Shape = [usize; N];

            fn into_node(self) -> $node {
                let $it = self;
                $convert
            }
        }
    )*};
}

operands! {
    ['a,] &'a NdArray<T, N> => NdView<'a, T, N>, |array| array.view();
    [] NdView<'_, T, N> => Self, |view| view;
    ['a,] &NdView<'a, T, N> => NdView<'a, T, N>, |view| *view;
    ['a,] &'a NdViewMut<'_, T, N> => NdView<'a, T, N>, |view| view.view();
    [E: Node<Item = T>,] Lazy<E, T, [usize; N]> => E, |lazy| lazy.0;
    [E: Node<Item = T>,] &Lazy<E, T, [usize; N]> => E, |lazy| lazy.0;
}
