//! The parameters that are made of others. `#[derive(Parameter)]` writes the same for a struct.

use super::{Cursor, Parameter, Sharing, StridedBuffer, StridedBufferMut, Value, field};
use crate::{
    buffer::{Layout, Region},
    launch::{Argument, Arguments, Zeros},
    memory::Mode,
};
use ironwarp_abi::{Field, RawArgument};
use ironwarp_device::{Plain, Shared, Strided};
use std::array;

// SAFETY: it is a flag and then the parameter, whose arguments are all absent if the flag is not set.
unsafe impl<P: Parameter> Parameter for Option<P> {
    const FIELDS: &'static [Field] = &[field::<Value<bool>>(""), field::<P>("")];
    const COUNT: usize = 1 + P::COUNT;
    type Argument<'a> = Option<P::Argument<'a>>;
    type Received = (<Value<bool> as Parameter>::Received, P::Received);
    type InKernel<'a> = Option<P::InKernel<'a>>;

    #[inline(always)]
    fn flatten<'a>(argument: &'a mut Self::Argument<'_>, list: &mut Arguments<'a>) {
        const {
            let fits = size_of::<P::Argument<'static>>() <= size_of::<Zeros>();
            assert!(fits, "an optional parameter may take at most 32 KiB");
        }
        list.push(Argument::value(if argument.is_some() { &true } else { &false }));
        match argument {
            Some(argument) => P::flatten(argument, list),
            None => (0..P::COUNT).for_each(|_| list.push(Argument::absent())),
        }
    }

    #[inline(always)]
    unsafe fn receive(first: *const RawArgument) -> Self::Received {
        // SAFETY: the caller's promise.
        unsafe { <(Value<bool>, P)>::receive(first) }
    }

    #[inline(always)]
    unsafe fn assemble<'a>((flag, it): &Self::Received, scope: &'a ()) -> Self::InKernel<'a> {
        // SAFETY: the caller's promise, and the flag says whether the rest is there.
        unsafe {
            if Value::<bool>::assemble(flag, scope) { Some(P::assemble(it, scope)) } else { None }
        }
    }
}

// SAFETY: each goes through the elements in order.
unsafe impl<P: Parameter, const LEN: usize> Parameter for [P; LEN] {
    const FIELDS: &'static [Field] = &[const { field::<P>("_") }; LEN];
    const COUNT: usize = LEN * P::COUNT;
    type Argument<'a> = [P::Argument<'a>; LEN];
    type Received = [P::Received; LEN];
    type InKernel<'a> = [P::InKernel<'a>; LEN];

    #[inline(always)]
    fn flatten<'a>(argument: &'a mut Self::Argument<'_>, list: &mut Arguments<'a>) {
        argument.iter_mut().for_each(|it| P::flatten(it, list));
    }

    #[inline(always)]
    unsafe fn receive(first: *const RawArgument) -> Self::Received {
        // SAFETY: the caller's promise.
        array::from_fn(|at| unsafe { P::receive(first.add(at.wrapping_mul(P::COUNT))) })
    }

    #[inline(always)]
    unsafe fn assemble<'a>(received: &Self::Received, scope: &'a ()) -> Self::InKernel<'a> {
        // SAFETY: the caller's promise.
        array::from_fn(|at| unsafe { P::assemble(&received[at], scope) })
    }
}

macro_rules! tuples {
    ($(($($P:ident $at:tt),*))*) => {$(
        // SAFETY: each goes through the fields in order.
        #[allow(unused, clippy::unused_unit, reason = "one tuple is empty")]
        unsafe impl<$($P: Parameter),*> Parameter for ($($P,)*) {
            const FIELDS: &'static [Field] = &[$(field::<$P>(stringify!($at))),*];
            const COUNT: usize = 0 $(+ $P::COUNT)*;
            type Argument<'a> = ($($P::Argument<'a>,)*);
            type Received = ($($P::Received,)*);
            type InKernel<'a> = ($($P::InKernel<'a>,)*);

            #[inline(always)]
            fn flatten<'a>(argument: &'a mut Self::Argument<'_>, list: &mut Arguments<'a>) {
                $($P::flatten(&mut argument.$at, list);)*
            }

            #[inline(always)]
            unsafe fn receive(first: *const RawArgument) -> Self::Received {
                let mut cursor = Cursor::new(first);
                // SAFETY: the caller's promise.
                unsafe { ($($P::receive(cursor.take($P::COUNT)),)*) }
            }

            #[inline(always)]
            unsafe fn assemble<'a>(received: &Self::Received, scope: &'a ()) -> Self::InKernel<'a> {
                // SAFETY: the caller's promise.
                unsafe { ($($P::assemble(&received.$at, scope),)*) }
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

#[inline(always)]
fn push_strided<'a, const RANK: usize>(
    (region, layout): (Region<'a>, &'a Layout<RANK>),
    mode: Mode,
    list: &mut Arguments<'a>,
) {
    list.push(Argument::flat(region, mode));
    list.push(Argument::value(layout));
}

macro_rules! strided {
    ($([$T:ident: $bound:ident] $kind:ty = $buffer:ty, $passed:ty, $mode:ident;)*) => {$(
        // SAFETY: it is a buffer and then a layout, which the host has checked to lie within that.
        unsafe impl<$T: $bound, const RANK: usize> Parameter for $kind {
            const FIELDS: &'static [Field] = &[field::<$buffer>(""), field::<Value<Layout<RANK>>>("")];
            const COUNT: usize = 2;
            type Argument<'a> = $passed;
            type Received = <($buffer, Value<Layout<RANK>>) as Parameter>::Received;
            type InKernel<'a> = Strided<'a, $T, RANK>;

            #[inline(always)]
            fn flatten<'a>(argument: &'a mut Self::Argument<'_>, list: &mut Arguments<'a>) {
                push_strided(argument.parts(), Mode::$mode, list);
            }

            #[inline(always)]
            unsafe fn receive(first: *const RawArgument) -> Self::Received {
                // SAFETY: the caller's promise.
                unsafe { <($buffer, Value<Layout<RANK>>)>::receive(first) }
            }

            #[inline(always)]
            unsafe fn assemble<'a>(received: &Self::Received, scope: &'a ()) -> Self::InKernel<'a> {
                // SAFETY: the caller's promise, and each position is an element of the buffer.
                unsafe {
                    let (all, layout) = <($buffer, Value<Layout<RANK>>)>::assemble(received, scope);
                    let first = all.as_ptr().wrapping_add(layout.first).cast_mut();
                    Strided::from_raw_parts(first, layout.shape, layout.strides.map(isize::cast_unsigned))
                }
            }
        }
    )*};
}

strided! {
    [T: Plain] Strided<'_, T, RANK> = &'static [T], &'a dyn StridedBuffer<T, RANK>, Read;
    [S: Shared] Sharing<Strided<'_, S, RANK>> = Sharing<&'static [S]>, &'a mut dyn StridedBufferMut<S::Stored, RANK>, Write;
}
