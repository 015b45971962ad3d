//! Outputs, whose type divides their elements among the threads so that no two can race.
//!
//! Extents are at most `isize::MAX` and a launch has at most 2^62 threads, so stepping never wraps.

use crate::{
    StridedMut,
    gpu::{self, on_gpu},
    snug::{self, is_snug},
    thread,
};
use std::{marker::PhantomData, slice};

macro_rules! output {
    ($(#[$doc:meta])* $name:ident, $rank:literal) => {
        $(#[$doc])*
        pub struct $name<'a, T> {
            start: *mut T,
            shape: [usize; $rank],
            elements: PhantomData<&'a mut [T]>,
        }

        impl<T> $name<'_, T> {
            /// # Safety
            ///
            /// `start` must point to the product of `shape` elements, which are reached only
            /// through one value of this type and shape in each thread of one launch.
            #[inline(always)]
            pub(crate) unsafe fn new(start: *mut T, shape: [usize; $rank]) -> Self {
                // SAFETY: the caller's promise.
                let shape = shape.map(|extent| unsafe { snug::narrow(extent) });
                Self { start, shape, elements: PhantomData }
            }

            /// The same output for a shorter time, so that it can be gone through again.
            #[inline(always)]
            pub fn reborrow(&mut self) -> $name<'_, T> {
                $name { start: self.start, shape: self.shape, elements: PhantomData }
            }

            /// The extent of each axis of the whole output, slowest first.
            #[inline(always)]
            pub fn shape(&self) -> [usize; $rank] {
                self.shape
            }
        }
    };
}

output! {
    /// A buffer whose elements are dealt out to the threads in turn.
    ///
    /// The host passes `&mut buffer`.
    Out, 1
}

output! {
    /// A row-major matrix that is tiled by the grid's `y` and `x` axes.
    ///
    /// The host passes `&mut buffer.shaped_mut([rows, cols])?`.
    Out2, 2
}

output! {
    /// A row-major array that is tiled by the grid's `z`, `y` and `x` axes.
    ///
    /// The host passes `&mut buffer.shaped_mut([planes, rows, cols])?`.
    Out3, 3
}

output! {
    /// A row-major matrix whose rows are dealt out to the threads in turn.
    ///
    /// The host passes `&mut buffer.shaped_mut([rows, cols])?`.
    OutRows, 2
}

impl<'a, T> Out<'a, T> {
    /// The length of the whole output.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.shape[0]
    }

    /// Whether the whole output is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// This thread's elements with their indices: `index()`, `index() + count()`, and so on.
    #[inline(always)]
    #[track_caller]
    pub fn each(self) -> impl Iterator<Item = (usize, &'a mut T)> {
        // SAFETY: the index is in bounds, and goes once to one thread.
        Dealt::new(self.len()).map(move |i| (i, unsafe { &mut *self.start.add(i) }))
    }
}

impl<'a, T> OutRows<'a, T> {
    /// This thread's rows with their indices: `index()`, `index() + count()`, and so on.
    #[inline(always)]
    #[track_caller]
    pub fn each(self) -> impl Iterator<Item = (usize, &'a mut [T])> {
        let [rows, cols] = self.shape;
        Dealt::new(rows).map(move |row| {
            // SAFETY: the row is in bounds, and goes once to one thread.
            (row, unsafe {
                slice::from_raw_parts_mut(self.start.add(row.wrapping_mul(cols)), cols)
            })
        })
    }
}

impl<'a, T> Out2<'a, T> {
    /// The element at this thread's `[y, x]` in the grid, then those a whole grid away.
    ///
    /// A thread whose `z` is not 0 gets none.
    #[inline(always)]
    #[track_caller]
    pub fn each(self) -> impl Iterator<Item = ([usize; 2], &'a mut T)> {
        let [_, cols] = self.shape;
        Tiled::in_plane(self.shape).map(move |at| {
            // SAFETY: the position is in bounds, and goes once to one thread.
            (at, unsafe { &mut *self.start.add(snug::mul_add(at[0], cols, at[1])) })
        })
    }
}

impl<'a, T> Out3<'a, T> {
    /// The element at this thread's `[z, y, x]` in the grid, then those a whole grid away.
    #[inline(always)]
    #[track_caller]
    pub fn each(self) -> impl Iterator<Item = ([usize; 3], &'a mut T)> {
        let (position, extent) = thread::position_and_extent();
        let [_, rows, cols] = self.shape;
        Tiled::new(position, extent, self.shape).map(move |at| {
            // SAFETY: the position is in bounds, and goes once to one thread.
            (at, unsafe {
                let row = snug::mul_add(at[0], rows, at[1]);
                &mut *self.start.add(snug::mul_add(row, cols, at[2]))
            })
        })
    }
}

