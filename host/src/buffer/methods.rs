//! The methods that buffers, views and mappings share.

/// The methods of a type with a `len` field and a `span` method, whose parts last for `$life`.
macro_rules! readable {
    ($name:ident<$($generic:lifetime,)? T>, $life:lifetime) => {
        const _: () = {
            use crate::{
                backend::MemoryKind,
                buffer::{Buffer, BufferMut, BufferReader, Place, Region, Sealed, Shaped, StridedView, View, transfer},
                error::Result,
                gpu::Gpu,
                stream::Stream,
            };
            use ironwarp_device::{Element, Plain};
            use std::{fmt, ops::RangeBounds};

            impl<$($generic,)? T: Plain> $name<$($generic,)? T> {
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

                /// What kind of memory holds the elements.
                pub fn kind(&self) -> MemoryKind {
                    self.span().allocation.kind
                }

                /// The first element's address on the device, for a raw pointer or another library.
                ///
                /// Work that is given only the address is not ordered with other work on the
                /// elements, and does not keep them alive.
                pub fn as_ptr(&self) -> *const T {
                    self.span().expose().as_pointer()
                }

                /// A view of the elements in `range`, which is clamped to those that exist.
                pub fn slice(&self, range: impl RangeBounds<usize>) -> View<$life, T> {
                    View::clamped(self.span(), self.len, range)
                }

                /// A view of `len` elements from `position`, or of the rest. It fails rather than clamps.
                pub fn checked_slice(&self, position: usize, len: Option<usize>) -> Result<View<$life, T>> {
                    self.slice(..).part(position, len)
                }

                /// The index in `parent` at which these elements start, if they are among its own.
                pub fn offset_in(&self, parent: &(impl Buffer<T> + ?Sized)) -> Option<usize> {
                    let (Place::Device(parent) | Place::Pinned(parent)) = parent.region().place else {
                        return None;
                    };
                    Some(self.span().offset_in(parent)? / size_of::<T>().max(1))
                }

                /// The elements as a row-major array. Fails unless `shape` covers them exactly.
                pub fn shaped<const RANK: usize>(&self, shape: [usize; RANK]) -> Result<Shaped<$life, T, RANK>> {
                    Shaped::new(self.slice(..), shape)
                }

                /// The array of this shape in which each step along an axis passes `strides[axis]` elements.
                /// Fails if it reaches past the end.
                pub fn strided<const RANK: usize>(
                    &self,
                    shape: [usize; RANK],
                    strides: [usize; RANK],
                ) -> Result<StridedView<$life, T, RANK>> {
                    StridedView::new(self.slice(..), shape, strides)
                }

                /// The same bytes as elements of another type. Fails unless they are a whole number of those,
                /// and are aligned for them.
                pub fn cast<U: Element>(&self) -> Result<View<$life, U>>
                where
                    T: Element,
                {
                    View::of_bytes(self.span())
                }

                /// A copy of the elements, on their device. It is queued on this thread's default stream.
                pub fn try_clone(&self) -> Result<crate::buffer::DeviceBuffer<T>> {
                    self.gpu().scope(|| crate::buffer::DeviceBuffer::from_buffer(self))
                }

                /// Copies the elements to the host, once the work that writes them has ended.
                ///
                /// Fails if they are poisoned: a kernel has failed that could write them, or what they came from.
                pub fn to_vec(&self) -> Result<Vec<T>> {
                    // SAFETY: the span holds the elements.
                    unsafe { transfer::to_vec(self.span(), self.len) }
                }

                /// Lets the elements be read although a launch that could write them has failed, or yet may.
                ///
                /// What the threads that failed have written is unspecified. All other threads' writes stand.
                pub fn clear_poison(&self)
                where
                    T: Element,
                {
                    self.span().clear_poison();
                }

                /// Copies one element to the host, as [`to_vec`](Self::to_vec) does. It is `None` if
                /// `index` is out of range.
                pub fn get(&self, index: usize) -> Result<Option<T>> {
                    Ok(self.slice(index..=index).to_vec()?.pop())
                }

                /// Queues a copy to `destination`, which must have the same length.
                ///
                /// A copy to ordinary host memory waits, as [`to_vec`](Self::to_vec) does. A copy to
                /// another device may be on a stream of either.
                pub fn copy_to(
                    &self,
                    destination: &mut (impl BufferMut<T> + ?Sized),
                    stream: &Stream,
                ) -> Result<()> {
                    // SAFETY: both hold `T`, and the destination is borrowed mutably.
                    unsafe { transfer::copy(&stream.track(), self.region(), destination.region_mut()) }
                }

                /// [`copy_to`](Self::copy_to) the start of `destination`, for `len` elements from
                /// `position`, or for as many as fit. It returns how many.
                pub fn read_at(
                    &self,
                    position: usize,
                    len: Option<usize>,
                    destination: &mut (impl BufferMut<T> + ?Sized),
                    stream: &Stream,
                ) -> Result<usize> {
                    self.slice(..).read_part(position, len, destination, stream)
                }
            }

            impl<$($generic)?> $name<$($generic,)? u8> {
                /// The bytes as a file: [`Read`](std::io::Read) and [`Seek`](std::io::Seek).
                pub fn reader(&self) -> BufferReader<$life> {
                    BufferReader::new(self.slice(..))
                }
            }

            #[diagnostic::do_not_recommend]
            impl<$($generic,)? T: Plain> Buffer<T> for $name<$($generic,)? T> {}

            // SAFETY: the region is made for `T`.
            unsafe impl<$($generic,)? T> Sealed<T> for $name<$($generic,)? T> {
                fn region(&self) -> Region<'_> {
                    Region::new::<T>(Place::Device(self.span()), self.len)
                }
            }

            /// Shows the length and the device, and does not read the elements.
            impl<$($generic,)? T: Plain> fmt::Debug for $name<$($generic,)? T> {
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
    ($name:ident<$($generic:lifetime,)? T>) => {
        const _: () = {
            use crate::{
                buffer::{Buffer, BufferMut, BufferWriter, Region, Sealed, ShapedMut, StridedViewMut, ViewMut, Writable, transfer},
                error::Result,
                stream::Stream,
            };
            use ironwarp_device::{Element, Plain};
            use std::ops::RangeBounds;

            impl<T: Plain> $name<$($generic,)? T> {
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

                /// [`strided`](Self::strided), for a kernel that takes it as `Slot`s or atomics.
                pub fn strided_mut<const RANK: usize>(
                    &mut self,
                    shape: [usize; RANK],
                    strides: [usize; RANK],
                ) -> Result<StridedViewMut<'_, T, RANK>> {
                    self.strided(shape, strides).map(StridedViewMut::exclusive)
                }

                /// [`cast`](Self::cast), for work that writes.
                pub fn cast_mut<U: Element>(&mut self) -> Result<ViewMut<'_, U>>
                where
                    T: Element,
                {
                    self.cast().map(|view| view.exclusive())
                }

                /// Queues a copy from `source`, which must have the same length.
                ///
                /// A copy from ordinary host memory has ended when this returns. A copy from another
                /// device may be on a stream of either.
                pub fn copy_from(
                    &mut self,
                    source: &(impl Buffer<T> + ?Sized),
                    stream: &Stream,
                ) -> Result<()> {
                    // SAFETY: both hold `T`, and the destination is borrowed mutably.
                    unsafe { transfer::copy(&stream.track(), source.region(), self.region_mut()) }
                }

                /// [`copy_from`](Self::copy_from) the start of `source`, for `len` elements from
                /// `position`, or for as many as fit. It returns how many.
                pub fn write_at(
                    &mut self,
                    position: usize,
                    len: Option<usize>,
                    source: &(impl Buffer<T> + ?Sized),
                    stream: &Stream,
                ) -> Result<usize> {
                    self.slice_mut(..).write_part(position, len, source, stream)
                }

                /// Queues setting every element to `value`.
                pub fn fill(&mut self, value: T, stream: &Stream) -> Result<()> {
                    // SAFETY: the span holds the elements, which are borrowed mutably.
                    unsafe { transfer::fill(&stream.track(), self.span(), value) }
                }
            }

            impl $name<$($generic,)? u8> {
                /// The bytes as a file: [`Write`](std::io::Write) and [`Seek`](std::io::Seek).
                pub fn writer(&mut self) -> BufferWriter<'_> {
                    BufferWriter::new(self.slice_mut(..))
                }
            }

            #[diagnostic::do_not_recommend]
            impl<T: Plain> BufferMut<T> for $name<$($generic,)? T> {}

            // SAFETY: it holds its elements exclusively.
            unsafe impl<T> Writable<T> for $name<$($generic,)? T> {
                fn region_mut(&mut self) -> Region<'_> {
                    Sealed::region(&*self)
                }
            }
        };
    };
}

pub(crate) use {readable, writable};
