//! What a reduction does with its items.

use crate::Plain;

/// How to make one value of many `T`s.
pub(in crate::array) trait Reduction<T>: Plain {
    type Output: Plain;

    /// What a message calls it.
    const NAME: &'static str;

    /// If not, `combine` is given only neighbouring runs of items, in order.
    const IS_COMMUTATIVE: bool = true;

    /// It must be associative.
    fn combine(&self, left: T, right: T) -> T;

    /// The same, where all of the right's items come after the left's.
    #[inline(always)]
    fn append(&self, left: T, right: T) -> T {
        self.combine(left, right)
    }

    /// The result for items that combine to `total`.
    fn finish(&self, total: T) -> Self::Output;

    /// The result for no items, if there is one.
    fn of_nothing(&self) -> Option<Self::Output>;

    /// Any `T`. With one, the host need not wait to learn that the chunks' results are valid.
    fn sample(&self) -> Option<T> {
        None
    }
}

/// A reduction of totals, whose order need not be that of the items that they came from.
#[derive(Clone, Copy)]
pub(super) struct OfTotals<R>(pub(super) R);

impl<T, R: Reduction<T>> Reduction<T> for OfTotals<R> {
    type Output = R::Output;
    const NAME: &'static str = R::NAME;
    const IS_COMMUTATIVE: bool = R::IS_COMMUTATIVE;

    #[inline(always)]
    fn combine(&self, left: T, right: T) -> T {
        self.0.combine(left, right)
    }

    #[inline(always)]
    fn finish(&self, total: T) -> R::Output {
        self.0.finish(total)
    }

    fn of_nothing(&self) -> Option<R::Output> {
        self.0.of_nothing()
    }

    fn sample(&self) -> Option<T> {
        self.0.sample()
    }
}
