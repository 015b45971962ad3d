//! The reductions that expressions offer.

use super::{
    NdArray,
    formula::{Map, Walk},
    kernels::{Over, Reduction, reduce},
    node::Node,
    number::{Number, Real},
};
use crate::{Plain, Result, algorithms::Pair};
use ironwarp_host::expansion::Layout;
use std::{
    iter,
    ops::{Add, Mul},
};

#[derive(Clone, Copy)]
pub(super) struct Sum;

impl<T: Plain + Default + Add<Output = T>> Reduction<T> for Sum {
    type Output = T;
    const NAME: &'static str = "sum";

    #[inline(always)]
    fn combine(&self, left: T, right: T) -> T {
        left + right
    }

    #[inline(always)]
    fn finish(&self, total: T) -> T {
        total
    }

    fn of_nothing(&self) -> Option<T> {
        Some(T::default())
    }

    fn sample(&self) -> Option<T> {
        self.of_nothing()
    }
}

/// A program's own operation, with a `start` that is used once.
#[derive(Clone, Copy)]
pub(super) struct Fold<T, F, const IS_COMMUTATIVE: bool> {
    pub(super) start: T,
    pub(super) combine: F,
}

impl<T: Plain, F: Fn(T, T) -> T + Plain, const IS_COMMUTATIVE: bool> Reduction<T>
    for Fold<T, F, IS_COMMUTATIVE>
{
    type Output = T;
    const NAME: &'static str = "reduction";
    const IS_COMMUTATIVE: bool = IS_COMMUTATIVE;

    #[inline(always)]
    fn combine(&self, left: T, right: T) -> T {
        (self.combine)(left, right)
    }

    #[inline(always)]
    fn finish(&self, total: T) -> T {
        self.combine(self.start, total)
    }

    fn of_nothing(&self) -> Option<T> {
        Some(self.start)
    }

    fn sample(&self) -> Option<T> {
        Some(self.start)
    }
}

fn commutative<T: Plain>(
    start: T,
    combine: impl Fn(T, T) -> T + Plain,
) -> impl Reduction<T, Output = T> {
    Fold::<_, _, true> { start, combine }
}

pub(super) fn one<T: iter::Product>() -> T {
    iter::empty::<T>().product()
}

/// A product keeps its order, as that of matrices or quaternions must.
pub(super) fn product<T: Plain + iter::Product + Mul<Output = T>>() -> impl Reduction<T, Output = T>
{
    Fold::<_, _, false> { start: one(), combine: T::mul }
}

pub(super) fn any<E: Node<Item = bool>, const N: usize>(
    source: E,
    over: Over,
) -> Result<NdArray<bool, N>> {
    reduce(source, over, commutative(false, std::ops::BitOr::bitor))
}

pub(super) fn all<E: Node<Item = bool>, const N: usize>(
    source: E,
    over: Over,
) -> Result<NdArray<bool, N>> {
    reduce(source, over, commutative(true, std::ops::BitAnd::bitand))
}

/// Whether it is a NaN, or has one inside.
#[inline(always)]
fn is_unordered<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// The greatest if `IS_GREATEST`, and else the least. A NaN beats all.
#[derive(Clone, Copy)]
pub(super) struct Extreme<const IS_GREATEST: bool>;

impl<const IS_GREATEST: bool> Extreme<IS_GREATEST> {
    #[inline(always)]
    fn beats<T: PartialOrd + Copy>(value: T, other: T) -> bool {
        let is_held_off = if IS_GREATEST { other >= value } else { other <= value };
        !is_held_off & !is_unordered(other)
    }
}

impl<T: Plain + PartialOrd, const IS_GREATEST: bool> Reduction<T> for Extreme<IS_GREATEST> {
    type Output = T;
    const NAME: &'static str = if IS_GREATEST { "maximum" } else { "minimum" };

    #[inline(always)]
    fn combine(&self, left: T, right: T) -> T {
        if Self::beats(right, left) { right } else { left }
    }

    #[inline(always)]
    fn finish(&self, total: T) -> T {
        total
    }

    fn of_nothing(&self) -> Option<T> {
        None
    }
}

/// An index and the value there.
type Indexed<T> = Pair<usize, T>;

/// The first index of an [`Extreme`].
#[derive(Clone, Copy)]
struct IndexOf<const IS_GREATEST: bool>;

impl<T: Plain + PartialOrd, const IS_GREATEST: bool> Reduction<Indexed<T>>
    for IndexOf<IS_GREATEST>
{
    type Output = usize;
    const NAME: &'static str = if IS_GREATEST { "argmax" } else { "argmin" };

    #[inline(always)]
    fn combine(&self, left: Indexed<T>, right: Indexed<T>) -> Indexed<T> {
        let beats = Extreme::<IS_GREATEST>::beats;
        let wins_tie = (right.key < left.key) & !beats(left.value, right.value);
        if beats(right.value, left.value) | wins_tie { right } else { left }
    }

    #[inline(always)]
    fn append(&self, left: Indexed<T>, right: Indexed<T>) -> Indexed<T> {
        if Extreme::<IS_GREATEST>::beats(right.value, left.value) { right } else { left }
    }

    #[inline(always)]
    fn finish(&self, total: Indexed<T>) -> usize {
        total.key
    }

    fn of_nothing(&self) -> Option<usize> {
        None
    }
}

pub(super) fn index_of<E: Node<Item: PartialOrd>, const IS_GREATEST: bool, const N: usize>(
    source: E,
    over: Over,
) -> Result<NdArray<usize, N>> {
    let shape = source.shape()?;
    let index = match over {
        Over::All => Walk::through(&Layout::row_major(shape.padded)),
        Over::Axis(axis) => Walk::along(shape.place_of(axis)?),
    };
    let indexed = Map((source, index), |(value, key): (E::Item, usize)| Pair { key, value });
    reduce(indexed, over, IndexOf::<IS_GREATEST>)
}

/// Divides a sum by the number of its terms.
#[derive(Clone, Copy)]
struct Mean<R>(R);

impl<R: Real> Reduction<R> for Mean<R> {
    type Output = R;
    const NAME: &'static str = "mean";

    #[inline(always)]
    fn combine(&self, left: R, right: R) -> R {
        left + right
    }

    #[inline(always)]
    fn finish(&self, total: R) -> R {
        total / self.0
    }

    fn of_nothing(&self) -> Option<R> {
        Some(R::NAN)
    }
}

/// What the means of a source's items are.
type MeanOf<E> = <<E as Node>::Item as Number>::Real;

pub(super) fn mean<E: Node<Item: Number>, const N: usize>(
    source: E,
    over: Over,
) -> Result<NdArray<MeanOf<E>, N>> {
    let shape = source.shape()?;
    let count = match over {
        Over::All => shape.count()?,
        Over::Axis(axis) => shape.padded[shape.place_of(axis)?],
    };
    reduce(Map(source, E::Item::to_real), over, Mean(MeanOf::<E>::of_count(count)))
}

/// It takes the mean first, as NumPy does. A sum of plain squares would lose a small spread about a large mean.
pub(super) fn variance<E: Node<Item: Number>, const N: usize>(
    source: E,
    over: Over,
) -> Result<NdArray<MeanOf<E>, N>> {
    let centre = mean::<E, N>(source, over)?;
    let square = |(item, centre): (E::Item, MeanOf<E>)| {
        (item.to_real() - centre) * (item.to_real() - centre)
    };
    mean(Map((source, centre.view()), square), over)
}
