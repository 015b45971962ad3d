//! A scan that reads and writes each element once.

use super::{
    LANES, THREADS, WARPS,
    chain::{self, Covers},
    rows::{Extent, REGISTERS, RUN, Rows, Runs, each_row},
    unchecked::{Shuffled, Unchecked},
};
use crate::{Result, View, hint, prelude::*, warp::Lanes};
use bytemuck::{Zeroable, bytes_of, bytes_of_mut};
use ironwarp_device::collective::{Bits, scan_lanes};
use std::{array, marker::PhantomData, ops::Range};

const LAST_LANE: u32 = LANES as u32 - 1;

/// The tiles' posts, after the word that counts the tiles taken. Each word has what it [`Covers`], then 32 bits of the value.
#[derive(Clone, Copy)]
struct Posts<'a, T>(&'a [AtomicU64], PhantomData<T>);

impl<T: Shuffled> Posts<'_, T> {
    const WORDS: usize = size_of::<T>().saturating_sub(1) / 4 + 1;

    #[inline(always)]
    fn each_word(self, tile: usize, mut body: impl FnMut(&AtomicU64, Range<usize>)) {
        for i in 0..Self::WORDS {
            hint::unroll_fully();
            body(&self.0[1 + tile * Self::WORDS + i], 4 * i..size_of::<T>().min(4 * i + 4));
        }
    }

    #[inline(always)]
    fn post(self, tile: usize, covers: Covers, value: T) {
        let value = Bits::new(value);
        self.each_word(tile, |word, bytes| {
            let mut part = [0; 4];
            part[..bytes.len()].copy_from_slice(&bytes_of(&value)[bytes]);
            word.store(
                (covers as u64) << 32 | u64::from(u32::from_ne_bytes(part)),
                Ordering::Relaxed,
            );
        });
    }

    /// `None` if it has not been made, or is being replaced.
    #[inline(always)]
    fn read(self, tile: usize) -> Option<(Covers, T)> {
        let (mut value, mut covers) = (<Bits<T> as Zeroable>::zeroed(), u32::MAX);
        self.each_word(tile, |word, bytes| {
            let (word, len) = (word.load(Ordering::Relaxed), bytes.len());
            covers &= (word >> 32) as u32;
            bytes_of_mut(&mut value)[bytes].copy_from_slice(&(word as u32).to_ne_bytes()[..len]);
        });
        let covers =
            [Covers::OwnTile, Covers::AllSoFar].into_iter().find(|&it| it as u32 == covers)?;
        Some((covers, value.get()))
    }

    /// What `start` and the tiles before this one add up to. A whole warp calls it, and each lane reads one post.
    #[inline(always)]
    fn look_back(self, tile: usize, start: T, combine: &impl Fn(T, T) -> T) -> T {
        let (mut before, mut end) = (start, tile);
        loop {
            let mine = (end + warp::lane() as usize).checked_sub(LANES);
            let (covers, value) = chain::wait_for(|| {
                let post = mine.map_or(Some((Covers::AllSoFar, start)), |it| self.read(it));
                if warp::all(post.is_some()) { post } else { None }
            });
            let complete = warp::ballot(covers == Covers::AllSoFar).checked_ilog2();
            let window =
                scan_lanes(Lanes::ALL, complete.unwrap_or(0), value, combine, T::after_shuffle);
            let window = warp::shuffle(Bits::new(window), LAST_LANE).get();
            T::after_shuffle();
            before = if end == tile { window } else { combine(window, before) };
            if complete.is_some() {
                return before;
            }
            end -= LANES;
        }
    }
}

/// Replaces each element with what it and those before it in the warp add up to, or only those before it,
/// and gives the total. Where that is nothing, the result is any value.
#[inline(always)]
fn scan_rows<T: Shuffled, const IS_INCLUSIVE: bool>(
    runs: &mut Runs<T>,
    extent: Extent,
    combine: &impl Fn(T, T) -> T,
) -> T {
    let mut total = runs[0][0];
    each_row::<T>(|row| {
        let join = |is_due: bool, a, b| if is_due { combine(a, b) } else { b };
        let mut sums = runs[row];
        (1..RUN).for_each(|i| sums[i] = join(extent.has(row, i), sums[i - 1], sums[i]));
        let is_whole = extent.has(row, RUN - 1);
        let first = if is_whole { 0 } else { warp::SIZE };
        let in_row = scan_lanes(Lanes::ALL, first, sums[RUN - 1], combine, T::after_shuffle);
        let so_far = Bits::new(join(is_whole && row != 0, total, in_row));
        let below = warp::shuffle_up(so_far, 1).get();
        T::after_shuffle();
        let before = if warp::lane() == 0 { total } else { below };
        let has_before = row != 0 || warp::lane() != 0;
        let up_to = |i| join(has_before && extent.has(row, i), before, sums[i]);
        let [a, b, c] = [up_to(0), up_to(1), up_to(2)];
        runs[row] = if IS_INCLUSIVE { [a, b, c, so_far.get()] } else { [before, a, b, c] };
        total = warp::shuffle(so_far, LAST_LANE).get();
        T::after_shuffle();
    });
    total
}

