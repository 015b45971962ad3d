//! Anything that holds elements for a launch or a copy, on the device or on the host.

use crate::memory::{self, Span};
use ironwarp_device::Plain;
use std::{alloc::Layout, marker::PhantomData};

/// Elements with their type erased.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) place: Place<'a>,
    pub(crate) len: usize,
    pub(crate) element: Layout,
}

#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// Kernels use it where it is.
    Device(Span<'a>),
    /// Copies reach it without the host's help, and kernels get a copy of it.
    Pinned(Span<'a>),
    /// Writable only if the region came from [`region_mut`](sealed::Writable::region_mut).
    Host(*mut u8, PhantomData<&'a [u8]>),
}

impl<'a> Region<'a> {
    pub(crate) fn new<T>(place: Place<'a>, len: usize) -> Self {
        Self { place, len, element: memory::element::<T>() }
    }

    pub(crate) fn bytes(self) -> usize {
        self.len * self.element.size()
    }

    /// The first `len` elements, of which there must be that many.
    pub(super) fn prefix(self, len: usize) -> Self {
        let cut = |span: Span<'a>| span.part(0..len * self.element.size());
        let place = match self.place {
            Place::Device(span) => Place::Device(cut(span)),
            Place::Pinned(span) => Place::Pinned(cut(span)),
            host => host,
        };
        Self { place, len: len.min(self.len), ..self }
    }
}

/// They name the element, or a program could make a buffer one of its own type.
pub(super) mod sealed {
    use super::Region;

    /// Its methods are not [`Buffer`](super::Buffer)'s own, or the prelude would hide an array's `len`.
    ///
    /// # Safety
    ///
    /// The region must hold `T`s.
    pub unsafe trait Sealed<T> {
        /// The elements.
        fn region(&self) -> Region<'_>;

        /// How many there are.
        fn len(&self) -> usize {
            self.region().len
        }

        /// Whether there are none.
        fn is_empty(&self) -> bool {
            self.len() == 0
        }
    }

    /// # Safety
    ///
    /// The region must hold `T`s, which a mutable borrow of this holds exclusively.
    pub unsafe trait Writable<T> {
        /// The elements, to write.
        fn region_mut(&mut self) -> Region<'_>;
    }
}

/// Elements that a kernel or a copy can read: any of ironwarp's buffers, views and mappings, or a
/// host slice, array or `Vec`.
///
/// Generic code can call `len()` and `is_empty()` on one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}`",
    note = "pass a `DeviceBuffer`, a view, or a host slice, array or `Vec` of that element type",
    note = "for one behind a smart pointer, write `&*pointer` or `&mut *pointer`"
)]
pub trait Buffer<T>: sealed::Sealed<T> {}

/// Elements that a kernel or a copy can write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}`",
    note = "pass a `DeviceBuffer`, a mutable view, or a host slice, array or `Vec` of that element type",
    note = "for one behind a smart pointer, write `&*pointer` or `&mut *pointer`"
)]
pub trait BufferMut<T>: Buffer<T> + sealed::Writable<T> {}

macro_rules! host_buffers {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Plain, $($generics)*> Buffer<T> for $type {}

        // SAFETY: the region is made for `T`.
        unsafe impl<T, $($generics)*> sealed::Sealed<T> for $type {
            fn region(&self) -> Region<'_> {
                Region::new::<T>(Place::Host(self.as_ptr().cast_mut().cast(), PhantomData), <[T]>::len(self))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Plain, $($generics)*> BufferMut<T> for $type {}

        // SAFETY: it holds its elements exclusively.
        unsafe impl<T, $($generics)*> sealed::Writable<T> for $type {
            fn region_mut(&mut self) -> Region<'_> {
                let len = <[T]>::len(self);
                Region::new::<T>(Place::Host(self.as_mut_ptr().cast(), PhantomData), len)
            }
        }
    )*};
}

host_buffers!([] [T], [const N: usize] [T; N], [] Vec<T>, [] Box<[T]>);

macro_rules! references {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, B: Buffer<T> + ?Sized> Buffer<T> for $type {}

        // SAFETY: it is the other's region.
        unsafe impl<T, B: sealed::Sealed<T> + ?Sized> sealed::Sealed<T> for $type {
            fn region(&self) -> Region<'_> {
                (**self).region()
            }
        }
    )*};
}

references!(&B, &mut B);

#[diagnostic::do_not_recommend]
impl<T, B: BufferMut<T> + ?Sized> BufferMut<T> for &mut B {}

// SAFETY: it is the other's region.
unsafe impl<T, B: sealed::Writable<T> + ?Sized> sealed::Writable<T> for &mut B {
    fn region_mut(&mut self) -> Region<'_> {
        (**self).region_mut()
    }
}
