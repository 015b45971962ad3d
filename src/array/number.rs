//! Numbers, and conversions between them.

use crate::{Element, Plain};
use std::ops::{Add, Div, Mul, Sub};

/// Holds for a number or a `bool` that `as` would convert to `U`, and for the `half` crate's floats.
#[diagnostic::on_unimplemented(
    message = "an array of `{Self}` cannot be converted to `{U}`",
    note = "`convert` goes between numbers; for any other type, use `map`"
)]
pub trait Convert<U>: Plain {
    /// The value as a `U`. A float is rounded toward zero and saturates, and an integer wraps.
    fn convert(self) -> U;
}

macro_rules! conversions {
    (@each $from:ty => $($to:ty),*: |$value:ident| $primitive:expr) => {$(
        #[diagnostic::do_not_recommend]
        impl Convert<$to> for $from {
            #[inline(always)]
            #[allow(clippy::unnecessary_cast)]
            fn convert(self) -> $to {
                let $value = self;
                $primitive as $to
            }
        }
    )*};
    ($($from:ty),*: |$value:ident| $primitive:expr) => {$(
        conversions!(@each $from => u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64: |$value| $primitive);
    )*};
}

conversions!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64: |value| value);
conversions!(bool: |value| u8::from(value));
#[cfg(feature = "half")]
conversions!(half::f16, half::bf16: |value| value.to_f32());

#[cfg(feature = "half")]
macro_rules! halves {
    ($($half:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Number> Convert<$half> for T {
            #[inline(always)]
            fn convert(self) -> $half {
                match size_of::<T::Real>() {
                    4 => <$half>::from_f32(self.to_real().convert()),
                    _ => <$half>::from_f64(self.to_real().convert()),
                }
            }
        }
    )*};
}

#[cfg(feature = "half")]
halves!(half::f16, half::bf16);

/// A float that means are taken in.
pub trait Real:
    Number<Real = Self>
    + Element
    + Convert<f32>
    + Convert<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const NAN: Self;

    fn of_count(count: usize) -> Self;
}

/// What has a mean: an integer, a float or a `bool`.
#[diagnostic::on_unimplemented(
    message = "an array of `{Self}` has no mean",
    note = "`mean` and `var` take integers, floats and `bool`s; `map` the elements to one of those"
)]
pub trait Number: Plain {
    /// The type of its mean, which is `f32` for floats of up to 32 bits and `f64` for all else.
    type Real: Real;

    /// The nearest such value.
    fn to_real(self) -> Self::Real;
}

macro_rules! numbers {
    ($real:ty: $($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Number for $type {
            type Real = $real;

            #[inline(always)]
            fn to_real(self) -> $real {
                self.convert()
            }
        }
    )*};
}

numbers!(f64: bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f64);
numbers!(f32: f32);
#[cfg(feature = "half")]
numbers!(f32: half::f16, half::bf16);

macro_rules! reals {
    ($($type:ty),*) => {$(
        impl Real for $type {
            const NAN: Self = <$type>::NAN;

            fn of_count(count: usize) -> Self {
                count.convert()
            }
        }
    )*};
}

reals!(f32, f64);
