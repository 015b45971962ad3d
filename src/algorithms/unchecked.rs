//! Lets the algorithms keep any `Plain` element in fresh memory and in `Slot`s, and pass it between lanes.
//!
//! Their kernels see only [`Unchecked`] elements. One that is not valid can arise only from a thread's failure, and
//! never reaches a closure or the program.

use crate::{DeviceBuffer, Element, Plain, Result, View, ViewMut, thread, warp};
use bytemuck::{AnyBitPattern, Zeroable};
use ironwarp_device::is_element;
use ironwarp_host::expansion::{assume_written, filled};
use std::{any::Any, mem::MaybeUninit};

/// A `T`, or any bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Unchecked<T: Plain>(MaybeUninit<T>);

// SAFETY: it is valid for any bits.
unsafe impl<T: Plain> Zeroable for Unchecked<T> {}
// SAFETY: as above.
unsafe impl<T: Plain> AnyBitPattern for Unchecked<T> {}

impl<T: Plain> Unchecked<T> {
    #[inline(always)]
    pub(crate) fn new(value: T) -> Self {
        Self(MaybeUninit::new(value))
    }

    /// # Safety
    ///
    /// It must be valid.
    #[inline(always)]
    pub(crate) unsafe fn assume_valid(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.assume_init() }
    }

    pub(crate) fn view(x: View<'_, T>) -> View<'_, Self> {
        // SAFETY: any `T` is one.
        unsafe { x.transmute() }
    }

    /// # Safety
    ///
    /// Only valid elements may be written, each by one thread.
    pub(crate) unsafe fn view_mut(x: ViewMut<'_, T>) -> ViewMut<'_, Self> {
        // SAFETY: the caller's promise.
        unsafe { x.transmute() }
    }

    /// # Safety
    ///
    /// It may be called only with valid elements.
    pub(crate) unsafe fn unary<R>(f: impl Fn(T) -> R + Plain) -> impl Fn(Self) -> R + Plain {
        #[inline(always)]
        // SAFETY: the caller's promise.
        move |Self(value)| f(unsafe { value.assume_init() })
    }

    /// # Safety
    ///
    /// As for [`unary`](Self::unary).
    pub(crate) unsafe fn binary(
        f: impl Fn(T, T) -> T + Plain,
    ) -> impl Fn(Self, Self) -> Self + Plain {
        #[inline(always)]
        // SAFETY: the caller's promise.
        move |Self(a), Self(b)| Self::new(unsafe { f(a.assume_init(), b.assume_init()) })
    }

    /// A buffer of `len` elements from `write`. Unless any bits are valid, it waits for those, and fails if they do.
    ///
    /// # Safety
    ///
    /// `write` must queue work that makes every element valid, unless that fails.
    pub(crate) unsafe fn written_by(
        len: usize,
        write: impl FnOnce(ViewMut<'_, Self>) -> Result<()>,
    ) -> Result<DeviceBuffer<T>> {
        let mut buffer = DeviceBuffer::unspecified(len)?;
        write(buffer.slice_mut(..))?;
        // SAFETY: the caller's promise.
        unsafe { assume_written(buffer) }
    }

    /// The same, but with a `sample` of the type, or for `bool`, it need not wait. It fills the buffer with that first.
    ///
    /// # Safety
    ///
    /// As for [`written_by`](Self::written_by), and even work that fails must write only valid elements.
    pub(crate) unsafe fn written_over(
        len: usize,
        sample: Option<T>,
        write: impl FnOnce(ViewMut<'_, Self>) -> Result<()>,
    ) -> Result<DeviceBuffer<T>> {
        let sample = sample.or((&false as &dyn Any).downcast_ref().copied());
        // SAFETY: the caller's promise.
        unsafe {
            let Some(sample) = sample.filter(|_| !is_element::<T>()) else {
                return Self::written_by(len, write);
            };
            let mut buffer = filled(len, sample)?;
            write(Self::view_mut(buffer.slice_mut(..))).map(|()| buffer)
        }
    }
}

/// An element that lanes pass to each other.
pub(crate) trait Shuffled: Element {
    /// Ends this thread if what a shuffle has just given may not be valid. The whole warp calls it.
    fn after_shuffle();
}

impl<T: Plain> Shuffled for Unchecked<T> {
    #[inline(always)]
    fn after_shuffle() {
        // A lane is missing only if it has failed, which it reports before it ends.
        if !is_element::<T>() && warp::ballot(true) != u32::MAX {
            loop {
                thread::exit_if_failed();
            }
        }
    }
}
