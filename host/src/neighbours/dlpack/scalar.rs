//! The element types that DLPack has.

use super::raw::DataType;
use ironwarp_device::{
    Element,
    tensor::{E4m3, E5m2},
};

mod sealed {
    pub trait Scalar {
        /// DLPack's code for its kind of number.
        const CODE: u8;
    }
}

/// An element type that DLPack has: an integer, a float of 8, 32 or 64 bits, or with the `half` feature one of 16.
pub trait Scalar: sealed::Scalar + Element {}

macro_rules! scalars {
    ($($code:ident: $($type:ty),*;)*) => {$($(
        impl Scalar for $type {}

        impl sealed::Scalar for $type {
            const CODE: u8 = DataType::$code;
        }
    )*)*};
}

scalars! {
    INT: i8, i16, i32, i64;
    UINT: u8, u16, u32, u64;
    FLOAT: f32, f64;
    E4M3: E4m3;
    E5M2: E5m2;
}

#[cfg(feature = "half")]
scalars! {
    FLOAT: half::f16;
    BFLOAT: half::bf16;
}

pub(super) fn data_type<T: Scalar>() -> DataType {
    DataType { code: T::CODE, bits: 8 * size_of::<T>() as u8, lanes: 1 }
}

/// What NumPy, PyTorch and JAX call it.
pub(in crate::neighbours) fn type_name<T: Scalar>() -> String {
    data_type::<T>().to_string()
}
