//! The positions that a launch goes through, with as few axes as its arrays allow.

use super::{
    formula::{Position, Walk},
    shape::{MAX_RANK, Shape},
};
use crate::hint;
use std::cmp::Reverse;

/// An axis of a shape, or several that every walk crosses as one.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) extent: usize,
    /// Which of each walk's strides is its own.
    place: usize,
}

/// Some walks, while the host rearranges their axes.
pub(super) struct Walks<'a>(pub(super) Vec<&'a mut Walk>);

impl Axis {
    /// One that has only the index 0.
    pub(super) const POINT: Self = Self { extent: 1, place: 0 };

    /// The one at this place of the padded shape.
    pub(super) fn at(shape: Shape, place: usize) -> Self {
        Self { extent: shape.padded[place], place }
    }

    /// Those that have several indices, in row-major order.
    pub(super) fn all(shape: Shape, except: Option<usize>) -> Vec<Self> {
        let places = (0..MAX_RANK).filter(|&place| Some(place) != except);
        places.map(|place| Self::at(shape, place)).filter(|axis| axis.extent != 1).collect()
    }
}

impl Walks<'_> {
    /// Tells how far apart an axis's neighbours are in the first of the largest arrays. An axis that repeats it counts as far.
    pub(super) fn spacing(&self, shape: Shape) -> impl Fn(&Axis) -> usize + use<> {
        let size = |walk: &Walk| -> usize {
            let used = shape.padded.into_iter().zip(walk.strides).filter(|it| it.1 != 0);
            used.map(|(extent, _)| extent).product()
        };
        let largest = self.0.iter().min_by_key(|walk| Reverse(size(walk)));
        let strides = largest.map_or([0; MAX_RANK], |walk| walk.strides);
        move |axis| strides[axis.place].unsigned_abs().wrapping_sub(1)
    }

    /// Joins neighbours among `axes`, which run from the slowest to the fastest.
    pub(super) fn merge(&self, axes: &mut Vec<Axis>) {
        axes.dedup_by(|inner, outer| {
            let continues = |walk: &&mut Walk| {
                let across = walk.strides[inner.place].checked_mul(inner.extent.cast_signed());
                across == Some(walk.strides[outer.place])
            };
            let is_merged = self.0.iter().all(continues);
            if is_merged {
                *outer = Axis { extent: outer.extent * inner.extent, place: inner.place };
            }
            is_merged
        });
    }

    /// Gives the walks the axes of a space, in which each turn goes `step` indices `along` the first. The rest run from
    /// the slowest to the fastest, and the slowest is divided among some `rounds`.
    pub(super) fn arrange(self, along: Axis, step: usize, rest: &[Axis], rounds: usize) -> Space {
        let (mut axes, last) = ([Axis::POINT; MAX_RANK], rest.len());
        axes[0] = along;
        axes[1..=last].copy_from_slice(rest);
        axes[1..=last].reverse();
        axes[last].extent = axes[last].extent.div_ceil(rounds);
        for walk in self.0 {
            walk.strides = axes.map(|axis| walk.strides[axis.place]);
            walk.step = walk.strides[0].wrapping_mul(step.cast_signed());
            walk.leap = walk.strides[last].wrapping_mul(axes[last].extent.cast_signed());
        }
        Space { extents: axes.map(|axis| Divisor::new(axis.extent)) }
    }
}

/// An extent, with the means to divide by it in a multiplication, since a GPU takes dozens of instructions to divide.
#[derive(Clone, Copy)]
struct Divisor {
    value: usize,
    multiplier: u64,
    shift: u32,
}

impl Divisor {
    /// The value must be from 1 to `isize::MAX`.
    fn new(value: usize) -> Self {
        let shift = value.next_power_of_two().ilog2();
        Self { value, multiplier: ((1 << (63 + shift)) / value as u128 + 1) as u64, shift }
    }

    /// The quotient and the remainder of a number of at most `isize::MAX`.
    #[inline(always)]
    fn divide(self, number: usize) -> (usize, usize) {
        let product = ((number << 1) as u128).wrapping_mul(self.multiplier.into());
        let quotient = ((product >> 64) as usize).wrapping_shr(self.shift);
        (quotient, number.wrapping_sub(quotient.wrapping_mul(self.value)))
    }
}

/// A thread takes its turns along the first axis. Threads are numbered across the others, fastest first.
#[derive(Clone, Copy)]
pub(super) struct Space {
    extents: [Divisor; MAX_RANK],
}

impl Space {
    /// That of the first axis.
    #[inline(always)]
    pub(super) fn length(&self) -> usize {
        self.extents[0].value
    }

    /// The walk that numbers the positions of the other axes as [`locate`](Self::locate) does.
    pub(super) fn numbering(&self) -> Walk {
        let (mut strides, mut count) = ([0; MAX_RANK], 1);
        for (stride, extent) in strides.iter_mut().zip(self.extents).skip(1) {
            (*stride, count) = (count, count * extent.value.cast_signed());
        }
        Walk { first: 0, strides, step: 0, leap: count }
    }

    /// The position with this number, counted across the other axes before the first. It may lie past the end of
    /// that. The space must have at most `N` axes.
    #[inline(always)]
    pub(super) fn locate<const N: usize>(&self, number: usize) -> Position {
        let mut indices = [0; MAX_RANK];
        indices[0] = number;
        for axis in 1..N {
            hint::unroll_fully();
            (indices[0], indices[axis]) = self.extents[axis].divide(indices[0]);
        }
        Position { indices, turn: 0, round: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn a_divisor_is_exact_beside_each_power_of_two() {
        let near_powers =
            (0..63).flat_map(|bit| [(1 << bit), (1 << bit) + 1, (3 << bit >> 1), (2 << bit) - 1]);
        for (value, number) in itertools::iproduct!(near_powers.clone(), near_powers) {
            let multiple: usize = number / value * value;
            for number in [number, multiple, multiple.saturating_sub(1)] {
                assert_eq!(Divisor::new(value).divide(number), (number / value, number % value));
            }
        }
    }
}
