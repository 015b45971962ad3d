//! Marks the elements to keep and counts them, then moves them to a buffer of just that size.

use super::{Algorithms, LANES, THREADS, Unchecked, WARPS};
use crate::{Result, View, ViewMut, prelude::*};

/// A warp's elements. Each lane has the marks of one row of them.
const SHARE: usize = LANES * LANES;

#[inline(always)]
fn index_in(row: u32) -> usize {
    thread::index() / LANES * SHARE + row as usize * LANES + warp::lane() as usize
}

#[kernel(fma = false, max_threads = THREADS, warnings = false)]
fn mark<T: Plain, F: Fn(&[T], usize) -> bool>(
    keep: F,
    x: &[T],
    marks: Out<u32>,
    counts: &[Slot<usize>],
) {
    let (mut mine, mut count) = (0, 0);
    for row in 0..warp::SIZE {
        let kept = warp::ballot(index_in(row) < x.len() && keep(x, index_in(row)));
        (mine, count) = (if row == warp::lane() { kept } else { mine }, count + kept.count_ones());
    }
    marks.each().for_each(|(_, marks)| *marks = mine);
    if warp::lane() == 0 {
        counts[thread::index() / LANES].set(count as usize);
    }
}

#[kernel(fma = false, max_threads = THREADS, warnings = false)]
fn compact<T>(x: &[T], marks: &[u32], ends: &[usize], out: &[Slot<T>]) {
    let warp = thread::index() / LANES;
    let mut next = warp.checked_sub(1).map_or(0, |it| ends[it]);
    for (row, &kept) in (0..).zip(&marks[warp * LANES..][..LANES]) {
        let me = 1 << warp::lane();
        if kept & me != 0 {
            out[next + (kept & (me - 1)).count_ones() as usize].set(x[index_in(row)]);
        }
        next += kept.count_ones() as usize;
    }
}

/// `keep` is given all the elements, and the index of one.
pub(super) fn filter<T: Plain>(
    x: View<'_, T>,
    keep: impl Fn(&[T], usize) -> bool + Plain,
) -> Result<DeviceBuffer<T>> {
    let blocks = x.len().div_ceil(SHARE * WARPS);
    let (mut marks, mut counts) =
        (DeviceBuffer::unspecified(blocks * THREADS)?, DeviceBuffer::zeroed(blocks * WARPS)?);
    launch!(mark[blocks, THREADS](keep, &x, &mut marks, &mut counts))?;
    let ends = counts.inclusive_scan(0, usize::wrapping_add)?;
    let (len, x) = (ends.get(ends.len().saturating_sub(1))?.unwrap_or(0), Unchecked::view(x));
    let write =
        |mut out: ViewMut<'_, _>| launch!(compact[blocks, THREADS](&x, &marks, &ends, &mut out));
    // SAFETY: there is a place for each mark, and a mark for each place.
    unsafe { Unchecked::written_by(len, write) }
}
