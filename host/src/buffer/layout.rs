//! Where an array's elements are within its buffer.

use std::ops::Range;

/// The element at `[i, j, ..]` is number `first + i * strides[0] + j * strides[1] + ..` of the buffer.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the formula describes the fields")]
pub struct Layout<const RANK: usize> {
    pub first: usize,
    pub shape: [usize; RANK],
    pub strides: [isize; RANK],
}

impl<const RANK: usize> Layout<RANK> {
    /// That in which the last index changes fastest, with no gaps.
    #[inline]
    pub fn row_major(shape: [usize; RANK]) -> Self {
        let mut strides = [1_isize; RANK];
        for axis in (1..RANK).rev() {
            strides[axis - 1] = strides[axis].wrapping_mul(shape[axis].cast_signed());
        }
        Self { first: 0, shape, strides }
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether its elements follow each other in row-major order.
    #[inline]
    pub fn is_row_major(&self) -> bool {
        let dense = Self::row_major(self.shape).strides;
        // An axis with one index never uses its stride.
        (0..RANK).all(|axis| self.strides[axis] == dense[axis] || self.shape[axis] == 1)
            || self.is_empty()
    }

    /// Whether each position is sure to have an element of its own, as each axis steps over all that the faster ones reach.
    pub fn is_distinct(&self) -> bool {
        let mut axes: [_; RANK] =
            std::array::from_fn(|axis| (self.strides[axis].unsigned_abs(), self.shape[axis]));
        axes.sort_unstable();
        let reach = |reached: usize, &(stride, extent): &(usize, usize)| {
            (stride > reached).then(|| reached.saturating_add(stride.saturating_mul(extent - 1)))
        };
        self.is_empty() || axes.iter().filter(|it| it.1 > 1).try_fold(0, reach).is_some()
    }

    /// The numbers from its lowest element's to its highest's, unless some are negative or overflow.
    pub(crate) fn reach(&self) -> Option<Range<usize>> {
        reach(self.first, &self.shape, &self.strides)
    }
}

/// [`Layout::reach`], for any number of axes.
pub(crate) fn reach(first: usize, shape: &[usize], strides: &[isize]) -> Option<Range<usize>> {
    if shape.contains(&0) {
        return Some(0..0);
    }
    let widen = |Range { start, end }: Range<usize>, (extent, stride): (&usize, &isize)| {
        let distance = stride.unsigned_abs().checked_mul(extent - 1)?;
        Some(match stride {
            ..0 => start.checked_sub(distance)?..end,
            0.. => start..end.checked_add(distance)?,
        })
    };
    shape.iter().zip(strides).try_fold(first..first.checked_add(1)?, widen)
}
