//! What can be sorted by.

use std::cmp::{Ordering, Reverse};

mod sealed {
    pub trait Bytes: crate::Plain {
        const LEN: usize;

        /// Byte number `at`, from the least significant, of an unsigned number that sorts as this does.
        fn byte(self, at: u32) -> u8;

        /// How it compares in that order.
        fn compare(self, other: Self) -> std::cmp::Ordering;
    }
}

use sealed::Bytes;

/// A number, a `bool` or a `char`, or a pair, a triple or a [`Reverse`] of such keys.
///
/// Floats are in the order of [`f32::total_cmp`].
#[diagnostic::on_unimplemented(
    message = "a radix sort cannot order `{Self}`",
    note = "use `sort_by_key` with a number, or with a pair or a triple of numbers"
)]
pub trait SortKey: Bytes {}

#[diagnostic::do_not_recommend]
impl<K: Bytes> SortKey for K {}

macro_rules! keys {
    ($($($type:ty),* => |$key:ident| $unsigned:expr;)*) => {$($(
        impl Bytes for $type {
            const LEN: usize = size_of::<Self>();

            #[inline(always)]
            fn byte(self, at: u32) -> u8 {
                let $key = self;
                $unsigned.wrapping_shr(at.wrapping_mul(u8::BITS)) as u8
            }

            #[inline(always)]
            fn compare(self, other: Self) -> Ordering {
                let unsigned = |$key: Self| $unsigned;
                unsigned(self).cmp(&unsigned(other))
            }
        }
    )*)*};
}

keys! {
    u8, u16, u32, u64, u128, usize => |key| key;
    i8, i16, i32, i64, i128, isize => |key| (key ^ Self::MIN).cast_unsigned();
    f32, f64 => |key| if key.is_sign_negative() { !key.to_bits() } else { key.to_bits() | Self::to_bits(-0.0) };
    bool, char => |key| u32::from(key);
}

impl<K: Bytes> Bytes for Reverse<K> {
    const LEN: usize = K::LEN;

    #[inline(always)]
    fn byte(self, at: u32) -> u8 {
        !self.0.byte(at)
    }

    #[inline(always)]
    fn compare(self, other: Self) -> Ordering {
        other.0.compare(self.0)
    }
}

impl<A: Bytes, B: Bytes> Bytes for (A, B) {
    const LEN: usize = A::LEN + B::LEN;

    #[inline(always)]
    fn byte(self, at: u32) -> u8 {
        at.checked_sub(B::LEN as u32).map_or_else(|| self.1.byte(at), |at| self.0.byte(at))
    }

    #[inline(always)]
    fn compare(self, other: Self) -> Ordering {
        self.0.compare(other.0).then(self.1.compare(other.1))
    }
}

impl<A: Bytes, B: Bytes, C: Bytes> Bytes for (A, B, C) {
    const LEN: usize = <(A, (B, C))>::LEN;

    #[inline(always)]
    fn byte(self, at: u32) -> u8 {
        (self.0, (self.1, self.2)).byte(at)
    }

    #[inline(always)]
    fn compare(self, other: Self) -> Ordering {
        (self.0, (self.1, self.2)).compare((other.0, (other.1, other.2)))
    }
}
