//! The floats that a tensor may hold, and those that a kernel computes with.

use half::{bf16, f16};
use ironwarp::{Element, bytemuck::Pod, tensor::E4m3};
use num_traits::Float;
use std::iter::Sum;

pub trait Stored: Element {
    type Real: Float + Sum + Pod + Element;

    fn widen(self) -> Self::Real;

    fn narrow(value: Self::Real) -> Self;
}

macro_rules! stored {
    ($($type:ty as $real:ty: $widen:path, $narrow:path;)*) => {$(
        impl Stored for $type {
            type Real = $real;

            fn widen(self) -> $real {
                $widen(self)
            }

            fn narrow(value: $real) -> Self {
                $narrow(value)
            }
        }
    )*};
}

stored! {
    f64 as f64: f64::from, f64::from;
    f32 as f32: f32::from, f32::from;
    f16 as f32: f16::to_f32, f16::from_f32;
    bf16 as f32: bf16::to_f32, bf16::from_f32;
    E4m3 as f32: E4m3::to_f32, E4m3::from_f32;
}
