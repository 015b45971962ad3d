//! The layouts of views. Each keeps to the elements of the layout that it comes from.

use super::shape::{Shape, pad};
use crate::{ArrayError, Result};
use ironwarp_host::expansion::Layout;
use std::{
    array,
    ops::{Bound, Range, RangeBounds},
};

/// Moves the first element to this index of an axis.
fn start_at<const N: usize>(layout: &mut Layout<N>, axis: usize, index: usize) {
    // It wraps only if the view is empty.
    let distance = layout.strides[axis].wrapping_mul(index.cast_signed());
    layout.first = layout.first.wrapping_add_signed(distance);
}

pub(super) fn slice_axis<const N: usize>(
    mut layout: Layout<N>,
    axis: usize,
    range: impl RangeBounds<usize>,
) -> Result<Layout<N>> {
    Shape::new(layout.shape).place_of(axis)?;
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => layout.shape[axis],
    };
    if start > end || end > layout.shape[axis] {
        return Err(ArrayError::Range { axis, start, end, shape: layout.shape.into() }.into());
    }
    start_at(&mut layout, axis, start);
    layout.shape[axis] = end - start;
    Ok(layout)
}

pub(super) fn slice<const N: usize>(
    whole: Layout<N>,
    ranges: [Range<usize>; N],
) -> Result<Layout<N>> {
    let mut part = whole;
    for (axis, range) in ranges.into_iter().enumerate() {
        // Of the whole, so that an error has the shape that the program knows.
        part.shape[axis] = slice_axis(whole, axis, range.clone())?.shape[axis];
        start_at(&mut part, axis, range.start);
    }
    Ok(part)
}

pub(super) fn index_axis<const N: usize, const M: usize>(
    layout: Layout<N>,
    axis: usize,
    index: usize,
) -> Result<Layout<M>> {
    let Layout { first, shape, strides } = slice_axis(layout, axis, index..=index)?;
    let others: [usize; M] = array::from_fn(|other| other + usize::from(other >= axis));
    Ok(Layout { first, shape: others.map(|it| shape[it]), strides: others.map(|it| strides[it]) })
}

pub(super) fn step_by<const N: usize>(
    mut layout: Layout<N>,
    steps: [usize; N],
) -> Result<Layout<N>> {
    if steps.contains(&0) {
        return Err(ArrayError::Step { steps: steps.into(), shape: layout.shape.into() }.into());
    }
    for (axis, step) in steps.into_iter().enumerate() {
        layout.shape[axis] = layout.shape[axis].div_ceil(step);
        if layout.shape[axis] > 1 {
            layout.strides[axis] = layout.strides[axis].wrapping_mul(step.cast_signed());
        }
    }
    Ok(layout)
}

pub(super) fn flip<const N: usize>(mut layout: Layout<N>, axis: usize) -> Result<Layout<N>> {
    Shape::new(layout.shape).place_of(axis)?;
    let last = layout.shape[axis].saturating_sub(1);
    start_at(&mut layout, axis, last);
    layout.strides[axis] = layout.strides[axis].wrapping_neg();
    Ok(layout)
}

pub(super) fn permute<const N: usize>(layout: Layout<N>, axes: [usize; N]) -> Result<Layout<N>> {
    let Layout { first, shape, strides } = layout;
    if !(0..N).all(|axis| axes.contains(&axis)) {
        return Err(ArrayError::Permutation { axes: axes.into(), shape: shape.into() }.into());
    }
    Ok(Layout { first, shape: axes.map(|it| shape[it]), strides: axes.map(|it| strides[it]) })
}

pub(super) fn transpose<const N: usize>(mut layout: Layout<N>) -> Layout<N> {
    layout.shape.reverse();
    layout.strides.reverse();
    layout
}

/// Its strides, with 0 for each axis that broadcasting may stretch.
pub(super) fn stretchy_strides<const N: usize>(layout: &Layout<N>) -> [isize; N] {
    array::from_fn(|axis| if layout.shape[axis] == 1 { 0 } else { layout.strides[axis] })
}

pub(super) fn broadcast<const N: usize, const M: usize>(
    layout: Layout<N>,
    shape: [usize; M],
) -> Result<Layout<M>> {
    Shape::new(layout.shape).check_broadcasts_to(Shape::new(shape))?;
    Shape::new(shape).count()?;
    let strides = pad(stretchy_strides(&layout), 0);
    let strides = *strides.last_chunk().expect("no shape has more axes");
    Ok(Layout { first: layout.first, shape, strides })
}

pub(super) fn reshape<const N: usize, const M: usize>(
    layout: Layout<N>,
    shape: [usize; M],
) -> Result<Layout<M>> {
    let (from, to) = (layout.shape.into(), shape.into());
    if Shape::new(layout.shape).count()? != Shape::new(shape).count()? {
        return Err(ArrayError::Reshape { from, to }.into());
    }
    let mut reshaped = Layout { first: layout.first, ..Layout::row_major(shape) };
    if layout.is_empty() {
        return Ok(reshaped);
    }
    // From the last axis on, each new one takes a factor of a run of old axes whose elements are evenly spaced.
    let mut old = layout.shape.into_iter().zip(layout.strides).rev().filter(|it| it.0 != 1);
    let (mut run, mut stride) = (1, 1_isize);
    for (extent, new_stride) in shape.into_iter().zip(&mut reshaped.strides).rev() {
        while !usize::is_multiple_of(run, extent) {
            match old.next() {
                Some(next) if run == 1 => (run, stride) = next,
                Some((more, outer)) if stride.checked_mul(run as isize) == Some(outer) => {
                    run *= more
                }
                _ => {
                    return Err(
                        ArrayError::NeedsCopy { from, strides: layout.strides.into(), to }.into()
                    );
                }
            }
        }
        *new_stride = stride;
        (run, stride) = (run / extent, stride.wrapping_mul(extent.cast_signed()));
    }
    Ok(reshaped)
}
