//! Running totals along one axis. As in a reduction, the items along it are a *line*, which is cut into *chunks*.
//!
//! A thread or a warp takes each chunk. If a line has several, a first pass finds their totals, and those are scanned in turn.

use super::{FULL_GPU, THREADS, batch, batch_for, thread_number};
use crate::{
    Result, View, ViewMut,
    algorithms::{LANES, Shuffled, Unchecked},
    array::{
        NdArray,
        formula::{Formula, Walk},
        node::{Node, on_its_device},
        shape::Shape,
        space::{Axis, Space, Walks},
    },
    hint,
    prelude::*,
    warp::Lanes,
};
use ironwarp_device::collective::{Bits, scan_lanes};
use ironwarp_host::expansion::{Generic, Layout, Name, filled};
use std::cmp::Reverse;

#[derive(Clone, Copy)]
struct Plan {
    space: Space,
    /// Gives each result's place.
    to: Walk,
    /// Gives each line's number.
    line: Walk,
    /// The threads that take a chunk: one, or a warp.
    team: usize,
    /// The turns of a chunk.
    share: usize,
    /// In each line.
    chunks: usize,
}

impl Plan {
    /// It also gives the number of lines. The shape must not be empty, and `along` is a place in it.
    fn new(shape: Shape, along: usize, sources: Vec<&mut Walk>) -> (Self, usize) {
        let (mut to, along_axis) =
            (Walk::through(&Layout::row_major(shape.padded)), Axis::at(shape, along));
        let mut walks = Walks(sources);
        let (mut rest, spacing) = (Axis::all(shape, Some(along)), walks.spacing(shape));
        rest.sort_by_key(|axis| Reverse(spacing(axis)));
        walks.0.push(&mut to);
        walks.merge(&mut rest);
        let lines: usize = rest.iter().map(|axis| axis.extent).product();
        let reads_across =
            rest.last().is_some_and(|it| it.extent >= 8 && spacing(it) < spacing(&along_axis));
        let team = if reads_across || along_axis.extent < LANES / 2 { 1 } else { LANES };
        let turns = along_axis.extent.div_ceil(team);
        let is_parallel = lines * team >= FULL_GPU;
        let share =
            if is_parallel { turns } else { (turns * lines * team / (2 * FULL_GPU)).max(16) };
        let space = walks.arrange(along_axis, team, &rest, 1);
        (
            Self { space, to, line: space.numbering(), team, share, chunks: turns.div_ceil(share) },
            lines,
        )
    }
}

/// Writes each chunk's total if it `is_totalling`, and otherwise the running totals, given those of the chunks.
///
/// # Safety
///
/// The formula's walks must keep within their buffers throughout the plan's space, which has at most `N` axes.
#[kernel(fma = false, max_threads = THREADS, warnings = false)]
unsafe fn scan_chunks<T: Plain, F: Formula<Item = T>, C: Fn(T, T) -> T, const N: usize>(
    (plan, is_totalling): (Plan, bool),
    formula: F,
    (start, combine): (T, C),
    buffers: Generic<'_, Name<F::Buffers>>,
    chunk_totals: &[T],
    out: &[Slot<Unchecked<T>>],
) {
    let Plan { space, to, line, team, share, chunks } = plan;
    let (is_warp, me) = (team == LANES, thread_number());
    let (mut at, member) =
        (space.locate::<N>(if is_warp { me / LANES } else { me }), me & (team - 1));
    let (chunk, place) = (at.indices[0], line.at(at) * chunks + at.indices[0]);
    if chunk >= chunks {
        return;
    }
    let len = (space.length() - chunk * share * team).min(share * team);
    at.indices[0] = chunk * share * team + member;
    let mut before = match chunk {
        _ if is_totalling => None,
        0 => Some(start),
        _ => Some(chunk_totals[place - 1]),
    };
    let (turns, batch_len) =
        (if is_warp { len.div_ceil(LANES) } else { len }, const { batch_for(F::BYTES, 4) });
    for first in (0..turns).step_by(batch_len) {
        hint::unroll::<1>();
        // The items that are left, as far as this batch could tell.
        let left = (len - first * team).min(batch_len * LANES) as u32;
        let busy = |turn: usize| (left - (turn * team) as u32).min(team as u32);
        let load = |turn| {
            ((member as u32) < busy(turn))
                // SAFETY: the caller's promise, and a busy lane's turn is within the space.
                .then(|| unsafe { formula.load(&buffers.0, at.in_turn(first + turn)) })
        };
        batch(batch_len, turns - first, load, |turn, loaded| {
            let item = loaded.map(|loaded| formula.compute(loaded));
            let in_turn = if is_warp { scan_warp(item, start, &combine) } else { item };
            let total = in_turn.map(|it| before.map_or(it, |before| combine(before, it)));
            if let Some(total) = total.filter(|_| !is_totalling) {
                out[to.at(at.in_turn(first + turn))].set(Unchecked::new(total));
            }
            before = if is_warp {
                Some(value_of_lane(total.unwrap_or(start), busy(turn) - 1))
            } else {
                total
            };
        });
    }
    if let Some(total) = before.filter(|_| is_totalling && member == 0) {
        out[place].set(Unchecked::new(total));
    }
}

