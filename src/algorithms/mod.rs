//! Whole-buffer operations, written as kernels.

mod chain;
mod filter;
mod histogram;
mod index;
mod key;
mod map;
mod pair;
mod reduce;
mod rows;
mod runs;
mod scan;
mod sort;
mod unchecked;

pub use index::Index;
pub use key::SortKey;
pub use map::{FromFn, normal, uniform};

pub(crate) use pair::Pair;
pub(crate) use unchecked::{Shuffled, Unchecked};

use crate::{
    AsParameter, Buffer, DeviceBuffer, InKernel, IpcMapping, ManagedBuffer, PinnedBuffer, Plain,
    Result, View, ViewMut, warp,
};
use ironwarp_host::expansion::check_lengths;

pub(crate) const LANES: usize = warp::SIZE as usize;

/// In each block of these kernels.
const WARPS: usize = 8;
const THREADS: usize = WARPS * LANES;

mod sealed {
    use crate::{View, ViewMut};

    pub trait Elements<T> {
        fn elements(&self) -> View<'_, T>;
    }

    pub trait ElementsMut<T> {
        fn elements_mut(&mut self) -> ViewMut<'_, T>;
    }
}

/// What can be computed from any of ironwarp's buffers or views, with ordinary closures.
///
/// Each runs on the elements' device, on this thread's default stream. Closures become GPU code, so the crate
/// that writes them needs [`enable!`](crate::enable) unless it has a `#[kernel]` or a `launch!`.
/// They round as the CPU does: only `mul_add` fuses.
///
/// One whose results are not [`Element`](crate::Element)s waits for them, so that no buffer ever holds an invalid value.
///
/// ```
/// use ironwarp::prelude::*;
/// ironwarp::enable!();
///
/// let x = DeviceBuffer::from_slice(&[3_u32, 1, 4, 1, 5])?;
/// assert_eq!(x.map(|v| v * v)?.reduce(0, |a, b| a + b)?, 52);
/// assert_eq!(x.inclusive_scan(0, u32::max)?.to_vec()?, [3, 3, 4, 4, 5]);
/// assert_eq!(x.filter(|v| v > 1)?.to_vec()?, [3, 4, 5]);
/// assert_eq!(x.histogram(3, |v| v as usize / 2)?.to_vec()?, [2, 1, 2]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
pub trait Algorithms<T: Plain>: sealed::Elements<T> {
    /// `f` of each element.
    fn map<U: Plain>(&self, f: impl Fn(T) -> U + Plain) -> Result<DeviceBuffer<U>> {
        self.map_with((), move |(), element| f(element))
    }

