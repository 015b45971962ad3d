//! What a launch takes for a parameter that has axes.
//!
//! They are traits so that a struct of arguments can hold each with one lifetime.

use crate::buffer::{
    Layout, Region, Sealed, Shaped, ShapedMut, StridedView, StridedViewMut, Tiles, TilesMut,
};
use ironwarp_device::{Element, Plain};

/// Elements with a shape.
pub trait Array<const RANK: usize> {
    /// The elements, and where each position is among them.
    fn parts(&self) -> (Region<'_>, &Layout<RANK>);

    /// Whether those are just the array's, in row-major order.
    fn is_row_major(&self) -> bool;
}

/// It seals the traits below, each of which is one combination.
///
/// # Safety
///
/// Its [`Array`] must be true, and lie within a region of `T`s. A mutable borrow of one that `IS_WRITTEN` must
/// hold them exclusively.
pub unsafe trait Serves<T, const RANK: usize, const IS_ROW_MAJOR: bool, const IS_WRITTEN: bool>:
    Array<RANK>
{
}

macro_rules! roles {
    ($($(#[$attribute:meta])* $name:ident = $is_row_major:tt, $is_written:tt;)*) => {$(
        $(#[$attribute])*
        pub trait $name<T, const RANK: usize>: Serves<T, RANK, $is_row_major, $is_written> {}

        #[diagnostic::do_not_recommend]
        impl<A: Serves<T, RANK, $is_row_major, $is_written> + ?Sized, T, const RANK: usize> $name<T, RANK> for A {}
    )*};
}

roles! {
    /// What a `Strided` parameter takes: the result of `strided` or `shaped`.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not an array of `{T}` with {RANK} axes",
        note = "pass `&buffer.strided(shape, strides)?` or `&buffer.shaped(shape)?`"
    )]
    StridedBuffer = false, false;

    /// What a `Strided` of `Slot`s or atomics takes: the result of `strided_mut` or `shaped_mut`.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a writable array of `{T}` with {RANK} axes",
        note = "pass `&mut buffer.strided_mut(shape, strides)?` or `&mut buffer.shaped_mut(shape)?`"
    )]
    StridedBufferMut = false, true;

    /// What an `In2`, an `In3` or an `InN` takes: the result of `shaped`.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a row-major array of `{T}` with {RANK} axes",
        note = "pass `&buffer.shaped([rows, cols])?`, with an extent for each axis, or `&tensor.shaped()?`"
    )]
    ShapedBuffer = true, false;

    /// What an output with several axes takes: the result of `shaped_mut`.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a writable row-major array of `{T}` with {RANK} axes",
        note = "pass `&mut buffer.shaped_mut([rows, cols])?`, with an extent for each axis, or `&mut tensor.shaped_mut()?`"
    )]
    ShapedBufferMut = true, true;
}

/// Each serves in the roles that its first two constants allow. The third says whether it is always row-major.
macro_rules! arrays {
    ($($type:ident<$($FREE:ident),*>: $is_row_major:tt, $is_written:tt, $is_dense:literal = |$it:ident| $inner:expr;)*) => {$(
        impl<T: Plain, const RANK: usize> Array<RANK> for $type<'_, T, RANK> {
            #[inline(always)]
            fn parts(&self) -> (Region<'_>, &Layout<RANK>) {
                let $it = self;
                ($inner.elements.region(), &$inner.layout)
            }

            #[inline(always)]
            fn is_row_major(&self) -> bool {
                $is_dense || self.parts().1.is_row_major()
            }
        }

        // SAFETY: each was checked when it was made.
        unsafe impl<T: Plain, const RANK: usize $(, const $FREE: bool)*> Serves<T, RANK, $is_row_major, $is_written>
            for $type<'_, T, RANK> {}
    )*};
}

arrays! {
    StridedView<>: false, false, false = |it| it;
    StridedViewMut<W>: false, W, false = |it| it.view;
    Shaped<R>: R, false, true = |it| it;
    ShapedMut<R, W>: R, W, true = |it| it.shaped;
}

macro_rules! references {
    ($($type:ty, <$($FREE:ident)?>: $is_written:tt;)*) => {$(
        impl<A: Array<RANK> + ?Sized, const RANK: usize> Array<RANK> for $type {
            #[inline(always)]
            fn parts(&self) -> (Region<'_>, &Layout<RANK>) {
                (**self).parts()
            }

            #[inline(always)]
            fn is_row_major(&self) -> bool {
                (**self).is_row_major()
            }
        }

        // SAFETY: only a mutable reference serves to write.
        unsafe impl<A, T, const RANK: usize, const R: bool $(, const $FREE: bool)?> Serves<T, RANK, R, $is_written> for $type
            where A: Serves<T, RANK, R, $is_written> + ?Sized {}
    )*};
}

references! {
    &A, <>: false;
    &mut A, <W>: W;
}

/// What a `TilesOut` takes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable array of `{T}` with {RANK} axes, in tiles of {ROWS} rows",
    note = "pass `&mut buffer.shaped_mut([rows, cols])?.tiles()?`"
)]
pub trait TiledMut<T, const ROWS: usize, const RANK: usize> {
    fn tiles(&self) -> &Tiles<'_, T, ROWS, RANK>;
}

#[diagnostic::do_not_recommend]
impl<T: Element, const ROWS: usize, const RANK: usize> TiledMut<T, ROWS, RANK>
    for TilesMut<'_, T, ROWS, RANK>
{
    fn tiles(&self) -> &Tiles<'_, T, ROWS, RANK> {
        &self.tiles
    }
}

#[diagnostic::do_not_recommend]
impl<A: TiledMut<T, ROWS, RANK>, T, const ROWS: usize, const RANK: usize> TiledMut<T, ROWS, RANK>
    for &mut A
{
    fn tiles(&self) -> &Tiles<'_, T, ROWS, RANK> {
        (**self).tiles()
    }
}
