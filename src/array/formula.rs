//! An expression as a kernel has it: a tree that is passed by value, beside a tree of the buffers that it reads.

use super::shape::MAX_RANK;
use crate::{Plain, hint};
use ironwarp_host::expansion::Parameter;
use std::marker::PhantomData;

/// Where a thread is in a launch's [`Space`](super::space::Space).
#[derive(Clone, Copy)]
pub struct Position {
    /// Where it started, on each axis.
    pub(super) indices: [usize; MAX_RANK],
    /// The steps that it has taken since, along the first axis.
    pub(super) turn: usize,
    /// The leaps that it has taken, along the last.
    pub(super) round: usize,
}

impl Position {
    #[inline(always)]
    pub(super) fn in_turn(self, turn: usize) -> Self {
        Self { turn, ..self }
    }
}

/// How a number, such as an index into a buffer, changes as a thread moves through the positions.
#[derive(Clone, Copy, Default)]
pub struct Walk {
    pub(super) first: usize,
    pub(super) strides: [isize; MAX_RANK],
    /// What each turn adds.
    pub(super) step: isize,
    /// What each round adds.
    pub(super) leap: isize,
}

impl Walk {
    #[inline(always)]
    pub(super) fn at(&self, Position { indices, turn, round }: Position) -> usize {
        let add = |sum: usize, index: usize, stride: isize| {
            sum.wrapping_add(index.wrapping_mul(stride.cast_unsigned()))
        };
        let mut start = self.first;
        for (axis, &index) in indices.iter().enumerate() {
            hint::unroll_fully();
            start = add(start, index, self.strides[axis]);
        }
        add(add(start, round, self.leap), turn, self.step)
    }
}

/// What a kernel's thread has of a formula's buffers.
pub(super) type Buffers<'a, F> = <<F as Formula>::Buffers as Parameter>::InKernel<'a>;

/// Loading stands apart from computing, so that a thread can have the loads of several turns in flight.
pub trait Formula: Plain {
    type Item: Plain;
    type Buffers: Parameter + 'static;
    type Loaded: Copy;
    /// What it reads from memory for one item.
    const BYTES: usize = 0;

    /// Adds those of its leaves to `all`.
    fn walks<'a>(&'a mut self, all: &mut Vec<&'a mut Walk>);

    /// # Safety
    ///
    /// At that position, each walk must be within its buffer.
    unsafe fn load(&self, buffers: &Buffers<'_, Self>, at: Position) -> Self::Loaded;

    fn compute(&self, loaded: Self::Loaded) -> Self::Item;
}

/// An array's element.
#[derive(Clone, Copy)]
pub struct Read<T>(pub(super) Walk, pub(super) PhantomData<T>);

impl<T: Plain> Formula for Read<T> {
    type Item = T;
    type Buffers = &'static [T];
    type Loaded = T;
    const BYTES: usize = size_of::<T>();

    fn walks<'a>(&'a mut self, all: &mut Vec<&'a mut Walk>) {
        all.push(&mut self.0);
    }

    #[inline(always)]
    unsafe fn load(&self, buffer: &Buffers<'_, Self>, at: Position) -> T {
        // SAFETY: the caller's promise.
        unsafe { *buffer.as_ptr().add(self.0.at(at)) }
    }

    #[inline(always)]
    fn compute(&self, loaded: T) -> T {
        loaded
    }
}

/// A walk gives its own number, such as the index on one axis.
impl Formula for Walk {
    type Item = usize;
    type Buffers = ();
    type Loaded = usize;

    fn walks<'a>(&'a mut self, all: &mut Vec<&'a mut Walk>) {
        all.push(self);
    }

    #[inline(always)]
    unsafe fn load(&self, (): &Buffers<'_, Self>, at: Position) -> usize {
        self.at(at)
    }

    #[inline(always)]
    fn compute(&self, loaded: usize) -> usize {
        loaded
    }
}

/// One value at every position.
#[derive(Clone, Copy)]
pub struct Constant<T>(pub(super) T);

impl<T: Plain> Formula for Constant<T> {
    type Item = T;
    type Buffers = ();
    type Loaded = ();

    fn walks<'a>(&'a mut self, _: &mut Vec<&'a mut Walk>) {}

    #[inline(always)]
    unsafe fn load(&self, (): &Buffers<'_, Self>, _: Position) {}

    #[inline(always)]
    fn compute(&self, (): ()) -> T {
        self.0
    }
}

/// A closure, or an operator, whose type must have a name.
pub trait Function<A>: Plain {
    type Output: Plain;

    fn apply(&self, argument: A) -> Self::Output;
}

impl<A, U: Plain, F: Fn(A) -> U + Plain> Function<A> for F {
    type Output = U;

    #[inline(always)]
    fn apply(&self, argument: A) -> U {
        self(argument)
    }
}

/// A function of what is beneath it.
#[derive(Clone, Copy)]
pub struct Map<A, F>(pub(super) A, pub(super) F);

impl<A: Formula, F: Function<A::Item>> Formula for Map<A, F> {
    type Item = F::Output;
    type Buffers = A::Buffers;
    type Loaded = A::Loaded;
    const BYTES: usize = A::BYTES;

    fn walks<'a>(&'a mut self, all: &mut Vec<&'a mut Walk>) {
        self.0.walks(all);
    }

    #[inline(always)]
    unsafe fn load(&self, buffers: &Buffers<'_, Self>, at: Position) -> A::Loaded {
        // SAFETY: the caller's promise.
        unsafe { self.0.load(buffers, at) }
    }

    #[inline(always)]
    fn compute(&self, loaded: A::Loaded) -> F::Output {
        self.1.apply(self.0.compute(loaded))
    }
}

/// Calls a macro with the tuples that an expression may hold.
macro_rules! with_tuples {
    ($then:ident) => {
        $then! {
            (A 0, B 1)
            (A 0, B 1, C 2)
            (A 0, B 1, C 2, D 3)
            (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5)
        }
    };
}

pub(super) use with_tuples;

macro_rules! tuples {
    ($(($($F:ident $at:tt),*))*) => {$(
        impl<$($F: Formula),*> Formula for ($($F,)*) {
            type Item = ($($F::Item,)*);
            type Buffers = ($($F::Buffers,)*);
            type Loaded = ($($F::Loaded,)*);
            const BYTES: usize = 0 $(+ $F::BYTES)*;

            fn walks<'a>(&'a mut self, all: &mut Vec<&'a mut Walk>) {
                $(self.$at.walks(all);)*
            }

            #[inline(always)]
            unsafe fn load(&self, buffers: &Buffers<'_, Self>, at: Position) -> Self::Loaded {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$at.load(&buffers.$at, at),)*) }
            }

            #[inline(always)]
            fn compute(&self, loaded: Self::Loaded) -> Self::Item {
                ($(self.$at.compute(loaded.$at),)*)
            }
        }
    )*};
}

with_tuples!(tuples);
