//! A radix sort that reads and writes each element once for each byte of its key: Adinets and Merrill's Onesweep.

use crate::algorithms::{
    LANES, SortKey, THREADS, WARPS,
    chain::{self, Covers},
    histogram::{Binning, histogram},
    rows::fitting,
};
use crate::{Result, ViewMut, hint, prelude::*, warp::Lanes};
use ironwarp_device::collective::{afresh, lanes_with, scan_lanes};
use std::array;

/// Each thread keeps the books for one.
const DIGITS: usize = THREADS;

/// The most elements that a thread holds, and the most bytes.
const MAX_ITEMS: usize = 28;
const ITEM_BYTES: usize = 4 * MAX_ITEMS;

/// The posts that a thread reads at once, as each takes long to arrive.
const WINDOW: usize = 2;

/// A post has its count below this bit. Above are its pass and what it covers, so that the next pass can reuse it.
const COUNT_BITS: u32 = 48;

const fn items<T>() -> usize {
    fitting::<T>(ITEM_BYTES, MAX_ITEMS)
}

/// Whether elements are put in order in shared memory first. Larger ones fill whole sectors by themselves.
const fn is_staged<T>() -> bool {
    size_of::<T>() <= 32 && size_of::<T>() != 0
}

#[inline(always)]
fn each_item<T>(mut body: impl FnMut(usize)) {
    for item in 0..const { items::<T>() } {
        hint::unroll_fully();
        body(item);
    }
}

/// One digit's posts in one pass.
struct Posts<'a> {
    all: &'a [[AtomicU64; DIGITS]],
    digit: usize,
    pass: u32,
}

impl Posts<'_> {
    #[inline(always)]
    fn tag(&self, covers: Covers) -> u32 {
        2 * self.pass + covers as u32
    }

    #[inline(always)]
    fn post(&self, tile: usize, covers: Covers, count: u64) {
        self.all[tile][self.digit]
            .store(u64::from(self.tag(covers)) << COUNT_BITS | count, Ordering::Relaxed);
    }

    /// Where the tile's first element with this digit goes. The first tile's post always covers all.
    #[inline(always)]
    fn look_back(&self, mut tile: usize) -> u64 {
        let mut before = 0;
        chain::wait_for(|| {
            let read =
                |back| self.all[tile.saturating_sub(back + 1)][self.digit].load(Ordering::Relaxed);
            for post in array::from_fn::<_, WINDOW, _>(read) {
                hint::unroll_fully();
                let tag = (post >> COUNT_BITS) as u32;
                (tag >= self.tag(Covers::OwnTile)).then_some(())?;
                (before, tile) = (before + post % (1 << COUNT_BITS), tile - 1);
                if tag == self.tag(Covers::AllSoFar) {
                    return Some(before);
                }
            }
            None
        })
    }
}

/// Orders the elements by one byte of their keys, which `totals` has counted.
#[kernel(fma = false, max_threads = THREADS, max_registers = 64, warnings = false)]
fn sort_pass<T: Element, K: SortKey, F: Fn(T) -> K>(
    key: F,
    pass: u32,
    totals: &[u64],
    from: &[T],
    to: &[Slot<T>],
    chain: &[AtomicU64],
) {
    let (counts, bases, staged) =
        (shared!([[u32; DIGITS]; WARPS]), shared!([usize; DIGITS]), shared!([T]));
    let (me, lane, warp) =
        (thread::thread_idx().x as usize % THREADS, warp::lane(), warp::index() as usize % WARPS);
    counts.iter().for_each(|counts| counts[me].set(0));
    let (taken, posts) =
        chain.as_chunks().0.split_first().expect("there is a row for the counters");
    let (tile, posts) =
        (chain::take_tile(&taken[pass as usize]), Posts { all: posts, digit: me, pass });
    let from = &from[tile * THREADS * items::<T>()..];
    let len = from.len().min(THREADS * items::<T>());

    // A gap at the end counts as the last digit, so it sorts to the end of the last tile.
    let first = warp * LANES * items::<T>() + lane as usize;
    let (mine, mut values) =
        (from[..len].get(first..).unwrap_or_default(), [T::zeroed(); MAX_ITEMS]);
    each_item::<T>(|i| _ = mine.get(i * LANES).inspect(|&&value| values[i] = value));
    let (present, mut digits) = (afresh(mine.len() as u32) as usize, [0; MAX_ITEMS / 4]);
    each_item::<T>(|i| {
        let digit = if i * LANES < present { key(values[i]).byte(pass) } else { u8::MAX };
        counts[warp][usize::from(digit)].atomic().fetch_add(1, Ordering::Relaxed);
        digits[i / 4] |= u32::from(digit) << (i % 4 * 8);
        // Otherwise each digit would keep a register to itself.
        if i % 4 == 3 {
            digits[i / 4] = afresh(digits[i / 4]);
        }
    });
    if thread::sync_threads_count(true) != THREADS as u32 {
        return;
    }

    // Each warp's counts become the places of its elements in the sorted tile.
    let own: u32 = counts.iter().map(|counts| counts[me].get()).sum();
    if tile != 0 {
        posts.post(tile, Covers::OwnTile, own.into());
    }
    let start = sum_of_earlier_threads(own);
    counts.iter().fold(start, |place, counts| {
        let count = counts[me].get();
        counts[me].set(place);
        place + count
    });
    let locate = || {
        let before = if tile == 0 { first_places(totals, to.len()) } else { posts.look_back(tile) };
        posts.post(tile, Covers::AllSoFar, before + u64::from(own));
        bases[me].set((before as usize).wrapping_sub(start as usize));
    };
    if !is_staged::<T>() {
        locate();
    }
    if thread::sync_threads_count(true) != THREADS as u32 {
        return;
    }

    // Only a key that changes from call to call can give a place that does not exist.
    let put = |place: usize, value| {
        let base = bases[usize::from(key(value).byte(pass))].get();
        to.get(base.wrapping_add(place)).inspect(|slot| slot.set(value));
    };
    each_item::<T>(|i| {
        let digit = (digits[i / 4] >> (i % 4 * 8)) as u8;
        let (next, peers) = (&counts[warp][usize::from(digit)], lanes_with(digit.into()));
        let place = next.get().wrapping_add((peers & ((1 << lane) - 1)).count_ones());
        warp::sync();
        if peers >> lane == 1 {
            next.set(place.wrapping_add(1));
        }
        warp::sync();
        if is_staged::<T>() {
            staged.get(place as usize).inspect(|slot| slot.set(values[i]));
        } else if (place as usize) < len {
            put(place as usize, values[i]);
        }
    });
    if is_staged::<T>() {
        locate();
        if thread::sync_threads_count(true) == THREADS as u32 {
            if len == THREADS * items::<T>() {
                let tile = &staged[..THREADS * items::<T>()];
                each_item::<T>(|i| put(i * THREADS + me, tile[i * THREADS + me].get()));
            } else {
                (me..len).step_by(THREADS).for_each(|place| put(place, staged[place].get()));
            }
        }
    }
}

