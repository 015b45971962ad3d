//! Shapes, and how they broadcast: as types for their ranks, and as values.

use crate::{ArrayError, Result};
use std::ops::Deref;

pub(super) const MAX_RANK: usize = 6;

/// A shape of any rank.
#[derive(Clone, Copy)]
pub struct Shape {
    /// It starts with a 1 for each axis that it lacks, as broadcasting matches the last axes.
    pub(super) padded: [usize; MAX_RANK],
    rank: usize,
}

/// The values of some last axes, after `filler` for each of the others.
pub(super) fn pad<T: Copy, const N: usize>(values: [T; N], filler: T) -> [T; MAX_RANK] {
    const { assert!(N <= MAX_RANK, "an array may have at most 6 axes") };
    let mut padded = [filler; MAX_RANK];
    padded[MAX_RANK - N..].copy_from_slice(&values);
    padded
}

impl Shape {
    pub(super) fn new<const N: usize>(extents: [usize; N]) -> Self {
        Self { padded: pad(extents, 1), rank: N }
    }

    /// Its last `N` extents.
    pub(super) fn extents<const N: usize>(self) -> [usize; N] {
        std::array::from_fn(|axis| self.padded[MAX_RANK - N + axis])
    }

    /// The number of elements, unless the extents that are not 0 multiply to more than `isize::MAX`.
    pub(super) fn count(self) -> Result<usize> {
        let mut extents = self.iter().map(|&extent| isize::try_from(extent.max(1)).ok());
        match extents.try_fold(1_isize, |count, extent| count.checked_mul(extent?)) {
            Some(_) => Ok(self.iter().product()),
            None => {
                let reason = "its number of elements overflows";
                Err(ArrayError::TooLarge { shape: self.to_vec(), reason }.into())
            }
        }
    }

    /// The smallest shape that both broadcast to.
    pub(super) fn join(self, other: Self) -> Result<Self> {
        let mut padded = self.padded;
        for (extent, theirs) in padded.iter_mut().zip(other.padded) {
            if *extent == 1 {
                *extent = theirs;
            } else if theirs != 1 && theirs != *extent {
                let (left, right) = (self.to_vec(), other.to_vec());
                return Err(ArrayError::Mismatch { left, right }.into());
            }
        }
        Ok(Self { padded, rank: self.rank.max(other.rank) })
    }

    pub(super) fn check_broadcasts_to(self, other: Self) -> Result<()> {
        if self.padded.into_iter().zip(other.padded).all(|(from, to)| from == 1 || from == to) {
            return Ok(());
        }
        Err(ArrayError::Broadcast { from: self.to_vec(), to: other.to_vec() }.into())
    }

    /// Where one of its axes is in `padded`.
    pub(super) fn place_of(self, axis: usize) -> Result<usize> {
        if axis < self.rank {
            return Ok(MAX_RANK - self.rank + axis);
        }
        Err(ArrayError::Axis { axis, shape: self.to_vec() }.into())
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.padded[MAX_RANK - self.rank..]
    }
}

/// The shape of a scalar. It is not `[usize; 0]`, so that it suits a rank which is a generic parameter.
pub struct AnyShape;

/// Gives the type of shape that two broadcast to, which is that with more axes.
#[diagnostic::on_unimplemented(
    message = "the shapes `{Self}` and `{Other}` are not known to broadcast",
    note = "an array has at most 6 axes, and one whose rank is generic goes only with scalars and arrays of that rank"
)]
pub trait Broadcast<Other> {
    type Output;
}

impl<const N: usize> Broadcast<[usize; N]> for [usize; N] {
    type Output = Self;
}

impl<const N: usize> Broadcast<AnyShape> for [usize; N] {
    type Output = Self;
}

/// The type of shape that two broadcast to.
pub(super) type Joint<Left, Right> = <Left as Broadcast<Right>>::Output;

/// Holds for a shape with one axis more than `N`.
pub trait OneMoreThan<const N: usize> {}

macro_rules! ranks {
    ($last:literal) => {};
    ($rank:literal $next:literal $($lower:literal)*) => {
        impl OneMoreThan<$next> for [usize; $rank] {}
        ranks!(@above $rank: $next $($lower)*);
        ranks!($next $($lower)*);
    };
    (@above $rank:literal: $($lower:literal)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Broadcast<[usize; $lower]> for [usize; $rank] {
            type Output = Self;
        }

        #[diagnostic::do_not_recommend]
        impl Broadcast<[usize; $rank]> for [usize; $lower] {
            type Output = [usize; $rank];
        }
    )*};
}

ranks!(6 5 4 3 2 1 0);
