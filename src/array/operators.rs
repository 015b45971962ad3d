//! The arithmetic and bit operators, which build expressions.

use super::{
    Lazy, NdArray, NdView, NdViewMut, Operand,
    formula::{Constant, Function, Map},
    node::Node,
    operand::with_expressions,
    shape::{Broadcast, Joint},
};
use crate::Plain;
use std::ops;

macro_rules! unary_on {
    ($Op:ident $method:ident [$($generics:tt)*] $type:ty) => {
        impl<$($generics)* T: Plain + ops::$Op<Output = T>, const N: usize> ops::$Op for $type {
            type Output = Lazy<Map<<Self as Operand<T>>::Node, $Op>, T, [usize; N]>;

            fn $method(self) -> Self::Output {
                Lazy::new(Map(self.into_node(), $Op))
            }
        }
    };
}

macro_rules! unary {
    ($($Op:ident $method:ident),*) => {$(
        #[derive(Clone, Copy)]
        pub struct $Op;

        impl<T: Plain + ops::$Op<Output = T>> Function<T> for $Op {
            type Output = T;

            #[inline(always)]
            fn apply(&self, value: T) -> T {
                value.$method()
            }
        }

        with_expressions!(unary_on!(T; $Op $method));
    )*};
}

unary!(Neg neg, Not not);

macro_rules! expression_on_the_left {
    ($Op:ident $method:ident [$($generics:tt)*] $type:ty) => {
        impl<$($generics)* T, R, const N: usize> ops::$Op<R> for $type
        where
            T: Plain + ops::$Op<Output = T>,
            R: Operand<T>,
            [usize; N]: Broadcast<R::Shape>,
        {
            type Output = Lazy<Map<(<Self as Operand<T>>::Node, R::Node), $Op>, T, Joint<[usize; N], R::Shape>>;

            fn $method(self, right: R) -> Self::Output {
                Lazy::new(Map((self.into_node(), right.into_node()), $Op))
            }
        }
    };
}

macro_rules! scalar_on_the_left {
    ($Op:ident $method:ident $scalar:ty, [$($generics:tt)*] $type:ty) => {
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)* const N: usize> ops::$Op<$type> for $scalar {
            type Output = Lazy<Map<(Constant<$scalar>, <$type as Operand<$scalar>>::Node), $Op>, $scalar, [usize; N]>;

            fn $method(self, right: $type) -> Self::Output {
                Lazy::new(Map((Constant(self), Operand::<$scalar>::into_node(right)), $Op))
            }
        }
    };
}

macro_rules! scalars {
    ($Op:ident $method:ident: $($scalar:ty),*) => {
        $(with_expressions!(scalar_on_the_left!($scalar; $Op $method $scalar,));)*
    };
}

macro_rules! binary {
    ($($Op:ident $method:ident $(: $others:ident)?,)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $Op;

        impl<T: Plain + ops::$Op<Output = T>> Function<(T, T)> for $Op {
            type Output = T;

            #[inline(always)]
            fn apply(&self, (left, right): (T, T)) -> T {
                left.$method(right)
            }
        }

        with_expressions!(expression_on_the_left!(T; $Op $method));
        scalars!($Op $method: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
        $($others!($Op $method);)?
    )*};
}

macro_rules! floats {
    ($Op:ident $method:ident) => {
        scalars!($Op $method: f32, f64);
        #[cfg(feature = "half")]
        scalars!($Op $method: half::f16, half::bf16);
    };
}

macro_rules! bools {
    ($Op:ident $method:ident) => { scalars!($Op $method: bool); };
}

binary! {
    Add add: floats,
    Sub sub: floats,
    Mul mul: floats,
    Div div: floats,
    Rem rem: floats,
    BitAnd bitand: bools,
    BitOr bitor: bools,
    BitXor bitxor: bools,
    Shl shl,
    Shr shr,
}
