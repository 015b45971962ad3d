//! Borrowed parts of a buffer, and the methods that buffers and views share.

use super::Span;
use std::{
    marker::PhantomData,
    ops::{Bound, RangeBounds},
};

/// Some of a buffer's elements, to read.
pub struct View<'a, T> {
    span: Span<'a>,
    len: usize,
    elements: PhantomData<&'a [T]>,
}

/// Some of a buffer's elements, to read and write.
pub struct ViewMut<'a, T> {
    span: Span<'a>,
    len: usize,
    elements: PhantomData<&'a mut [T]>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    /// The part of `len` elements in `span` that `range` covers.
    pub(super) fn clamped(span: Span<'a>, len: usize, range: impl RangeBounds<usize>) -> Self {
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1).min(len),
            Bound::Excluded(&end) => end.min(len),
            Bound::Unbounded => len,
        };
        let start = match range.start_bound() {
            Bound::Included(&start) => start.min(end),
            Bound::Excluded(&before) => before.saturating_add(1).min(end),
            Bound::Unbounded => 0,
        };
        let span = span.part(start * size_of::<T>()..end * size_of::<T>());
        Self { span, len: end - start, elements: PhantomData }
    }

    /// The caller must hold these elements exclusively for `'a`.
    pub(super) fn exclusive(self) -> ViewMut<'a, T> {
        ViewMut { span: self.span, len: self.len, elements: PhantomData }
    }

    fn span(&self) -> Span<'a> {
        self.span
    }
}

impl<T> ViewMut<'_, T> {
    fn span(&self) -> Span<'_> {
        self.span
    }
}

/// The methods of a type with a `len` field and a `span` method, whose parts last for `$life`.
macro_rules! readable {
    ($name:ident<$($generic:lifetime,)? T>, $life:lifetime) => {
        const _: () = {
            use crate::{
                Buffer, BufferMut, Gpu, Result, Shaped, Stream, View,
                memory::{Place, Region, region::sealed::Sealed, transfer},
                stream,
            };
            use ironwarp_device::Element;
            use std::{fmt, ops::RangeBounds};

            impl<$($generic,)? T: Element> $name<$($generic,)? T> {
                /// The number of elements.
                pub fn len(&self) -> usize {
                    self.len
                }

                /// Whether there are no elements.
                pub fn is_empty(&self) -> bool {
                    self.len == 0
                }

                /// The device that holds the elements.
                pub fn gpu(&self) -> Gpu {
                    self.span().allocation.gpu
                }

                /// The first element's address on the device, for a kernel that takes a raw pointer.
                ///
                /// Work that is given only the address is not ordered with other work on the
                /// elements, and does not keep them alive.
                pub fn as_ptr(&self) -> *const T {
                    self.span().address().as_pointer()
                }

                /// A view of the elements in `range`, which is clamped to those that exist.
                pub fn slice(&self, range: impl RangeBounds<usize>) -> View<$life, T> {
                    View::clamped(self.span(), self.len, range)
                }

                /// The elements as a row-major array. Fails unless `shape` covers them exactly.
                pub fn shaped<const RANK: usize>(&self, shape: [usize; RANK]) -> Result<Shaped<$life, T, RANK>> {
                    Shaped::new(self.slice(..), shape)
                }

                /// Copies the elements to the host, once the work that writes them has ended.
                ///
                /// Fails if a kernel that could write them did, or one on this thread's default stream.
                pub fn to_vec(&self) -> Result<Vec<T>> {
                    let mut elements = transfer::host_room::<T>(self.len)?;
                    let lane = stream::default_lane(self.gpu())?;
                    // SAFETY: the vector has room, the copy fills it, and any bits are an element.
                    unsafe {
                        transfer::download(&lane, self.span(), elements.as_mut_ptr().cast())?;
                        elements.set_len(self.len);
                    }
                    Ok(elements)
                }

                /// Queues a copy to `destination`, which must have the same length.
                ///
                /// A copy to the host or to another device waits, as [`to_vec`](Self::to_vec) does.
                pub fn copy_to(
                    &self,
                    destination: &mut (impl BufferMut<T> + ?Sized),
                    stream: &Stream,
                ) -> Result<()> {
                    // SAFETY: both hold `T`, and the destination is borrowed mutably.
                    unsafe { transfer::copy(&stream.lane(), self.region(), destination.region_mut()) }
                }
            }

            impl<$($generic,)? T> Sealed for $name<$($generic,)? T> {}

            #[diagnostic::do_not_recommend]
            impl<$($generic,)? T: Element> Buffer<T> for $name<$($generic,)? T> {
                fn region(&self) -> Region<'_> {
                    Region::new::<T>(Place::Device(self.span()), self.len)
                }
            }

            /// Shows the length and the device, and does not read the elements.
            impl<$($generic,)? T: Element> fmt::Debug for $name<$($generic,)? T> {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    let mut fields = f.debug_struct(stringify!($name));
                    fields.field("len", &self.len).field("gpu", &self.gpu()).finish()
                }
            }
        };
    };
}

/// The further methods of a readable type that holds its elements exclusively.
macro_rules! writable {
    ($type:ty) => {
        const _: () = {
            use crate::{
                Buffer, BufferMut, Result, ShapedMut, Stream, ViewMut,
                memory::{Region, transfer},
            };
            use ironwarp_device::Element;
            use std::ops::RangeBounds;

            impl<T: Element> $type {
                /// [`as_ptr`](Self::as_ptr), for a kernel that writes.
                pub fn as_mut_ptr(&mut self) -> *mut T {
                    self.as_ptr().cast_mut()
                }

                /// A mutable view of the elements in `range`, which is clamped to those that exist.
                pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
                    self.slice(range).exclusive()
                }

                /// The elements before `middle`, which is clamped to the length, and the rest.
                pub fn split_at_mut(&mut self, middle: usize) -> (ViewMut<'_, T>, ViewMut<'_, T>) {
                    (self.slice(..middle).exclusive(), self.slice(middle..).exclusive())
                }

                /// The elements as a row-major output. Fails unless `shape` covers them exactly.
                pub fn shaped_mut<const RANK: usize>(
                    &mut self,
                    shape: [usize; RANK],
                ) -> Result<ShapedMut<'_, T, RANK>> {
                    self.shaped(shape).map(ShapedMut::exclusive)
                }

                /// Queues a copy from `source`, which must have the same length.
                ///
                /// A copy from the host or from another device has ended when this returns.
                pub fn copy_from(
                    &mut self,
                    source: &(impl Buffer<T> + ?Sized),
                    stream: &Stream,
                ) -> Result<()> {
                    // SAFETY: both hold `T`, and the destination is borrowed mutably.
                    unsafe { transfer::copy(&stream.lane(), source.region(), self.region_mut()) }
                }
            }

            #[diagnostic::do_not_recommend]
            impl<T: Element> BufferMut<T> for $type {
                fn region_mut(&mut self) -> Region<'_> {
                    Buffer::region(&*self)
                }
            }
        };
    };
}

pub(super) use {readable, writable};

readable!(View<'a, T>, 'a);
readable!(ViewMut<'a, T>, '_);
writable!(ViewMut<'_, T>);
