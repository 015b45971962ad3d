//! One value for each row of a strip.

use super::fragments::pair_at;
use crate::warp;
use std::ops::{Add, Div, Mul, Sub};

/// A value for each of a [`Strip`](super::Strip)'s 16 rows, such as their maxima. A lane has those of its own two rows.
///
/// The arithmetic operators work on each row's value.
#[derive(Clone, Copy)]
pub struct PerRow<T>(pub(super) [T; 2]);

impl<T: Copy> PerRow<T> {
    /// The same value for every row.
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; 2])
    }

    /// Calls `value` with each row that this lane holds.
    #[inline(always)]
    #[track_caller]
    pub fn from_fn(mut value: impl FnMut(usize) -> T) -> Self {
        Self([value(pair_at(0, 0)[0]), value(pair_at(1, 0)[0])])
    }

    /// `f` of each row's value.
    #[inline(always)]
    pub fn map<U>(self, mut f: impl FnMut(T) -> U) -> PerRow<U> {
        PerRow([f(self.0[0]), f(self.0[1])])
    }

    /// `f` of each row's value here and in `other`.
    #[inline(always)]
    pub fn zip_map<U: Copy, V>(self, other: PerRow<U>, mut f: impl FnMut(T, U) -> V) -> PerRow<V> {
        PerRow([f(self.0[0], other.0[0]), f(self.0[1], other.0[1])])
    }

    /// Calls `visit` with each row and its value, in just one of the lanes that hold it.
    #[inline(always)]
    #[track_caller]
    pub fn for_each(self, mut visit: impl FnMut(usize, T)) {
        if warp::lane().is_multiple_of(4) {
            visit(pair_at(0, 0)[0], self.0[0]);
            visit(pair_at(1, 0)[0], self.0[1]);
        }
    }
}

macro_rules! operators {
    ($($Op:ident $method:ident),*) => {$(
        impl<T: Copy + $Op<Output = T>> $Op for PerRow<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip_map(other, T::$method)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
