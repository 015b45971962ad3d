//! What buffers can hold.

use std::{iter::FusedIterator, marker::PhantomData, mem};

/// A type that a kernel can take by value, and that a buffer can hold.
///
/// Every `Copy + Send + Sync + 'static` type is one, such as an enum, a `bool` or a `move` closure. If it has a
/// pointer inside, a kernel that takes it stops the build.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be copied to a GPU",
    note = "a value or an element must be `Copy + Send + Sync + 'static`",
    note = "a buffer is taken as `&[T]` or `Out<T>`; write an alias of one, or a struct of them, with its lifetime, as `Name<'_>`",
    note = "a closure may capture an array, but not a `Vec` or a buffer; to read one of those, use `map_with` or write a kernel"
)]
pub trait Plain: Copy + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Copy + Send + Sync + 'static> Plain for T {}

/// A [`Plain`] type that is valid for any bits, as it must be in fresh, shared or foreign memory.
///
/// Every [`AnyBitPattern`](bytemuck::AnyBitPattern) type that is `Send` and `Sync` is one: numbers,
/// arrays of elements, and structs that derive `AnyBitPattern` or `Pod`, with or without padding.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not valid for any bits, as an element must be here",
    note = "for a struct of numbers, write `#[derive(Clone, Copy, ironwarp::bytemuck::AnyBitPattern)]`, \
            then `#[bytemuck(crate = \"ironwarp::bytemuck\")]`",
    note = "a buffer of `bool`s, `char`s or enums comes from `from_slice`, and cannot be used as `Slot`s",
    note = "for atomics in shared memory, declare plain numbers, and call `atomic()` on a `Slot`",
    note = "a generic kernel takes such a buffer if its type parameter is declared as `T: Plain`"
)]
pub trait Element: bytemuck::AnyBitPattern + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: bytemuck::AnyBitPattern + Send + Sync> Element for T {}

/// Whether `T` is an [`Element`]. It folds to a constant.
///
/// Stable Rust cannot ask that of a type parameter, but `fuse` is documented to leave a `FusedIterator` as it is.
#[inline(always)]
pub fn is_element<T>() -> bool {
    struct Resuming<T>(bool, PhantomData<T>);

    impl<T> Iterator for Resuming<T> {
        type Item = ();

        #[inline(always)]
        fn next(&mut self) -> Option<()> {
            mem::replace(&mut self.0, true).then_some(())
        }
    }

    impl<T: Element> FusedIterator for Resuming<T> {}

    let mut fused = Resuming::<T>(false, PhantomData).fuse();
    fused.next();
    fused.next().is_some()
}
