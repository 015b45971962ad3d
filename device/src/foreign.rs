//! What `#[foreign]` expands to.

pub use crate::gpu::on_gpu;

/// A type that the host's C ABI and the GPU's pass alike.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to or from a foreign device function",
    note = "pass numbers of up to 64 bits, `bool`s, and pointers or references to sized types"
)]
pub trait CType {}

macro_rules! c_types {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl CType for $type {}
    )*};
}

c_types!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

#[diagnostic::do_not_recommend]
impl<T> CType for *const T {}
#[diagnostic::do_not_recommend]
impl<T> CType for *mut T {}
#[diagnostic::do_not_recommend]
impl<T> CType for &T {}
#[diagnostic::do_not_recommend]
impl<T> CType for &mut T {}

/// The same value, if its type is fit.
#[inline(always)]
pub fn c_type<T: CType>(value: T) -> T {
    value
}
