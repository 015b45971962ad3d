//! Combines runs of neighbours that have one key. It is a scan, so it takes as long however the lengths of the runs vary.

use super::{Index, Pair, THREADS, Unchecked, map::from_fn_with, sort};
use crate::{Result, View, ViewMut, prelude::*};
use ironwarp_device::is_element;
use ironwarp_host::expansion::check_lengths;
use std::mem;

/// A key that is no index of a buffer.
const NO_KEY: usize = isize::MAX as usize;

/// Replaces each value with what it and those before it in its run combine to. `sample` is any value.
fn scan_runs<T: Plain>(
    pairs: &DeviceBuffer<Pair<usize, T>>,
    sample: T,
    combine: impl Fn(T, T) -> T + Plain,
) -> Result<DeviceBuffer<Pair<usize, T>>> {
    pairs.inclusive_scan(Pair { key: NO_KEY, value: sample }, move |left, right| {
        match left.key == right.key {
            true => Pair { value: combine(left.value, right.value), ..right },
            false => right,
        }
    })
}

pub(super) fn reduce_segments<T: Plain, I: Index>(
    x: View<'_, T>,
    offsets: &(impl Buffer<I> + ?Sized),
    start: T,
    combine: impl Fn(T, T) -> T + Plain,
) -> Result<DeviceBuffer<T>> {
    let offsets: &dyn Buffer<I> = &offsets;
    let pairs = from_fn_with(x.len(), (&x, offsets), |(x, offsets), i| {
        let segment = offsets.partition_point(|offset| offset.to_usize() <= i);
        // Each element that is in no segment is a run of its own.
        let key = if segment == 0 || segment == offsets.len() { !i } else { segment };
        Pair { key, value: x[i] }
    })?;
    let runs = scan_runs(&pairs, start, combine)?;
    from_fn_with(offsets.len().saturating_sub(1), (&runs, offsets), move |(runs, offsets), i| {
        let segment = &runs[offsets[i].to_usize()..offsets[i + 1].to_usize()];
        segment.last().map_or(start, |last| combine(start, last.value))
    })
}

/// The last pair of each run updates the element that its key names.
#[kernel(fma = false, warnings = false)]
fn apply_runs<T: Plain, F: Fn(Unchecked<T>, T) -> Unchecked<T>>(
    combine: F,
    runs: &[Pair<usize, T>],
    out: &[Slot<Unchecked<T>>],
) {
    let mut rest = runs.iter().skip(thread::index());
    if let Some(&Pair { key, value }) = rest.next()
        && rest.next().is_none_or(|next| next.key != key)
    {
        out[key].set(combine(out[key].get(), value));
    }
}

pub(super) fn scatter<T: Plain, I: Index>(
    out: ViewMut<'_, T>,
    indices: &(impl Buffer<I> + ?Sized),
    values: &(impl Buffer<T> + ?Sized),
    combine: impl Fn(T, T) -> T + Plain,
) -> Result<()> {
    check_lengths(indices, values)?;
    let given: (&dyn Buffer<I>, &dyn Buffer<T>) = (&indices, &values);
    let mut pairs = from_fn_with(values.len(), given, |(indices, values), i| Pair {
        key: indices[i].to_usize(),
        value: values[i],
    })?;
    sort::by_index(pairs.slice_mut(..), out.len())?;
    let sample = match is_element::<T>() {
        // SAFETY: any bits are a `T`.
        true => Some(unsafe { mem::zeroed() }),
        false => pairs.get(0)?.map(|pair| pair.value),
    };
    let Some(sample) = sample else { return Ok(()) };
    let (runs, blocks) = (scan_runs(&pairs, sample, combine)?, pairs.len().div_ceil(THREADS));
    // SAFETY: the elements start valid, and one thread replaces each, whole.
    unsafe {
        let combine =
            move |old: Unchecked<T>, value| Unchecked::new(combine(old.assume_valid(), value));
        launch!(apply_runs[blocks, THREADS](combine, &runs, &mut Unchecked::view_mut(out)))
    }
}
