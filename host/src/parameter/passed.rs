//! Goes from what the host has to the parameter that takes it, for code that is generic in its parameters.

use super::{Parameter, Sharing};
use crate::{
    buffer::{
        Buffer, DeviceBuffer, ManagedBuffer, PinnedBuffer, Shaped, ShapedMut, StridedView,
        StridedViewMut, View, ViewMut,
    },
    launch::Arguments,
};
use ironwarp_abi::{Field, Param, RawArgument};
use ironwarp_device::{Element, InN, Plain, Slot, Strided};
use std::marker::PhantomData;

/// What an algorithm such as `map_with` can hand to its closure, in the form that a kernel would get.
///
/// | The host passes | The closure gets |
/// |---|---|
/// | `&buffer` | `&[T]` |
/// | `&shaped` or `&array` | `InN<T, N>` |
/// | `&strided`, or a borrowed view of an array | `Strided<T, N>` |
/// | `&mut` a buffer, or a shaped or strided one | The same of `Slot<T>` |
/// | The twin of a struct that derives `Parameter` | The struct |
/// | An `Option` or a tuple of those | An `Option` or a tuple |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be handed to a closure on the GPU",
    note = "pass `&buffer`, the twin of a struct that derives `Parameter`, or a tuple of those",
    note = "a `move` closure captures a plain value itself"
)]
pub trait AsParameter {
    #[doc(hidden)]
    type Parameter: Parameter + 'static;

    #[doc(hidden)]
    fn argument(&mut self) -> <Self::Parameter as Parameter>::Argument<'_>;
}

/// What a closure gets for a `P`.
pub type InKernel<'a, P> = <<P as AsParameter>::Parameter as Parameter>::InKernel<'a>;

macro_rules! buffers {
    ($($type:ty $(where $LEN:ident)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Plain $(, const $LEN: usize)?> AsParameter for &$type {
            type Parameter = &'static [T];

            fn argument(&mut self) -> <Self::Parameter as Parameter>::Argument<'_> {
                self
            }
        }
    )*};
}

buffers!(DeviceBuffer<T>, ManagedBuffer<T>, PinnedBuffer<T>, View<'_, T>, ViewMut<'_, T>);
buffers!(dyn Buffer<T> + '_, [T], Vec<T>, [T; LEN] where LEN);

macro_rules! others {
    ($([$bound:ident $(, $RANK:ident)?] $type:ty => $parameter:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: $bound $(, const $RANK: usize)?> AsParameter for $type {
            type Parameter = $parameter;

            fn argument(&mut self) -> <Self::Parameter as Parameter>::Argument<'_> {
                self
            }
        }
    )*};
}

others! {
    [Plain, RANK] &Shaped<'_, T, RANK> => InN<'static, T, RANK>;
    [Plain, RANK] &StridedView<'_, T, RANK> => Strided<'static, T, RANK>;
    [Element] &mut DeviceBuffer<T> => Sharing<&'static [Slot<T>]>;
    [Element] &mut ViewMut<'_, T> => Sharing<&'static [Slot<T>]>;
    [Element, RANK] &mut ShapedMut<'_, T, RANK> => Sharing<InN<'static, Slot<T>, RANK>>;
    [Element, RANK] &mut StridedViewMut<'_, T, RANK> => Sharing<Strided<'static, Slot<T>, RANK>>;
}

#[diagnostic::do_not_recommend]
impl<P: AsParameter> AsParameter for Option<P> {
    type Parameter = Option<P::Parameter>;

    fn argument(&mut self) -> <Self::Parameter as Parameter>::Argument<'_> {
        self.as_mut().map(P::argument)
    }
}

macro_rules! tuples {
    ($(($($P:ident $at:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($P: AsParameter),*> AsParameter for ($($P,)*) {
            type Parameter = ($($P::Parameter,)*);

            #[allow(clippy::unused_unit)]
            fn argument(&mut self) -> <Self::Parameter as Parameter>::Argument<'_> {
                ($(self.$at.argument(),)*)
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// Names a parameter as a `Plain` type, which each type argument of a kernel's parameter must be.
pub trait Named: Plain {
    /// The parameter.
    type Parameter: Parameter;
}

/// The name of `P`.
pub type Name<P> = PhantomData<fn() -> P>;

impl<P: Parameter + 'static> Named for Name<P> {
    type Parameter = P;
}

/// Whichever parameter `N` names. A kernel would take a bare type parameter for a value.
pub struct Generic<'a, N: Named>(pub <N::Parameter as Parameter>::InKernel<'a>);

// SAFETY: it does all as that parameter does.
unsafe impl<N: Named> Parameter for Generic<'_, N> {
    const PARAM: &'static [Param] = N::Parameter::PARAM;
    const FIELDS: &'static [Field] = N::Parameter::FIELDS;
    const COUNT: usize = N::Parameter::COUNT;
    type Argument<'a> = <N::Parameter as Parameter>::Argument<'a>;
    type Received = <N::Parameter as Parameter>::Received;
    type InKernel<'a> = Generic<'a, N>;

    #[inline(always)]
    fn flatten<'a>(argument: &'a mut Self::Argument<'_>, list: &mut Arguments<'a>) {
        N::Parameter::flatten(argument, list);
    }

    #[inline(always)]
    unsafe fn receive(first: *const RawArgument) -> Self::Received {
        // SAFETY: the caller's promise.
        unsafe { N::Parameter::receive(first) }
    }

    #[inline(always)]
    unsafe fn assemble<'a>(received: &Self::Received, scope: &'a ()) -> Generic<'a, N> {
        // SAFETY: the caller's promise.
        Generic(unsafe { N::Parameter::assemble(received, scope) })
    }
}
