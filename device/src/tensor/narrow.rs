//! The floats that only tensor cores compute with.

use crate::{arch, ptx::ptx};
use bytemuck::{Pod, Zeroable};
use std::fmt;

/// An `f32` of which tensor cores use only the sign, the exponent and the first 10 bits of the fraction.
///
/// A buffer of `f32` can be `cast` to it, and its numbers are then rounded toward zero.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tf32(u32);

impl Tf32 {
    const UNUSED: u32 = (1 << 13) - 1;

    /// The nearest, with ties away from zero.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        let rounded = value.to_bits().wrapping_add(Self::UNUSED.div_ceil(2));
        Self(if value.is_nan() { f32::NAN.to_bits() } else { rounded & !Self::UNUSED })
    }

    /// Its value.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        f32::from_bits(self.0 & !Self::UNUSED)
    }
}

/// A float of 8 bits. Its bits of fraction, and the bits of its greatest finite value, decide the rest.
struct Format {
    fraction: u32,
    greatest: u32,
}

impl Format {
    const NAN: u8 = 0x7f;

    /// The bits of an `f32` less those of this format, for the same exponent.
    #[inline(always)]
    fn exponent_gap(&self) -> u32 {
        (128 - (64 >> self.fraction)) << 23
    }

    /// The `f32` whose last bit is worth this format's least number.
    #[inline(always)]
    fn subnormal_base(&self) -> f32 {
        f32::from_bits(self.exponent_gap() + ((24 - self.fraction) << 23))
    }

    #[inline(always)]
    fn narrow(&self, value: f32) -> u8 {
        let (bits, dropped, base) =
            (value.abs().to_bits(), 23 - self.fraction, self.subnormal_base());
        let magnitude = match bits.checked_sub(self.exponent_gap()).filter(|it| it >> 23 != 0) {
            Some(normal) => {
                (normal + (1 << (dropped - 1)) - 1 + (normal >> dropped & 1)) >> dropped
            }
            // The addition rounds.
            None => (value.abs() + base).to_bits() - base.to_bits(),
        };
        if value.is_nan() {
            Self::NAN
        } else {
            (magnitude.min(self.greatest) | value.to_bits() >> 31 << 7) as u8
        }
    }

    #[inline(always)]
    fn widen(&self, bits: u8) -> f32 {
        let (magnitude, base) = (u32::from(bits & 0x7f), self.subnormal_base());
        let value = match magnitude {
            _ if magnitude >> self.fraction == 0 => {
                f32::from_bits(base.to_bits() + magnitude) - base
            }
            _ if magnitude <= self.greatest => {
                f32::from_bits((magnitude << (23 - self.fraction)) + self.exponent_gap())
            }
            _ if magnitude.trailing_zeros() >= self.fraction => f32::INFINITY,
            _ => f32::NAN,
        };
        if bits >> 7 == 1 { -value } else { value }
    }
}

macro_rules! bytes {
    ($($(#[$doc:meta])* $name:ident: $ptx:literal, $fraction:literal, $greatest:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            const FORMAT: Format = Format { fraction: $fraction, greatest: $greatest };

            /// The nearest finite one, with ties to even. A NaN stays one.
            #[inline(always)]
            pub fn from_f32(value: f32) -> Self {
                if !arch::at_least(8, 9) {
                    return Self(Self::FORMAT.narrow(value));
                }
                let pair: u16;
                // SAFETY: it only computes.
                unsafe { ptx!("cvt.rn.satfinite.{1}x2.f32 {0}, {2}, {2};", out pair, str $ptx, in value, options(pure, ptx_8_1)) };
                Self(pair as u8)
            }

            /// Its value.
            #[inline(always)]
            pub fn to_f32(self) -> f32 {
                Self::FORMAT.widen(self.0)
            }
        }
    )*};
}

bytes! {
    /// A float of 8 bits, 3 of them its fraction. It reaches 448 and has no infinity, as PyTorch's `float8_e4m3fn`.
    E4m3: "e4m3", 3, 0x7e;
    /// A float of 8 bits, 2 of them its fraction. It reaches 57,344, as PyTorch's `float8_e5m2`.
    E5m2: "e5m2", 2, 0x7b;
}

macro_rules! floats {
    ($($name:ident),*) => {$(
        impl From<$name> for f32 {
            #[inline(always)]
            fn from(value: $name) -> f32 {
                value.to_f32()
            }
        }

        impl PartialEq for $name {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            #[inline]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

floats!(Tf32, E4m3, E5m2);