/// The total of this lane's item and those below it. The lanes that have one come first.
#[inline(always)]
fn scan_warp<T: Plain>(item: Option<T>, filler: T, combine: &impl Fn(T, T) -> T) -> Option<T> {
    let (first, value) = item.map_or((warp::SIZE, filler), |item| (0, item));
    // SAFETY: a lane ends before it uses what a failed one would have given it.
    unsafe {
        let combine = |a: Unchecked<T>, b: Unchecked<T>| {
            Unchecked::new(combine(a.assume_valid(), b.assume_valid()))
        };
        let total = scan_lanes(
            Lanes::ALL,
            first,
            Unchecked::new(value),
            &combine,
            Unchecked::<T>::after_shuffle,
        );
        item.map(|_| total.assume_valid())
    }
}

#[inline(always)]
fn value_of_lane<T: Plain>(value: T, lane: u32) -> T {
    let theirs = warp::shuffle(Bits::new(Unchecked::new(value)), lane).get();
    Unchecked::<T>::after_shuffle();
    // SAFETY: this lane would have ended if that one had failed.
    unsafe { theirs.assume_valid() }
}

/// The source has `N` axes.
pub(in crate::array) fn scan<E: Node, const N: usize>(
    source: E,
    axis: usize,
    start: E::Item,
    combine: impl Fn(E::Item, E::Item) -> E::Item + Plain,
) -> Result<NdArray<E::Item, N>> {
    let shape = source.shape()?;
    let (along, len) = (shape.place_of(axis)?, shape.count()?);
    let results = on_its_device(&source, || {
        let mut chunk_totals = filled(0, start)?;
        if len == 0 {
            return Ok(chunk_totals);
        }
        let (mut formula, mut walks) = (source.formula(), Vec::new());
        formula.walks(&mut walks);
        let (plan, lines) = Plan::new(shape, along, walks);
        let blocks = (lines * plan.chunks * plan.team).div_ceil(THREADS);
        let pass = |is_totalling, len, chunk_totals: View<'_, _>| {
            let (pass, operation) = ((plan, is_totalling), (start, combine));
            // SAFETY: the plan keeps to the source's shape, and each place has a thread that writes it.
            unsafe {
                Unchecked::written_over(
                    len,
                    Some(start),
                    |mut out: ViewMut<'_, _>| launch!(scan_chunks::<_, _, _, N>[blocks, THREADS](pass, formula, operation, source.buffers(), &chunk_totals, &mut out)),
                )
            }
        };
        if plan.chunks > 1 {
            let totals = pass(true, lines * plan.chunks, chunk_totals.slice(..))?;
            let totals = NdArray::from_buffer([lines, plan.chunks], totals)?;
            chunk_totals = scan::<_, 2>(totals.view(), 1, start, combine)?.into_buffer();
        }
        pass(false, len, chunk_totals.slice(..))
    })?;
    NdArray::from_buffer(shape.extents(), results)
}
