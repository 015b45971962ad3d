//! The types that tensor cores multiply, and those that they sum in.

use super::{E4m3, E5m2, Tf32};
use crate::{Element, ptx::Scalar};
use bytemuck::Pod;

pub(super) mod sealed {
    pub trait Sum {
        /// In PTX.
        const NAME: &str;

        /// `self + a × b`, as a tensor core has it.
        fn plus(self, a: Self, b: Self) -> Self;
    }

    pub trait Factor {
        /// In PTX.
        const NAME: &str;
        const IS_FP8: bool = false;
    }

    pub trait Half {
        fn narrow(value: f32) -> Self;
    }
}

/// What tensor cores sum in: `f32`, or `i32` for integers, which wraps.
pub trait Sum: sealed::Sum + Scalar + crate::ptx::Operand<Each = Self> + Element + Pod {}

impl Sum for f32 {}
impl Sum for i32 {}

impl sealed::Sum for f32 {
    const NAME: &str = "f32";

    #[inline(always)]
    fn plus(self, a: Self, b: Self) -> Self {
        self + a * b
    }
}

impl sealed::Sum for i32 {
    const NAME: &str = "s32";

    #[inline(always)]
    fn plus(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
}

/// What tensor cores multiply: a [`Half`], [`Tf32`], [`E4m3`], [`E5m2`], `i8` or `u8`.
#[diagnostic::on_unimplemented(
    message = "tensor cores cannot multiply `{Self}`",
    note = "use `Tf32`, `E4m3`, `E5m2`, `i8` or `u8`, or with ironwarp's `half` feature `half::f16` or `half::bf16`"
)]
pub trait Factor: sealed::Factor + Element + Pod {
    /// What its products are summed in.
    type Sum: Sum;

    /// The value as one of those, which is exact.
    fn widen(self) -> Self::Sum;
}

/// A float of 16 bits: `half::f16` or `half::bf16`. Tensor cores can transpose only these.
#[diagnostic::on_unimplemented(
    message = "this takes floats of 16 bits, and not `{Self}`",
    note = "use `half::f16` or `half::bf16`, with ironwarp's `half` feature",
    note = "for any other factor, keep the right one transposed, and use the method that ends in `_transposed`"
)]
pub trait Half: sealed::Half + Factor<Sum = f32> {}

macro_rules! factors {
    ($($type:ty: $name:literal in $sum:ty $({ $constant:item })?;)*) => {$(
        impl sealed::Factor for $type {
            const NAME: &str = $name;
            $($constant)?
        }

        impl Factor for $type {
            type Sum = $sum;

            #[inline(always)]
            fn widen(self) -> $sum {
                self.into()
            }
        }
    )*};
}

factors! {
    Tf32: "tf32" in f32;
    E4m3: "e4m3" in f32 { const IS_FP8: bool = true; };
    E5m2: "e5m2" in f32 { const IS_FP8: bool = true; };
    i8: "s8" in i32;
    u8: "u8" in i32;
}

#[cfg(feature = "half")]
macro_rules! halves {
    ($($type:ty: $name:literal),*) => {$(
        factors!($type: $name in f32;);

        impl Half for $type {}

        impl sealed::Half for $type {
            #[inline(always)]
            fn narrow(value: f32) -> Self {
                Self::from_f32(value)
            }
        }
    )*};
}

#[cfg(feature = "half")]
halves!(half::f16: "f16", half::bf16: "bf16");

/// The bytes of each row of a left factor that one instruction takes.
pub(super) const STEP_BYTES: usize = 32;

/// The same in elements.
pub(super) const fn step_of<T>() -> usize {
    STEP_BYTES / size_of::<T>()
}

/// How many instructions take rows of `K` elements.
pub(super) const fn steps_in<T, const K: usize>() -> usize {
    assert!(
        K != 0 && K.is_multiple_of(step_of::<T>()),
        "a product's inner axis has a multiple of 32 bytes"
    );
    K / step_of::<T>()
}
