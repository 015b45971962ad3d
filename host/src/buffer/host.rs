//! Memory that both the host and the devices can address.

use super::{Buffer, BufferMut, Place, Region, Sealed, View, ViewMut, Writable, transfer};
use crate::{
    backend::MemoryKind,
    error::Result,
    gpu::Gpu,
    memory::{Allocation, Mode, checked_bytes, element},
    stream::Stream,
};
use ironwarp_device::{Element, Plain};
use std::{
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
    ptr, slice,
    sync::Arc,
};

/// What a reference to elements that a kernel may have spoilt must do, as it cannot fail.
fn or_resume<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| panic!("{error}"))
}

macro_rules! host_buffer {
    ($(#[$docs:meta])* $name:ident: $kind:ident, used as $place:ident) => {
        $(#[$docs])*
        ///
        /// It derefs to a slice, once the queued work that conflicts with that has ended. If it is
        /// poisoned, the deref panics; [`as_slice`](Self::as_slice) returns that as
        /// an error. Dropping it waits for the work that uses it.
        pub struct $name<T> {
            allocation: Arc<Allocation>,
            len: usize,
            elements: PhantomData<T>,
        }

        impl<T: Plain> $name<T> {
            /// # Safety
            ///
            /// `initialise` must write all the elements, unless it is told that they are zeros.
            unsafe fn new(len: usize, initialise: impl FnOnce(*mut T, bool)) -> Result<Self> {
                let bytes = checked_bytes(len, element::<T>())?;
                let (allocation, is_zeroed) = Allocation::new(Gpu::current()?, MemoryKind::$kind, bytes)?;
                allocation.note_element::<T>();
                // Any reference to an element gives its address away.
                initialise(allocation.span().expose().as_pointer(), is_zeroed);
                Ok(Self { allocation, len, elements: PhantomData })
            }

            /// `len` elements whose bytes are all zero.
            pub fn zeroed(len: usize) -> Result<Self>
            where
                T: Element,
            {
                // SAFETY: there is room for the elements.
                unsafe { Self::new(len, |start, is_zeroed| if !is_zeroed { start.write_bytes(0, len) }) }
            }

            /// A copy of `elements`.
            pub fn from_slice(elements: &[T]) -> Result<Self> {
                let len = elements.len();
                // SAFETY: there is room for the elements.
                unsafe { Self::new(len, |start, _| ptr::copy_nonoverlapping(elements.as_ptr(), start, len)) }
            }

            /// The number of elements. It does not wait.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// What kind of memory holds the elements.
            pub fn kind(&self) -> MemoryKind {
                MemoryKind::$kind
            }

            #[inline]
            fn settled(&self, mode: Mode) -> Result<*mut T> {
                self.allocation.gpu.backend().check_context()?;
                if !self.allocation.history.is_clear_for(mode) {
                    if mode == Mode::Write {
                        self.allocation.span().note_write();
                    }
                    self.allocation.span().settle(mode)?;
                }
                Ok(self.allocation.start.as_pointer())
            }

            /// The elements, once the work that writes them has ended. Fails if they are poisoned.
            #[inline]
            pub fn as_slice(&self) -> Result<&[T]> {
                // SAFETY: nothing is writing them, and the borrow keeps any write from being queued.
                Ok(unsafe { slice::from_raw_parts(self.settled(Mode::Read)?, self.len) })
            }

            /// The elements, once the work that uses them has ended. It counts as writing them, so it
            /// fails if they are poisoned by a failure that the program has not been told of.
            #[inline]
            pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
                // SAFETY: nothing is using them, and the borrow keeps any use from being queued.
                Ok(unsafe { slice::from_raw_parts_mut(self.settled(Mode::Write)?, self.len) })
            }

            /// Lets the elements be read although a launch that could write them has failed, or yet may.
            ///
            /// What the threads that failed have written is unspecified. All other threads' writes stand.
            pub fn clear_poison(&self)
            where
                T: Element,
            {
                self.allocation.span().clear_poison();
            }

            /// The same memory as a device sees it. Kernels read it in place, and it can be sliced,
            /// shaped and copied without waiting.
            pub fn view(&self) -> View<'_, T> {
                View::clamped(self.allocation.span(), self.len, ..)
            }

            /// [`view`](Self::view), for work that writes.
            pub fn view_mut(&mut self) -> ViewMut<'_, T> {
                self.view().exclusive()
            }

            /// See [`View::cast`].
            pub fn cast<U: Element>(&self) -> Result<View<'_, U>>
            where
                T: Element,
            {
                self.view().cast()
            }

            /// See [`ViewMut::cast_mut`].
            pub fn cast_mut<U: Element>(&mut self) -> Result<ViewMut<'_, U>>
            where
                T: Element,
            {
                self.cast().map(View::exclusive)
            }

            /// Queues a copy from `source`, which must have the same length.
            pub fn copy_from(&mut self, source: &(impl Buffer<T> + ?Sized), stream: &Stream) -> Result<()> {
                // SAFETY: both hold `T`, and the destination is borrowed mutably.
                unsafe { transfer::copy(&stream.track(), source.region(), self.region_mut()) }
            }

            /// Queues a copy to `destination`, which must have the same length.
            pub fn copy_to(&self, destination: &mut (impl BufferMut<T> + ?Sized), stream: &Stream) -> Result<()> {
                self.view().copy_to(destination, stream)
            }
        }

        impl<T: Plain> Deref for $name<T> {
            type Target = [T];

            #[inline]
            fn deref(&self) -> &[T] {
                or_resume(self.as_slice())
            }
        }

        impl<T: Plain> DerefMut for $name<T> {
            #[inline]
            fn deref_mut(&mut self) -> &mut [T] {
                or_resume(self.as_mut_slice())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Plain> Buffer<T> for $name<T> {}

        // SAFETY: the region is made for `T`.
        unsafe impl<T> Sealed<T> for $name<T> {
            fn region(&self) -> Region<'_> {
                Region::new::<T>(Place::$place(self.allocation.span()), self.len)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Plain> BufferMut<T> for $name<T> {}

        // SAFETY: it holds its elements exclusively.
        unsafe impl<T> Writable<T> for $name<T> {
            fn region_mut(&mut self) -> Region<'_> {
                Sealed::region(&*self)
            }
        }

        /// Shows the length, and does not read the elements.
        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("len", &self.len).finish()
            }
        }
    };
}

host_buffer! {
    /// Elements in page-locked host memory. Copies to and from it run at the speed of the bus, and do
    /// not wait.
    ///
    /// A kernel that is given it gets a copy on the device. One that is given its
    /// [`view`](Self::view) uses it in place, as mapped memory.
    PinnedBuffer: Pinned, used as Pinned
}

host_buffer! {
    /// Elements that the driver moves to whichever of the host and the devices uses them.
    ManagedBuffer: Managed, used as Device
}
