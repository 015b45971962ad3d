//! Borrowed parts of a buffer.

use super::methods::{readable, writable};
use crate::{
    error::{Error, Result},
    memory::{self, Span},
};
use ironwarp_device::Element;
use std::{
    any,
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
    pub(crate) fn clamped(span: Span<'a>, len: usize, range: impl RangeBounds<usize>) -> Self {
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
        if span.shared_words().is_some() {
            span.allocation.note_alias();
        }
        Self { span, len: end - start, elements: PhantomData }
    }

    /// The `len` elements in a span that another library has placed.
    #[cfg(any(feature = "arrow", feature = "cudarc", feature = "dlpack"))]
    pub(crate) fn aligned(span: Span<'a>, len: usize) -> Result<Self> {
        let (address, align) = (span.address().0, align_of::<T>());
        if !address.is_multiple_of(align) {
            return Err(crate::error::TensorError::Alignment { address, align }.into());
        }
        Ok(Self::clamped(span, len, ..))
    }

    /// The span's bytes, which must be those of `Element`s.
    pub(crate) fn of_bytes(span: Span<'a>) -> Result<Self>
    where
        T: Element,
    {
        let (bytes, element) = (span.bytes, memory::element::<T>());
        let reason = match bytes.checked_rem(element.size()) {
            None => "it has no size",
            Some(1..) => "they are not a multiple of its size",
            _ if !span.address().0.is_multiple_of(element.align()) => "they are not aligned for it",
            _ => return Ok(Self { span, len: bytes / element.size(), elements: PhantomData }),
        };
        Err(Error::Cast { bytes, element: any::type_name::<T>(), reason })
    }

    /// # Safety
    ///
    /// Each element must be a valid `U`, with the same layout.
    #[doc(hidden)]
    pub unsafe fn transmute<U>(self) -> View<'a, U> {
        View { span: self.span, len: self.len, elements: PhantomData }
    }

    /// The caller must hold these elements exclusively for `'a`.
    pub(crate) fn exclusive(self) -> ViewMut<'a, T> {
        ViewMut { span: self.span, len: self.len, elements: PhantomData }
    }

    pub(crate) fn span(&self) -> Span<'a> {
        self.span
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// # Safety
    ///
    /// As for [`View::transmute`], and what is written must be a valid `T`.
    #[doc(hidden)]
    pub unsafe fn transmute<U>(self) -> ViewMut<'a, U> {
        ViewMut { span: self.span, len: self.len, elements: PhantomData }
    }

    pub(super) fn into_shared(self) -> View<'a, T> {
        View { span: self.span, len: self.len, elements: PhantomData }
    }

    fn span(&self) -> Span<'_> {
        self.span
    }
}

readable!(View<'a, T>, 'a);
readable!(ViewMut<'a, T>, '_);
writable!(ViewMut<'_, T>);
