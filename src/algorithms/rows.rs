//! A warp's share of a tile: rows in which each lane has four neighbours, which it loads and stores together.

use super::{LANES, THREADS};
use crate::{Element, Slot, hint, warp};
use std::{array, hint::assert_unchecked, marker::PhantomData};

pub(super) const RUN: usize = 4;

/// Only the first [`Rows::COUNT`] are used, as a type cannot depend on another's size.
pub(super) const MAX_ROWS: usize = 8;

pub(super) type Runs<T> = [[T; RUN]; MAX_ROWS];

/// Where one warp's rows are.
#[derive(Clone, Copy)]
pub(super) struct Rows<T> {
    start: usize,
    element: PhantomData<T>,
}

/// How many of something fit in a thread's registers, given a `budget` in bytes.
pub(super) const fn fitting<T>(budget: usize, most: usize) -> usize {
    match budget.checked_div(size_of::<T>()) {
        Some(0) => 1,
        Some(count) if count < most => count,
        _ => most,
    }
}

impl<T: Element> Rows<T> {
    pub(super) const COUNT: usize = fitting::<[T; RUN]>(16 * MAX_ROWS, MAX_ROWS);

    /// The elements of a block.
    pub(super) const TILE: usize = Self::COUNT * RUN * THREADS;

    const LEN: usize = Self::COUNT * RUN * LANES;

    /// That of a run, if it is loaded at once.
    const ALIGN: usize = 1 << (size_of::<[T; RUN]>() | 16).trailing_zeros();

    #[inline(always)]
    pub(super) fn of_tile(tile: usize) -> Self {
        Self { start: tile * Self::TILE + warp::index() as usize * Self::LEN, element: PhantomData }
    }

    /// Within the rows, where this lane's run starts.
    #[inline(always)]
    fn offset(row: usize) -> usize {
        (row * LANES + warp::lane() as usize) * RUN
    }

    /// This lane's runs, if all of the rows exist and are aligned. `E` has the size of a `T`.
    #[inline(always)]
    fn whole<'a, E>(self, all: &'a [E]) -> Option<impl Fn(usize) -> &'a [E; RUN]> {
        let rows = all.get(self.start..)?.get(..Self::LEN)?;
        rows.as_ptr().addr().is_multiple_of(Self::ALIGN).then_some(move |row| {
            // SAFETY: the run is within the rows, and a multiple of the alignment from their start.
            unsafe {
                let run = rows.as_ptr().add(Self::offset(row % Self::COUNT));
                assert_unchecked(run.addr().is_multiple_of(Self::ALIGN));
                &*run.cast()
            }
        })
    }

    /// Elements past the end read as `filler`.
    #[inline(always)]
    pub(super) fn load(self, x: &[T], filler: T) -> Runs<T> {
        let mut runs = [[filler; RUN]; MAX_ROWS];
        if let Some(run) = self.whole(x) {
            each_row::<T>(|row| runs[row] = *run(row));
        } else {
            let rest = x.get(self.start + Self::offset(0)..).unwrap_or_default();
            each_row::<T>(|row| {
                runs[row] = array::from_fn(|i| *rest.get(row * LANES * RUN + i).unwrap_or(&filler))
            });
        }
        runs
    }

    /// Elements past the end are left out.
    #[inline(always)]
    pub(super) fn store(self, out: &[Slot<T>], runs: &Runs<T>) {
        if let Some(run) = self.whole(out) {
            each_row::<T>(|row| {
                run(row).iter().zip(runs[row]).for_each(|(slot, value)| slot.set(value))
            });
        } else {
            let rest = out.get(self.start + Self::offset(0)..).unwrap_or_default();
            each_row::<T>(|row| {
                (0..RUN).for_each(|i| {
                    _ = rest.get(row * LANES * RUN + i).inspect(|it| it.set(runs[row][i]))
                })
            });
        }
    }
}

#[inline(always)]
pub(super) fn each_row<T: Element>(mut body: impl FnMut(usize)) {
    for row in 0..Rows::<T>::COUNT {
        hint::unroll_fully();
        body(row);
    }
}
