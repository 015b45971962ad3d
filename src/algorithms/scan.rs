//! A scan that reads and writes each element once.

use super::{
    LANES, Plain, THREADS, WARPS,
    chain::{self, Covers},
    rows::{REGISTERS, RUN, Rows, each_row},
};
use crate::{Result, View, hint, prelude::*, warp::Lanes};
use bytemuck::{Zeroable, bytes_of, bytes_of_mut};
use ironwarp_device::collective::{Bits, scan_lanes};
use std::{marker::PhantomData, ops::Range};

const LAST_LANE: u32 = LANES as u32 - 1;

/// The tiles' posts. Each word has what it [`Covers`], then 32 bits of the value.
#[derive(Clone, Copy)]
struct Posts<'a, T>(&'a [AtomicU64], PhantomData<T>);

impl<T: Element> Posts<'_, T> {
    const WORDS: usize = size_of::<T>().saturating_sub(1) / 4 + 1;

    #[inline(always)]
    fn each_word(self, tile: usize, mut body: impl FnMut(&AtomicU64, Range<usize>)) {
        let words = &self.0[tile * Self::WORDS..][..Self::WORDS];
        for (i, word) in words.iter().enumerate() {
            hint::unroll_fully();
            body(word, 4 * i..size_of::<T>().min(4 * i + 4));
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

    /// What the tiles before this one add up to. A whole warp calls it, and each lane reads one post.
    #[inline(always)]
    fn look_back(self, tile: usize, identity: T, combine: &impl Fn(T, T) -> T) -> T {
        let (mut before, mut end) = (identity, tile);
        loop {
            let mine = (end + warp::lane() as usize).checked_sub(LANES);
            let (covers, value) = chain::wait_for(|| {
                let post = mine.map_or(Some((Covers::AllSoFar, identity)), |it| self.read(it));
                if warp::all(post.is_some()) { post } else { None }
            });
            let complete = warp::ballot(covers == Covers::AllSoFar);
            let is_covered = complete >> warp::lane() > 1;
            let window = scan_lanes(Lanes::ALL, if is_covered { identity } else { value }, combine);
            before = combine(warp::shuffle(Bits::new(window), LAST_LANE).get(), before);
            if complete != 0 {
                return before;
            }
            end -= LANES;
        }
    }
}

#[kernel(max_threads = THREADS, max_registers = REGISTERS, warnings = false)]
fn scan_tiles<T, F: Fn(T, T) -> T, const IS_INCLUSIVE: bool>(
    identity: T,
    combine: F,
    x: &[T],
    out: &[Slot<T>],
    chain: &[AtomicU64],
) {
    let (tile, posts) = (chain::take_tile(&chain[0]), Posts::<T>(&chain[1..], PhantomData));
    let rows = Rows::of_tile(tile);
    let (mut runs, mut in_warp) = (rows.load(x, identity), identity);
    each_row::<T>(|row| {
        let mut sums = runs[row];
        (1..RUN).for_each(|i| sums[i] = combine(sums[i - 1], sums[i]));
        let so_far = Bits::new(combine(in_warp, scan_lanes(Lanes::ALL, sums[RUN - 1], &combine)));
        let below = warp::shuffle_up(so_far, 1).get();
        let before = if warp::lane() == 0 { in_warp } else { below };
        let [a, b, c] =
            [combine(before, sums[0]), combine(before, sums[1]), combine(before, sums[2])];
        runs[row] = if IS_INCLUSIVE { [a, b, c, so_far.get()] } else { [before, a, b, c] };
        in_warp = warp::shuffle(so_far, LAST_LANE).get();
    });

    let (in_warps, [before_tile]) = (shared!([T; WARPS]), shared!([T; 1]));
    if warp::lane() == 0 {
        in_warps[warp::index() as usize % WARPS].set(in_warp);
    }
    // A thread that has panicked leaves sums that no other tile should be given.
    if thread::sync_threads_count(true) != THREADS as u32 {
        return;
    }
    let total_of = |warps: usize| {
        in_warps.iter().take(warps).fold(identity, |total, it| combine(total, it.get()))
    };
    if warp::index() == 0 {
        let own = total_of(WARPS);
        if warp::lane() == 0 {
            posts.post(tile, Covers::OwnTile, own);
        }
        let before = posts.look_back(tile, identity, &combine);
        if warp::lane() == 0 {
            posts.post(tile, Covers::AllSoFar, combine(before, own));
            before_tile.set(before);
        }
    }
    let before_warp = total_of(warp::index() as usize);
    if thread::sync_threads_count(true) == THREADS as u32 {
        let before = combine(before_tile.get(), before_warp);
        each_row::<T>(|row| runs[row] = runs[row].map(|it| combine(before, it)));
        rows.store(out, &runs);
    }
}

pub(super) fn scan<T: Element, F: Fn(T, T) -> T + Plain, const IS_INCLUSIVE: bool>(
    x: View<'_, T>,
    identity: T,
    combine: F,
) -> Result<DeviceBuffer<T>> {
    let tiles = x.len().div_ceil(Rows::<T>::TILE);
    let (mut out, mut chain) =
        (DeviceBuffer::unspecified(x.len())?, DeviceBuffer::zeroed(1 + tiles * Posts::<T>::WORDS)?);
    launch!(scan_tiles::<T, F, IS_INCLUSIVE>[tiles, THREADS](identity, combine, &x, &mut out, &mut chain))?;
    Ok(out)
}
