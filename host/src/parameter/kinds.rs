//! The parameters that are one value or one buffer.

use super::{
    Kind, ShapedBuffer, ShapedBufferMut,
    arrays::{Array, TiledMut},
};
use crate::{
    buffer::{Buffer, BufferMut, Sealed, Tiles},
    launch::{Argument, Misfit, Pointer},
    memory::Mode,
};
use ironwarp_abi::{Access, Division, TensorMap};
use ironwarp_device::{
    Element, InN, Out, OutBlockRows, OutColumns, OutN, OutPerBlock, OutPerWarp, OutPlanes, OutRows,
    OutTiles, OutWarpRows, Output, Plain, Shared, entry,
    tensor::{TilesIn, TilesOut},
};
use std::marker::PhantomData;

/// Stands for a value, since all `Plain` types could not be kinds themselves.
pub struct Value<T>(PhantomData<T>);

/// Stands for a parameter whose elements are `Slot`s or atomics. If it were a kind itself, a launch could not
/// infer the elements of an input.
pub struct Sharing<P>(PhantomData<P>);

/// Stands for `*const T` and `*mut T`.
pub struct Raw<T>(PhantomData<T>);

/// The macros call it for each value and element. If the kinds had the bound, rustc would report a bad type at each use.
#[inline(always)]
pub fn require_plain<T: Plain>() {}

#[inline(always)]
fn unless_single<T>(buffer: &(impl Buffer<T> + ?Sized)) -> Option<Misfit> {
    Some(buffer.len()).filter(|&len| len != 1).map(Misfit::NotOneElement)
}

#[inline(always)]
fn unless_row_major<const RANK: usize>(array: &(impl Array<RANK> + ?Sized)) -> Option<Misfit> {
    (!array.is_row_major()).then_some(Misfit::NotRowMajor)
}

#[inline(always)]
fn shaped<const RANK: usize>(array: &(impl Array<RANK> + ?Sized), mode: Mode) -> Argument<'_> {
    let (region, layout) = array.parts();
    Argument::described(region, mode, &layout.shape)
}

#[inline(always)]
fn tiled<'a, T: Element, const ROWS: usize, const RANK: usize>(
    tiles: &'a Tiles<'_, T, ROWS, RANK>,
    cols: usize,
    mode: Mode,
) -> Argument<'a> {
    Argument::described(tiles.elements.region(), mode, tiles.map(cols))
}

/// Each is `[generics] kind: access, element, data { further constants } refusal`, then how the host's argument is erased, and
/// then how a thread's is assembled.
macro_rules! kinds {
    ($(
        [$($generics:tt)*] $kind:ty: $access:expr, $element:ty, $data:ty { $($constants:item)* } $($misfit:ident)?
            |$argument:ident: $passed:ty| $erase:expr;
            |$address:pat_param, $unpacked:pat_param| -> $in_kernel:ty $assemble:block
    )*) => {$(
        // SAFETY: a buffer that threads write is borrowed mutably, and each has the data that it declares.
        unsafe impl<$($generics)*> Kind for $kind {
            const ACCESS: Access = $access;
            $($constants)*
            type Element = $element;
            type Data = $data;
            type Argument<'a> = $passed;
            type InKernel<'a> = $in_kernel;

            $(#[inline(always)]
            fn misfit(argument: &Self::Argument<'_>) -> Option<Misfit> {
                $misfit(&**argument)
            })?

            #[inline(always)]
            fn erase<'a>($argument: &'a mut Self::Argument<'_>) -> Argument<'a> {
                $erase
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn assemble(_: &(), $address: *mut u8, $unpacked: *const $data) -> Self::InKernel<'_> {
                // SAFETY: the caller's promise is the one that each constructor asks for.
                unsafe { $assemble }
            }
        }
    )*};
}