/// A row-major matrix in tiles of `ROWS` by `COLS`, which go to the threads as an [`Out2`]'s elements do.
///
/// The host passes `&mut buffer.shaped_mut([rows, cols])?`.
pub struct OutTiles<'a, T, const ROWS: usize, const COLS: usize>(pub(crate) Out2<'a, T>);

impl<'a, T, const ROWS: usize, const COLS: usize> OutTiles<'a, T, ROWS, COLS> {
    /// The same output for a shorter time, so that it can be gone through again.
    #[inline(always)]
    pub fn reborrow(&mut self) -> OutTiles<'_, T, ROWS, COLS> {
        OutTiles(self.0.reborrow())
    }

    /// The rows and columns of the whole output.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        self.0.shape
    }

    /// This thread's tiles, each with the `[row, col]` of its corner. One at an edge may be smaller.
    #[inline(always)]
    #[track_caller]
    pub fn each(self) -> impl Iterator<Item = ([usize; 2], StridedMut<'a, T, 2>)> {
        let Out2 { start, shape: [rows, cols], .. } = self.0;
        Tiled::in_plane([rows.div_ceil(ROWS), cols.div_ceil(COLS)]).map(move |[down, across]| {
            // SAFETY: the tile is in bounds, and goes once to one thread.
            unsafe {
                let [row, col] = [snug::mul_add(down, ROWS, 0), snug::mul_add(across, COLS, 0)];
                let shape = [rows.wrapping_sub(row).min(ROWS), cols.wrapping_sub(col).min(COLS)];
                (
                    [row, col],
                    StridedMut::pitched(start.add(snug::mul_add(row, cols, col)), shape, cols),
                )
            }
        })
    }
}

/// The indices below `len` that fall to this thread.
struct Dealt {
    next: usize,
    step: usize,
    len: usize,
}

impl Dealt {
    #[inline(always)]
    #[track_caller]
    fn new(len: usize) -> Self {
        Self { next: thread::index(), step: thread::count(), len }
    }
}

impl Iterator for Dealt {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        if index >= self.len {
            return None;
        }
        // The host's optimiser takes this test out of the simulator's loop over threads.
        if is_snug() || !on_gpu() && self.step >= self.len {
            self.len = 0;
            return Some(index);
        }
        let next = index.wrapping_add(self.step);
        // The loop mostly runs once, so it must not pay to have its addresses stepped as well.
        self.next = if on_gpu() { gpu::opaque(next) } else { next };
        Some(index)
    }
}

/// The positions within `shape` that equal `first` modulo `step`, in row-major order.
struct Tiled<const RANK: usize> {
    next: [usize; RANK],
    finished: bool,
    first: [usize; RANK],
    step: [usize; RANK],
    shape: [usize; RANK],
}

impl Tiled<2> {
    /// Those of this thread's `[y, x]`, or none if its `z` is not 0.
    #[inline(always)]
    #[track_caller]
    fn in_plane([rows, cols]: [usize; 2]) -> Self {
        let ([z, y, x], [_, height, width]) = thread::position_and_extent();
        Self::new([y, x], [height, width], [if is_snug() || z == 0 { rows } else { 0 }, cols])
    }
}

impl<const RANK: usize> Tiled<RANK> {
    #[inline(always)]
    fn new(first: [usize; RANK], step: [usize; RANK], shape: [usize; RANK]) -> Self {
        let mut finished = false;
        for axis in 0..RANK {
            finished |= first[axis] >= shape[axis];
        }
        Self { next: first, finished, first, step, shape }
    }
}

impl<const RANK: usize> Iterator for Tiled<RANK> {
    type Item = [usize; RANK];

    #[inline(always)]
    fn next(&mut self) -> Option<[usize; RANK]> {
        if self.finished {
            return None;
        }
        let position = self.next;
        if is_snug() {
            self.finished = true;
            return Some(position);
        }
        let mut carry = true;
        for axis in (0..RANK).rev() {
            let moved = position[axis].wrapping_add(if carry { self.step[axis] } else { 0 });
            carry = moved >= self.shape[axis];
            self.next[axis] = if carry { self.first[axis] } else { moved };
        }
        self.finished = carry;
        Some(position)
    }
}