    /// The same, for a closure that is [`given`](AsParameter) buffers first. A closure cannot capture one.
    fn map_with<P: AsParameter, U: Plain>(
        &self,
        given: P,
        f: impl for<'a> Fn(InKernel<'a, P>, T) -> U + Plain,
    ) -> Result<DeviceBuffer<U>> {
        let x = self.elements();
        x.gpu()
            .scope(|| map::from_fn_with(x.len(), (&x, given), move |(x, given), i| f(given, x[i])))
    }

    /// The element at each of `indices`. One that is out of bounds is a panic.
    fn gather<I: Index>(&self, indices: &(impl Buffer<I> + ?Sized)) -> Result<DeviceBuffer<T>> {
        let (x, indices): (_, &dyn Buffer<I>) = (self.elements(), &indices);
        x.gpu().scope(|| {
            map::from_fn_with(indices.len(), (&x, indices), |(x, indices), i| {
                x[indices[i].to_usize()]
            })
        })
    }

    /// `f` of each element and the one at the same index in `other`, which must be as long.
    fn zip_map<U: Plain, V: Plain>(
        &self,
        other: &(impl Buffer<U> + ?Sized),
        f: impl Fn(T, U) -> V + Plain,
    ) -> Result<DeviceBuffer<V>> {
        let (x, y): (_, &dyn Buffer<U>) = (self.elements(), &other);
        check_lengths(&x, y)?;
        x.gpu().scope(|| map::from_fn_with(x.len(), (&x, y), move |(x, y), i| f(x[i], y[i])))
    }

    /// Combines `start` and the elements in order, and waits for the result. `combine` must be associative.
    fn reduce(&self, start: T, combine: impl Fn(T, T) -> T + Plain) -> Result<T> {
        let x = self.elements();
        x.gpu().scope(|| reduce::reduce(x, start, combine))
    }

    /// For each element, the [reduction](Self::reduce) of it and those before it.
    ///
    /// The grouping varies from run to run, and with it the rounding of floats.
    fn inclusive_scan(
        &self,
        start: T,
        combine: impl Fn(T, T) -> T + Plain,
    ) -> Result<DeviceBuffer<T>> {
        let x = self.elements();
        x.gpu().scope(|| scan::scan::<_, _, true>(x, start, combine))
    }

    /// The same without the element itself, so the first is `start`.
    fn exclusive_scan(
        &self,
        start: T,
        combine: impl Fn(T, T) -> T + Plain,
    ) -> Result<DeviceBuffer<T>> {
        let x = self.elements();
        x.gpu().scope(|| scan::scan::<_, _, false>(x, start, combine))
    }

    /// The elements that `keep` accepts, in their order. It waits to learn how many there are.
    fn filter(&self, keep: impl Fn(T) -> bool + Plain) -> Result<DeviceBuffer<T>> {
        let x = self.elements();
        x.gpu().scope(|| filter::filter(x, move |x, i| keep(x[i])))
    }

    /// The [reduction](Self::reduce) of each range `offsets[i]..offsets[i + 1]`. One that is not a range of the elements is a panic.
    ///
    /// The grouping varies from run to run, as a scan's does.
    fn reduce_segments<I: Index>(
        &self,
        offsets: &(impl Buffer<I> + ?Sized),
        start: T,
        combine: impl Fn(T, T) -> T + Plain,
    ) -> Result<DeviceBuffer<T>> {
        let x = self.elements();
        x.gpu().scope(|| runs::reduce_segments(x, offsets, start, combine))
    }

    /// The elements' indices, in the order that [`sort`](AlgorithmsMut::sort) would give the elements.
    fn argsort(&self) -> Result<DeviceBuffer<usize>>
    where
        T: SortKey,
    {
        let x = self.elements();
        x.gpu().scope(|| sort::order(x, |element| element))
    }

    /// The elements in sorted order, each once. It waits to learn how many there are.
    fn unique(&self) -> Result<DeviceBuffer<T>>
    where
        T: SortKey,
    {
        let mut sorted = self.elements().try_clone()?;
        sorted.sort()?;
        let is_new = |x: &[T], i: usize| i == 0 || x[i - 1].compare(x[i]).is_ne();
        sorted.gpu().scope(|| filter::filter(sorted.slice(..), is_new))
    }

    /// For each of `needles`, how many elements sort before it, by a binary search. The elements must be sorted.
    fn search_sorted(&self, needles: &(impl Buffer<T> + ?Sized)) -> Result<DeviceBuffer<usize>>
    where
        T: SortKey,
    {
        let (x, needles): (_, &dyn Buffer<T>) = (self.elements(), &needles);
        x.gpu().scope(|| {
            map::from_fn_with(needles.len(), (&x, needles), |(x, needles), i| {
                let needle = needles[i];
                x.partition_point(|element| element.compare(needle).is_lt())
            })
        })
    }

    /// How many elements fall in each of `bins`.
    ///
    /// `bin` gives a `usize`, or an `Option` of one to leave elements out. One that is too large is a panic.
    fn histogram<B: Into<Option<usize>>>(
        &self,
        bins: usize,
        bin: impl Fn(T) -> B + Plain,
    ) -> Result<DeviceBuffer<u64>> {
        let x = Unchecked::view(self.elements());
        // SAFETY: it is given only the elements of `x`.
        let bin = histogram::ByClosure(unsafe { Unchecked::unary(bin) });
        x.gpu().scope(|| histogram::histogram(x, bins, bin))
    }
}

