//! Several expressions as one.

use super::{
    Lazy, Operand,
    node::Node,
    shape::{Broadcast, Joint},
};
use crate::Plain;

/// A tuple of two to six operands, the first of which is an expression. `T` is a tuple of their items.
#[diagnostic::on_unimplemented(
    message = "`zip` takes a tuple of two to six expressions",
    note = "borrow each array, as in `zip((&x, &y, &z))`"
)]
pub trait Zip<T> {
    #[doc(hidden)]
    type Node: Node<Item = T>;
    #[doc(hidden)]
    type Shape;

    #[doc(hidden)]
    fn into_node(self) -> Self::Node;
}

/// Tuples of the items of several expressions, which broadcast together.
///
/// ```
/// use ironwarp::{array::zip, prelude::*};
/// ironwarp::enable!();
///
/// let (x, weight) = (NdArray::from_slice([2], &[1.0_f32, 2.0])?, NdArray::full([], 0.5_f32)?);
/// let mixed = zip((&x, x.flip(0)?, &weight)).map(|(a, b, weight)| a + weight * b);
/// assert_eq!(mixed.to_vec()?, [2.0, 2.5]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
pub fn zip<T, Z: Zip<T>>(expressions: Z) -> Lazy<Z::Node, T, Z::Shape> {
    Lazy::new(expressions.into_node())
}

/// Gives the type of shape that a list of them, nested as `((a, b), c)`, broadcasts to.
pub trait Shapes {
    type Joint;
}

impl<const N: usize> Shapes for [usize; N] {
    type Joint = Self;
}

impl<Earlier: Shapes<Joint: Broadcast<Last>>, Last> Shapes for (Earlier, Last) {
    type Joint = Joint<Earlier::Joint, Last>;
}

macro_rules! nested {
    ($list:ty) => { $list };
    ($list:ty, $next:ty $(, $rest:ty)*) => { nested!(($list, $next) $(, $rest)*) };
}

macro_rules! tuples {
    ($(($($E:ident $T:ident $at:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($T: Plain, $E: Operand<$T>),*> Zip<($($T,)*)> for ($($E,)*)
        where
            nested!($($E::Shape),*): Shapes,
        {
            type Node = ($($E::Node,)*);
            type Shape = <nested!($($E::Shape),*) as Shapes>::Joint;

            fn into_node(self) -> Self::Node {
                ($(self.$at.into_node(),)*)
            }
        }
    )*};
}

tuples! {
    (A U 0, B V 1)
    (A U 0, B V 1, C W 2)
    (A U 0, B V 1, C W 2, D X 3)
    (A U 0, B V 1, C W 2, D X 3, E Y 4)
    (A U 0, B V 1, C W 2, D X 3, E Y 4, F Z 5)
}