kinds! {
    [T: 'static] Value<T>: Access::Value, T, T {}
        |value: T| Argument::value(value);
        |_, value| -> T { value.read() }

    [T: 'static] &[T]: Access::Read, T, [usize; 1] {}
        |buffer: &'a dyn Buffer<T>| Argument::input(*buffer);
        |start, len| -> &'a [T] { entry::slice(start.cast(), *len) }

    [S: Shared] Sharing<&[S]>: Access::Shared, S::Stored, [usize; 1] {}
        |buffer: &'a mut dyn BufferMut<S::Stored>| Argument::output(*buffer);
        |start, len| -> &'a [S] { entry::slice(start.cast(), *len) }

    [T: 'static] &T: Access::Read, T, [usize; 1] {} unless_single
        |buffer: &'a dyn Buffer<T>| Argument::input(*buffer);
        |start, _| -> &'a T { &*start.cast() }

    [S: Shared] Sharing<&S>: Access::Shared, S::Stored, [usize; 1] {} unless_single
        |buffer: &'a mut dyn BufferMut<S::Stored>| Argument::output(*buffer);
        |start, _| -> &'a S { &*start.cast() }

    [T: 'static, const RANK: usize] InN<'_, T, RANK>: Access::Read, T, [usize; RANK] {} unless_row_major
        |array: &'a dyn ShapedBuffer<T, RANK>| shaped(*array, Mode::Read);
        |start, shape| -> InN<'a, T, RANK> { InN::from_raw_parts(start.cast(), *shape) }

    [S: Shared, const RANK: usize] Sharing<InN<'_, S, RANK>>: Access::Shared, S::Stored, [usize; RANK] {} unless_row_major
        |array: &'a mut dyn ShapedBufferMut<S::Stored, RANK>| shaped(*array, Mode::Write);
        |start, shape| -> InN<'a, S, RANK> { InN::from_raw_parts(start.cast(), *shape) }

    [T: Element, const ROWS: usize, const COLS: usize, const RANK: usize] TilesIn<'_, T, ROWS, COLS, RANK>: Access::Mapped, T, TensorMap {}
        |tiles: &'a Tiles<'a, T, ROWS, RANK>| tiled(tiles, COLS, Mode::Read);
        |start, map| -> TilesIn<'a, T, ROWS, COLS, RANK> { TilesIn::from_raw_parts(start.cast(), map) }

    [T: Element, const ROWS: usize, const COLS: usize, const RANK: usize] TilesOut<'_, T, ROWS, COLS, RANK>: Access::Mapped, T, TensorMap {}
        |matrix: &'a mut dyn TiledMut<T, ROWS, RANK>| tiled(matrix.tiles(), COLS, Mode::Write);
        |start, map| -> TilesOut<'a, T, ROWS, COLS, RANK> { TilesOut::from_raw_parts(start.cast(), map) }

    // A raw pointer need not be aligned, and may lead to anything.
    [T: 'static] Raw<T>: Access::Shared, (), () {}
        |pointer: &'a mut dyn Pointer<T>| pointer.argument();
        |start, _| -> *mut T { start.cast() }
}

macro_rules! outputs {
    ($($name:ident<T $(, $N:ident)*>[$rank:tt] $($misfit:ident)?, |$argument:ident: $passed:ty| $erase:expr;)*) => {
        kinds! {$(
            [T: 'static $(, const $N: usize)*] $name<'_, T $(, $N)*>: <Self as Output>::DIVISION.access(), T, [usize; $rank] {
                const DIVISION: Option<Division> = Some(<Self as Output>::DIVISION);
            } $($misfit)?
                |$argument: $passed| $erase;
                |start, shape| -> $name<'a, T $(, $N)*> { $name::from_raw_parts(start.cast(), *shape) }
        )*}
    };
    (flat: $($flat:ident),*; shaped: $($name:ident<T $(, $N:ident)*>[$rank:tt]),*) => {
        outputs! {
            $($flat<T>[1], |buffer: &'a mut dyn BufferMut<T>| Argument::output(*buffer);)*
            $($name<T $(, $N)*>[$rank] unless_row_major, |array: &'a mut dyn ShapedBufferMut<T, $rank>| shaped(*array, Mode::Write);)*
        }
    };
}

outputs! {
    flat: Out, OutPerWarp, OutPerBlock;
    shaped: OutN<T, RANK>[RANK], OutRows<T>[2], OutColumns<T>[2], OutPlanes<T>[3], OutTiles<T, ROWS, COLS>[2],
        OutWarpRows<T>[2], OutBlockRows<T>[2]
}