/// The [`Algorithms`] that work in place.
///
/// ```
/// use ironwarp::prelude::*;
/// ironwarp::enable!();
///
/// let mut x = DeviceBuffer::from_slice(&[3_i32, -4, 1, -1])?;
/// x.sort()?;
/// assert_eq!(x.to_vec()?, [-4, -1, 1, 3]);
/// x.sort_by_key(|v| std::cmp::Reverse(v.abs()))?;
/// assert_eq!(x.to_vec()?, [-4, 3, -1, 1]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
pub trait AlgorithmsMut<T: Plain>: sealed::ElementsMut<T> {
    /// Calls `f` with each element.
    fn update(&mut self, f: impl Fn(&mut T) + Plain) -> Result<()> {
        self.update_with((), move |(), element| f(element))
    }

    /// The same, for a closure that is [`given`](AsParameter) buffers first.
    fn update_with<P: AsParameter>(
        &mut self,
        given: P,
        f: impl for<'a> Fn(InKernel<'a, P>, &mut T) + Plain,
    ) -> Result<()> {
        map::update_with(self.elements_mut(), given, move |given, _, element| f(given, element))
    }

    /// Combines each of `values` into the element at its index, as a loop of `x[index] = combine(x[index], value)` would.
    ///
    /// `combine` must be associative, as `|_, new| new` is. The grouping varies from run to run, as a scan's does.
    /// An index that is out of bounds is a panic.
    fn scatter<I: Index>(
        &mut self,
        indices: &(impl Buffer<I> + ?Sized),
        values: &(impl Buffer<T> + ?Sized),
        combine: impl Fn(T, T) -> T + Plain,
    ) -> Result<()> {
        let x = self.elements_mut();
        x.gpu().scope(|| runs::scatter(x, indices, values, combine))
    }

    /// [Sorts](Self::sort) the elements, and moves each of `values` as the element at its index moves.
    fn sort_with_values<V: Plain>(&mut self, values: &mut impl AlgorithmsMut<V>) -> Result<()>
    where
        T: SortKey,
    {
        let x = self.elements_mut();
        x.gpu().scope(|| sort::with_values(x, values.elements_mut()))
    }

    /// Sorts the elements, least first. It needs as much memory again, and a little more.
    fn sort(&mut self) -> Result<()>
    where
        T: SortKey,
    {
        let x = self.elements_mut();
        // SAFETY: an element is its own key.
        x.gpu().scope(|| unsafe { sort::in_place(x, |value| value) })
    }

    /// Sorts by `key`, and keeps the order of elements whose keys are equal.
    ///
    /// It makes a pass for each byte of the key, and calls `key` several times in each. If that panics,
    /// the elements stay as they were. For a type that is not an [`Element`](crate::Element), it computes the keys once,
    /// and needs room to sort them with their indices.
    fn sort_by_key<K: SortKey>(&mut self, key: impl Fn(T) -> K + Plain) -> Result<()> {
        let x = self.elements_mut();
        x.gpu().scope(|| sort::by_key(x, key))
    }
}

macro_rules! readable {
    ($($type:ty => $view:ident($($range:tt)?),)*) => {$(
        impl<T: Plain> Algorithms<T> for $type {}

        impl<T: Plain> sealed::Elements<T> for $type {
            fn elements(&self) -> View<'_, T> {
                self.$view($($range)?)
            }
        }
    )*};
}

macro_rules! writable {
    ($($type:ty),*) => {$(
        impl<T: Plain> AlgorithmsMut<T> for $type {}

        impl<T: Plain> sealed::ElementsMut<T> for $type {
            fn elements_mut(&mut self) -> ViewMut<'_, T> {
                self.slice_mut(..)
            }
        }
    )*};
}

readable! {
    DeviceBuffer<T> => slice(..),
    View<'_, T> => slice(..),
    ViewMut<'_, T> => slice(..),
    IpcMapping<T> => slice(..),
    ManagedBuffer<T> => view(),
    PinnedBuffer<T> => view(),
}

// On a buffer that derefs to a slice, these would hide the slice's own.
writable!(DeviceBuffer<T>, ViewMut<'_, T>, IpcMapping<T>);
