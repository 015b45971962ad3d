//! Sorts by key.

mod passes;

use super::{
    Index, Pair, SortKey, Unchecked,
    map::{from_fn_with, update_with},
};
use crate::{AsParameter, InKernel, Result, View, ViewMut, prelude::*};
use ironwarp_device::is_element;
use ironwarp_host::expansion::check_lengths;

/// # Safety
///
/// Unless `T` is an `Element`, `key` must not panic, and must always give an element the same key. Otherwise the
/// passes leave gaps, or have two threads write one place.
pub(super) unsafe fn in_place<T: Plain, K: SortKey>(
    x: ViewMut<'_, T>,
    key: impl Fn(T) -> K + Plain,
) -> Result<()> {
    // SAFETY: with such a key, each pass only moves the elements.
    unsafe { passes::sort(Unchecked::view_mut(x), Unchecked::unary(key), K::LEN) }
}

/// Sorts by the keys that are under `len`, with the others last. It skips the bytes in which none of those differ.
pub(super) fn by_index<T: Plain>(pairs: ViewMut<'_, Pair<usize, T>>, len: usize) -> Result<()> {
    let (key, bytes) =
        (move |pair: Pair<usize, T>| pair.key.min(len), len.max(1).ilog(256) as usize + 1);
    // SAFETY: as for `in_place`, since the key depends only on a field.
    unsafe { passes::sort(Unchecked::view_mut(pairs), Unchecked::unary(key), bytes) }
}

/// What `pair` gives for each index, in the order of the keys.
fn sorted_pairs<P: AsParameter, K: SortKey, V: Plain>(
    len: usize,
    given: P,
    pair: impl for<'a> Fn(InKernel<'a, P>, usize) -> Pair<K, V> + Plain,
) -> Result<DeviceBuffer<Pair<K, V>>> {
    let mut pairs = from_fn_with(len, given, pair)?;
    sort_pairs(pairs.slice_mut(..)).map(|()| pairs)
}

/// It is a function of its own so that sorts of one type of pair share its kernels.
fn sort_pairs<K: SortKey, V: Plain>(pairs: ViewMut<'_, Pair<K, V>>) -> Result<()> {
    // SAFETY: the key is a field.
    unsafe { in_place(pairs, |pair| pair.key) }
}

/// The elements' indices, in the order of their keys.
pub(super) fn order<T: Plain, K: SortKey>(
    x: View<'_, T>,
    key: impl Fn(T) -> K + Plain,
) -> Result<DeviceBuffer<usize>> {
    fn through<I: Index, T: Plain, K: SortKey>(
        x: View<'_, T>,
        key: impl Fn(T) -> K + Plain,
        index: impl Fn(usize) -> I + Plain,
    ) -> Result<DeviceBuffer<usize>> {
        sorted_pairs(x.len(), &x, move |x, i| Pair { key: key(x[i]), value: index(i) })?
            .map(|pair| pair.value.to_usize())
    }
    // Each pass moves the indices, so short ones halve its time.
    if u32::try_from(x.len()).is_ok() {
        through(x, key, |i| i as u32)
    } else {
        through(x, key, |i| i)
    }
}

pub(super) fn by_key<T: Plain, K: SortKey>(
    x: ViewMut<'_, T>,
    key: impl Fn(T) -> K + Plain,
) -> Result<()> {
    if is_element::<T>() {
        // SAFETY: any bits are a `T`.
        return unsafe { in_place(x, key) };
    }
    let order = order(x.slice(..), key)?;
    // If a key has failed, this leaves the elements as they were.
    order.get(0)?;
    let old = x.try_clone()?;
    update_with(x, (&old, &order), |(old, order), i, element| *element = old[order[i]])
}

pub(super) fn with_values<K: SortKey, V: Plain>(
    keys: ViewMut<'_, K>,
    values: ViewMut<'_, V>,
) -> Result<()> {
    check_lengths(&keys, &values)?;
    let pairs = sorted_pairs(keys.len(), (&keys, &values), |(keys, values), i| Pair {
        key: keys[i],
        value: values[i],
    })?;
    update_with(keys, &pairs, |pairs, i, key| *key = pairs[i].key)?;
    update_with(values, &pairs, |pairs, i, value| *value = pairs[i].value)
}
