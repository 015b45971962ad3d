//! What the host gets from its C library and its compiler's runtime.

#[inline]
pub(super) unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    for at in 0..len {
        // SAFETY: the caller passes `len` bytes on each side.
        let (left, right) = unsafe { (*left.add(at), *right.add(at)) };
        if left != right {
            return i32::from(left).wrapping_sub(right.into());
        }
    }
    0
}

/// Integer powers, multiplied in the order that the host multiplies them so that they round alike.
macro_rules! integer_powers {
    ($($name:ident($float:ty)),*) => {$(
        #[inline]
        pub(super) extern "C" fn $name(mut base: $float, exponent: i32) -> $float {
            let mut power = 1.0;
            let mut bits = exponent.unsigned_abs();
            while bits != 0 {
                if bits & 1 == 1 {
                    power *= base;
                }
                base *= base;
                bits = bits.wrapping_shr(1);
            }
            if exponent < 0 { 1.0 / power } else { power }
        }
    )*};
}

integer_powers!(powi_f32(f32), powi_f64(f64));
