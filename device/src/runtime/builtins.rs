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

/// Conversions between floats and 128-bit integers, which LLVM's back end has no code for.
macro_rules! wide_conversions {
    ($($float:ident: $from_unsigned:ident, $from_signed:ident, $to_unsigned:ident, $to_signed:ident;)*) => {$(
        #[inline]
        pub(super) fn $from_unsigned(value: u128) -> $float {
            let shift = 64_u32.saturating_sub(value.leading_zeros());
            // The lowest bit stands for all that are dropped, so that it rounds as the whole would.
            let top = value.wrapping_shr(shift) as u64 | u64::from(value.trailing_zeros() < shift);
            top as $float * f64::from_bits(u64::from(shift.wrapping_add(1023)).wrapping_shl(52)) as $float
        }

        #[inline]
        pub(super) fn $from_signed(value: i128) -> $float {
            let magnitude = $from_unsigned(value.unsigned_abs());
            if value < 0 { -magnitude } else { magnitude }
        }

        #[inline]
        pub(super) fn $to_unsigned(value: $float) -> u128 {
            let bits = f64::from(value).to_bits();
            // A negative value has a sign bit above its exponent.
            match (bits.wrapping_shr(52) as u32).wrapping_sub(1023) {
                exponent @ 64..128 => {
                    let mantissa = bits & ((1 << 52) - 1) | 1 << 52;
                    u128::from(mantissa).wrapping_shl(exponent.wrapping_sub(52))
                }
                128..=1024 if !value.is_nan() => u128::MAX,
                _ => (value as u64).into(),
            }
        }

        #[inline]
        pub(super) fn $to_signed(value: $float) -> i128 {
            let magnitude = $to_unsigned(value.abs());
            if value < 0.0 { 0_i128.saturating_sub_unsigned(magnitude) } else { 0_i128.saturating_add_unsigned(magnitude) }
        }
    )*};
}

wide_conversions! {
    f32: u128_to_f32, i128_to_f32, f32_to_u128, f32_to_i128;
    f64: u128_to_f64, i128_to_f64, f64_to_u128, f64_to_i128;
}
