//! What can be done with any array, view or expression.

use super::{
    Convert, Lazy, NdArray, NdView, NdViewMut, Number, Operand,
    formula::Map,
    kernels::{Over, evaluate, reduce, scan},
    node::Node,
    operand::with_expressions,
    reductions::{self, Extreme, Fold, Sum},
    shape::{Broadcast, Joint},
};
use crate::{Plain, Result};
use std::{
    iter::Product,
    ops::{Add, Mul},
};

macro_rules! comparisons {
    ($($name:ident $Bound:ident $operator:tt,)*) => {$(
        #[doc = concat!("Whether each item is `", stringify!($operator), "` that of `other`, which may be a scalar.")]
        fn $name<R: Operand<T>>(self, other: R) -> Lazy<impl Node<Item = bool>, bool, Joint<[usize; N], R::Shape>>
        where
            T: $Bound,
            [usize; N]: Broadcast<R::Shape>,
        {
            Lazy::new(Map((self.into_node(), other.into_node()), |(left, right): (T, T)| left $operator right))
        }
    )*};
}

/// Each has a method for all the items, and one for each line along an axis.
macro_rules! reductions {
    ($(
        $(#[$doc:meta])*
        $whole:ident, $along:ident($($argument:ident: $type:ty),*) -> $output:ty [$($bounds:tt)*] |$node:ident, $over:ident| $body:expr;
    )*) => {$(
        $(#[$doc])*
        fn $whole(self, $($argument: $type),*) -> Result<NdArray<$output, 0>> where $($bounds)* {
            let ($node, $over) = (self.into_node(), Over::All);
            let result: NdArray<$output, N> = $body?;
            NdArray::from_buffer([], result.into_buffer())
        }

        #[doc = concat!("[`", stringify!($whole), "`](Self::", stringify!($whole), ") along one axis, which is kept with length 1.")]
        fn $along(self, axis: usize, $($argument: $type),*) -> Result<NdArray<$output, N>> where $($bounds)* {
            let ($node, $over) = (self.into_node(), Over::Axis(axis));
            $body
        }
    )*};
}

/// A borrowed array, a view, or the result of an operator on those. It has `N` axes, and its *items* are `T`s.
///
/// The operators and the methods that give a [`Lazy`] compute nothing. Any other method runs the whole expression as one
/// kernel, on the device of its arrays and this thread's default stream. Its result stays on the device.
/// Operands broadcast as in NumPy, and round as the CPU does.
///
/// ```
/// use ironwarp::prelude::*;
/// ironwarp::enable!();
///
/// let x = NdArray::from_slice([2, 3], &[1.0_f32, -2.0, 3.0, -4.0, 5.0, -6.0])?;
/// let clipped = x.gt(0.0).select(&x, 0.1 * &x);
/// assert_eq!(clipped.max_axis(1)?.to_vec()?, [3.0, 5.0]);
/// assert_eq!(x.map(f32::abs).argmax()?.item()?, 5);
/// # Ok::<(), ironwarp::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array or an expression",
    note = "borrow an array, as in `&x`; a closure captures a scalar itself"
)]
pub trait Expression<T: Plain, const N: usize>: Operand<T, Shape = [usize; N]> + Copy {
    /// Computes the items into a new array.
    fn eval(self) -> Result<NdArray<T, N>> {
        let node = self.into_node();
        evaluate(node, node.shape()?.extents())
    }

    /// `f` of each item.
    fn map<U: Plain>(self, f: impl Fn(T) -> U + Plain) -> Lazy<impl Node<Item = U>, U, [usize; N]> {
        Lazy::new(Map(self.into_node(), f))
    }

    /// Pairs of its items and those of `other`. The function [`zip`](super::zip) takes up to six.
    #[expect(clippy::type_complexity)]
    fn zip<U: Plain, R: Operand<U>>(
        self,
        other: R,
    ) -> Lazy<impl Node<Item = (T, U)>, (T, U), Joint<[usize; N], R::Shape>>
    where
        [usize; N]: Broadcast<R::Shape>,
    {
        Lazy::new((self.into_node(), other.into_node()))
    }

    /// Each item as another type of number, as `as` would give it.
    fn convert<U: Plain>(self) -> Lazy<impl Node<Item = U>, U, [usize; N]>
    where
        T: Convert<U>,
    {
        self.map(T::convert)
    }

