//! What can stand for a position in a buffer.

use super::SortKey;
use crate::Element;

/// An integer that the algorithms take as an index. A negative one is out of bounds.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer that can be an index")]
pub trait Index: SortKey + Element {
    #[doc(hidden)]
    fn to_usize(self) -> usize;
}

macro_rules! indices {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Index for $type {
            #[inline(always)]
            fn to_usize(self) -> usize {
                self as usize
            }
        }
    )*};
}

indices!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
