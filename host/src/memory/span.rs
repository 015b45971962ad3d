//! Parts of an allocation.

use super::Allocation;
use crate::backend::Address;
use std::{ops::Range, sync::Arc};

/// Some bytes of an allocation, borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(super) start: Address,
    pub(crate) bytes: usize,
}

/// Some bytes of an allocation, which they keep alive.
#[derive(Clone)]
pub(crate) struct Share {
    allocation: Arc<Allocation>,
    range: Range<Address>,
}

impl Span<'_> {
    pub(crate) fn address(self) -> Address {
        self.start
    }

    /// How far into its allocation it starts.
    pub(crate) fn offset(self) -> usize {
        self.start.0 - self.allocation.start.0
    }

    /// How far into `parent` it starts, if it is a part of that.
    pub(crate) fn offset_in(self, parent: Span<'_>) -> Option<usize> {
        let offset = self.start.0.checked_sub(parent.start.0)?;
        let is_within = parent.checked_part(offset, self.bytes).is_some();
        (is_within && Arc::ptr_eq(self.allocation, parent.allocation)).then_some(offset)
    }

    pub(super) fn range(self) -> Range<Address> {
        self.start..self.start.offset(self.bytes)
    }

    pub(crate) fn overlaps(self, other: Span<'_>) -> bool {
        self.meets(&other.range())
    }

    pub(super) fn meets(self, range: &Range<Address>) -> bool {
        self.start.max(range.start) < self.range().end.min(range.end)
    }

    /// `None` if they are not all within it.
    pub(crate) fn checked_part(self, offset: usize, bytes: usize) -> Option<Self> {
        let is_within = offset.checked_add(bytes).is_some_and(|end| end <= self.bytes);
        is_within.then(|| Self { start: self.start.offset(offset), bytes, ..self })
    }

    pub(super) fn part(self, bytes: Range<usize>) -> Self {
        self.checked_part(bytes.start, bytes.len()).expect("the caller checked the range")
    }

    pub(crate) fn share(self) -> Share {
        Share { allocation: Arc::clone(self.allocation), range: self.range() }
    }
}

impl Share {
    pub(crate) fn whole(allocation: Arc<Allocation>) -> Self {
        Self { range: allocation.span().range(), allocation }
    }

    pub(crate) fn span(&self) -> Span<'_> {
        let Range { start, end } = self.range;
        Span { allocation: &self.allocation, start, bytes: end.0 - start.0 }
    }

    /// Grows to cover `span` too, if that leaves no gap.
    pub(crate) fn absorb(&mut self, span: Span<'_>) -> bool {
        let (ours, other) = (&mut self.range, span.range());
        let joins = Arc::ptr_eq(&self.allocation, span.allocation)
            && ours.start.max(other.start) <= ours.end.min(other.end);
        if joins {
            *ours = ours.start.min(other.start)..ours.end.max(other.end);
        }
        joins
    }
}