/// [`block::exclusive_scan`] with one barrier fewer, for a block of [`THREADS`] that calls it once and has lost none.
#[inline(always)]
fn sum_of_earlier_threads(own: u32) -> u32 {
    let (totals, warp) = (shared!([u32; WARPS]), warp::index() as usize % WARPS);
    let in_warp = scan_lanes(Lanes::ALL, 0, own, &u32::wrapping_add, || ());
    if warp::lane() == warp::SIZE - 1 {
        totals[warp].set(in_warp);
    }
    thread::sync_threads();
    let earlier = (0..WARPS).map(|other| if other < warp { totals[other].get() } else { 0 });
    earlier.fold(in_warp.wrapping_sub(own), u32::wrapping_add)
}

/// Where this thread's digit starts in the result. No tile writes before the first has passed this.
#[inline(always)]
fn first_places(totals: &[u64], len: usize) -> u64 {
    let total = totals[thread::thread_idx().x as usize];
    assert!(
        block::reduce(total, u64::wrapping_add) == len as u64,
        "some keys could not be computed"
    );
    block::exclusive_scan(total, 0, u64::wrapping_add)
}

/// Counts each byte of the keys.
#[derive(Clone, Copy)]
struct ByDigit<F>(F);

impl<T, K: SortKey, F: Fn(T) -> K + Plain> Binning<T> for ByDigit<F> {
    const LAYERS: usize = K::LEN;
    const BINS: Option<usize> = Some(DIGITS);

    #[inline(always)]
    fn bin(&self, value: T, layer: usize) -> Option<usize> {
        Some(self.0(value).byte(layer as u32).into())
    }
}

/// By the key's lowest `bytes`.
pub(super) fn sort<T: Element, K: SortKey>(
    mut x: ViewMut<'_, T>,
    key: impl Fn(T) -> K + Plain,
    bytes: usize,
) -> Result<()> {
    const { assert!(K::LEN <= DIGITS, "a key may have at most 256 bytes") };
    let tile = THREADS * items::<T>();
    let (tiles, staged_bytes) =
        (x.len().div_ceil(tile), if is_staged::<T>() { tile * size_of::<T>() } else { 0 });
    let (mut spare, mut chain) =
        (DeviceBuffer::unspecified(x.len())?, DeviceBuffer::zeroed((1 + tiles) * DIGITS)?);
    let totals = histogram(x.slice(..), DIGITS, ByDigit(key))?;
    let (mut from, mut to) = (x.slice_mut(..), spare.slice_mut(..));
    // With an odd number of passes, the first starts from a copy, so that the last ends in `x`.
    if bytes % 2 == 1 {
        to.copy_from(&from, &Stream::current()?)?;
        (from, to) = (to, from);
    }
    for pass in 0..bytes {
        let totals = totals.slice(pass * DIGITS..(pass + 1) * DIGITS);
        launch!(sort_pass[tiles, THREADS, 0, staged_bytes](key, pass as u32, &totals, &from, &mut to, &mut chain))?;
        (from, to) = (to, from);
    }
    Ok(())
}