    /// For a mask, the item of `if_true` or of `if_false`. Either may be a scalar. Both are computed.
    #[allow(clippy::type_complexity)]
    fn select<U: Plain, A: Operand<U>, B: Operand<U>>(
        self,
        if_true: A,
        if_false: B,
    ) -> Lazy<impl Node<Item = U>, U, Joint<Joint<[usize; N], A::Shape>, B::Shape>>
    where
        T: Mask,
        [usize; N]: Broadcast<A::Shape, Output: Broadcast<B::Shape>>,
    {
        let nodes = (self.into_node(), if_true.into_node(), if_false.into_node());
        Lazy::new(Map(nodes, |(mask, a, b): (T, U, U)| if mask.holds() { a } else { b }))
    }

    comparisons! {
        eq PartialEq ==,
        ne PartialEq !=,
        lt PartialOrd <,
        le PartialOrd <=,
        gt PartialOrd >,
        ge PartialOrd >=,
    }

    reductions! {
        /// The sum, which is 0 for no items. It is taken in the items' own type.
        sum, sum_axis() -> T [T: Default + Add<Output = T>] |node, over| reduce(node, over, Sum);
        /// The product, which is 1 for no items.
        product, product_axis() -> T [T: Product + Mul<Output = T>] |node, over| reduce(node, over, reductions::product());
        /// The least item, or a NaN if there is one. It fails for no items.
        min, min_axis() -> T [T: PartialOrd] |node, over| reduce(node, over, Extreme::<false>);
        /// The greatest item, or a NaN if there is one. It fails for no items.
        max, max_axis() -> T [T: PartialOrd] |node, over| reduce(node, over, Extreme::<true>);
        /// The first index of the [`min`](Self::min), counted in row-major order.
        argmin, argmin_axis() -> usize [T: PartialOrd] |node, over| reductions::index_of::<_, false, N>(node, over);
        /// The first index of the [`max`](Self::max), counted in row-major order.
        argmax, argmax_axis() -> usize [T: PartialOrd] |node, over| reductions::index_of::<_, true, N>(node, over);
        /// The mean, which is a NaN for no items.
        mean, mean_axis() -> T::Real [T: Number] |node, over| reductions::mean(node, over);
        /// The variance: the mean of the squared distances from the mean. It computes the items twice.
        var, var_axis() -> T::Real [T: Number] |node, over| reductions::variance(node, over);
        /// Whether any item of a mask is true.
        any, any_axis() -> bool [T: Mask] |node, over| reductions::any(Map(node, T::holds), over);
        /// Whether every item of a mask is true.
        all, all_axis() -> bool [T: Mask] |node, over| reductions::all(Map(node, T::holds), over);
        /// Combines `start` and the items in row-major order. `combine` must be associative.
        ///
        /// For an accumulator of another type, such as a pair, [`map`](Self::map) each item to one first.
        reduce, reduce_axis(start: T, combine: impl Fn(T, T) -> T + Plain) -> T [] |node, over| {
            reduce(node, over, Fold::<_, _, false> { start, combine })
        };
    }

    /// For each item, what `start`, those before it on an axis and itself combine to. `combine` must be associative.
    fn scan_axis(
        self,
        axis: usize,
        start: T,
        combine: impl Fn(T, T) -> T + Plain,
    ) -> Result<NdArray<T, N>> {
        scan(self.into_node(), axis, start, combine)
    }

    /// The running sums along an axis.
    fn cumsum_axis(self, axis: usize) -> Result<NdArray<T, N>>
    where
        T: Default + Add<Output = T>,
    {
        self.scan_axis(axis, T::default(), T::add)
    }

    /// The running products along an axis.
    fn cumprod_axis(self, axis: usize) -> Result<NdArray<T, N>>
    where
        T: Product + Mul<Output = T>,
    {
        self.scan_axis(axis, reductions::one(), T::mul)
    }
}

macro_rules! expression {
    ([$($generics:tt)*] $type:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)* T: Plain, const N: usize> Expression<T, N> for $type {}
    };
}

with_expressions!(expression!(T;));

/// It is only `bool`.
#[diagnostic::on_unimplemented(
    message = "a mask has items of `bool`, and these are `{Self}`",
    note = "make one with a comparison, as in `x.gt(0.0)`"
)]
pub trait Mask: Plain {
    fn holds(self) -> bool;
}

#[diagnostic::do_not_recommend]
impl Mask for bool {
    #[inline(always)]
    fn holds(self) -> bool {
        self
    }
}
