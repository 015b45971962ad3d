//! Arithmetic on several small numbers in one register.

use super::{Factor, Half};
use crate::{gpu::on_gpu, ptx::ptx};
use bytemuck::{Pod, Zeroable};
use std::ops::{Add, Mul, Neg, Sub};

/// `sum` plus the products of four pairs of `i8` or `u8`, which wraps. It is `dp4a`.
#[inline(always)]
pub fn dot4<A: Factor<Sum = i32>, B: Factor<Sum = i32>>(a: [A; 4], b: [B; 4], mut sum: i32) -> i32 {
    if !on_gpu() {
        return a
            .into_iter()
            .zip(b)
            .fold(sum, |sum, (a, b)| sum.wrapping_add(a.widen() * b.widen()));
    }
    let [a, b]: [u32; 2] = [bytemuck::cast(a), bytemuck::cast(b)];
    // SAFETY: it only computes.
    unsafe {
        ptx!("dp4a.{3}.{4} {0}, {1}, {2}, {0};", inout sum, in a, in b, str word_of::<A>(), str word_of::<B>(), options(pure))
    };
    sum
}

/// PTX's name for a word of such bytes.
const fn word_of<T: Factor>() -> &'static str {
    if T::NAME.as_bytes()[0] == b's' { "s32" } else { "u32" }
}

/// Two floats of 16 bits, on which each operation is one instruction and rounds once. For `bf16` it needs sm_80.
///
/// A buffer of the floats can be `cast` to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(4))]
pub struct Packed<T>(pub [T; 2]);

// SAFETY: it is two floats of two bytes, with no padding.
unsafe impl<T: Half> Pod for Packed<T> {}
// SAFETY: as above.
unsafe impl<T: Half> Zeroable for Packed<T> {}

/// `a * b + c`, with its last bit set if it is inexact, so that rounding it again is as good as rounding once.
#[inline]
fn fuse_to_odd(a: f32, b: f32, c: f32) -> f32 {
    let (product, c) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + c;
    let lost = (product - (sum - (sum - product))) + (c - (sum - product));
    let nearest = sum as f32;
    let error = sum - f64::from(nearest) + lost;
    match error {
        _ if !nearest.is_finite() || nearest.to_bits() & 1 == 1 || error == 0.0 => nearest,
        0.0.. => nearest.next_up(),
        _ => nearest.next_down(),
    }
}

impl<T: Half> Packed<T> {
    /// The nearest to each.
    #[inline(always)]
    pub fn from_f32([first, second]: [f32; 2]) -> Self {
        Self([T::narrow(first), T::narrow(second)])
    }

    /// Their values.
    #[inline(always)]
    pub fn to_f32(self) -> [f32; 2] {
        [self.0[0].widen(), self.0[1].widen()]
    }

    /// `self * a + b`.
    #[inline(always)]
    pub fn mul_add(self, a: Self, b: Self) -> Self {
        if !on_gpu() {
            let [x, a, b] = [self, a, b].map(Self::to_f32);
            return Self::from_f32([0, 1].map(|i| fuse_to_odd(x[i], a[i], b[i])));
        }
        let [mut x, a, b]: [u32; 3] = bytemuck::cast([self, a, b]);
        // SAFETY: it only computes.
        unsafe {
            if const { T::NAME.as_bytes()[0] == b'b' } {
                ptx!("fma.rn.bf16x2 {0}, {0}, {1}, {2};", inout x, in a, in b, options(pure, sm_80));
            } else {
                ptx!("fma.rn.f16x2 {0}, {0}, {1}, {2};", inout x, in a, in b, options(pure));
            }
        }
        bytemuck::cast(x)
    }
}

impl<T: Half> Add for Packed<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.mul_add(Self::from_f32([1.0; 2]), other)
    }
}

impl<T: Half> Sub for Packed<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        other.mul_add(Self::from_f32([-1.0; 2]), self)
    }
}

impl<T: Half> Mul for Packed<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.mul_add(other, Self::from_f32([-0.0; 2]))
    }
}

impl<T: Half> Neg for Packed<T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        bytemuck::cast(bytemuck::cast::<_, u32>(self) ^ 0x8000_8000)
    }
}