/// What `start` and all of the elements before this warp's add up to, unless a thread has panicked. The whole
/// block calls it.
#[inline(always)]
fn before_warp<T: Shuffled>(
    posts: Posts<'_, T>,
    tile: usize,
    extent: Extent,
    [start, in_warp]: [T; 2],
    combine: &impl Fn(T, T) -> T,
) -> Option<T> {
    let (in_warps, [before_tile]) = (shared!([T; WARPS]), shared!([T; 1]));
    let warp = warp::index() as usize % WARPS;
    if warp::lane() == 0 {
        in_warps[warp].set(in_warp);
    }
    // A thread that has panicked leaves sums that no other tile should be given.
    let meet = || (thread::sync_threads_count(true) == THREADS as u32).then_some(());
    meet()?;
    let total_of = |warps: usize| {
        let mut total = in_warps[0].get();
        for (other, next) in in_warps.iter().enumerate().skip(1) {
            hint::unroll_fully();
            if other < warps {
                total = combine(total, next.get());
            }
        }
        total
    };
    if warp == 0 {
        let is_awaited = tile + 1 < thread::grid_dim().x as usize;
        let own = (is_awaited && warp::lane() == 0).then(|| total_of(WARPS));
        own.inspect(|&own| posts.post(tile, Covers::OwnTile, own));
        let before = posts.look_back(tile, start, combine);
        own.inspect(|&own| posts.post(tile, Covers::AllSoFar, combine(before, own)));
        if warp::lane() == 0 {
            before_tile.set(before);
        }
    }
    let earlier = (warp != 0 && extent.has(0, 0)).then(|| total_of(warp));
    meet()?;
    Some(earlier.map_or(before_tile.get(), |earlier| combine(before_tile.get(), earlier)))
}

#[kernel(fma = false, max_threads = THREADS, max_registers = REGISTERS, warnings = false)]
fn scan_tiles<T: Shuffled, F: Fn(T, T) -> T, const IS_INCLUSIVE: bool>(
    start: T,
    combine: F,
    x: &[T],
    out: &[Slot<T>],
    chain: &[AtomicU64],
) {
    let (tile, posts) = (chain::take_tile(&chain[0]), Posts::<T>(chain, PhantomData));
    let rows = Rows::of_tile(tile);
    let mut runs = rows.load(x, start);
    rows.with_extent(
        x.len(),
        #[inline(always)]
        |extent| {
            let in_warp = scan_rows::<T, IS_INCLUSIVE>(&mut runs, extent, &combine);
            let Some(before) = before_warp(posts, tile, extent, [start, in_warp], &combine) else {
                return;
            };
            each_row::<T>(|row| {
                runs[row] = array::from_fn(|i| {
                    let is_empty = !IS_INCLUSIVE && (row, i, warp::lane()) == (0, 0, 0);
                    if is_empty || !extent.has(row, i) {
                        before
                    } else {
                        combine(before, runs[row][i])
                    }
                });
            });
            rows.store(out, &runs, extent);
        },
    );
}

pub(super) fn scan<T: Plain, F: Fn(T, T) -> T + Plain, const IS_INCLUSIVE: bool>(
    x: View<'_, T>,
    start: T,
    combine: F,
) -> Result<DeviceBuffer<T>> {
    let tiles = x.len().div_ceil(Rows::<Unchecked<T>>::TILE);
    let mut chain = DeviceBuffer::zeroed(1 + tiles * Posts::<Unchecked<T>>::WORDS)?;
    // SAFETY: the kernel combines only what threads that have not failed give it, and each block writes its tile.
    unsafe {
        let (start, combine, x) =
            (Unchecked::new(start), Unchecked::binary(combine), Unchecked::view(x));
        Unchecked::written_by(
            x.len(),
            |mut out| launch!(scan_tiles::<_, _, IS_INCLUSIVE>[tiles, THREADS](start, combine, &x, &mut out, &mut chain)),
        )
    }
}
