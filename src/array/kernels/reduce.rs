//! Reduces along one axis. A *line* is the items along it that one result comes from.
//!
//! A long line is cut into *chunks*, whose results a later pass reduces. A *team* of a block's threads takes each chunk.

use super::{FULL_GPU, MAX_BATCH, THREADS, batch, batch_for, turns_before};
use crate::{
    ArrayError, Result, ViewMut,
    algorithms::{LANES, Unchecked},
    array::{
        NdArray, NdView,
        formula::{Formula, Walk},
        node::{Node, on_its_device},
        shape::{MAX_RANK, Shape},
        space::{Axis, Space, Walks},
    },
    hint,
    prelude::*,
};
use ironwarp_host::expansion::{Generic, Layout, Name, filled};
use std::cmp::Reverse;

/// How to make one value of many `T`s.
pub(in crate::array) trait Reduction<T>: Plain {
    type Output: Plain;

    /// What a message calls it.
    const NAME: &'static str;

    /// If not, `combine` is given only neighbouring runs of items, in order.
    const IS_COMMUTATIVE: bool = true;

    /// It must be associative.
    fn combine(&self, left: T, right: T) -> T;

    /// The result for items that combine to `total`.
    fn finish(&self, total: T) -> Self::Output;

    /// The result for no items, if there is one.
    fn of_nothing(&self) -> Option<Self::Output>;

    /// Any `T`. With one, the host need not wait to learn that the chunks' results are valid.
    fn sample(&self) -> Option<T> {
        None
    }
}

/// What is reduced.
#[derive(Clone, Copy)]
pub(in crate::array) enum Over {
    All,
    Axis(usize),
}

/// How the threads of a launch share the lines.
#[derive(Clone, Copy)]
struct Teams {
    /// Its base-2 logarithm.
    size: u32,
    /// The base-2 logarithm of the distance between teammates in their block.
    spacing: u32,
    /// The most items that a thread takes.
    share: usize,
    /// How far along the line each thread starts after its teammate.
    pitch: usize,
    /// The base-2 logarithm of how far each turn goes.
    step: u32,
    /// In each line.
    chunks: usize,
}

impl Teams {
    /// `neighbours` lines lie side by side in memory, so that a warp should read across them.
    fn new(lines: usize, len: usize, neighbours: usize, is_commutative: bool) -> Self {
        let wanted = (lines * len / (2 * FULL_GPU)).clamp(MAX_BATCH, 64);
        let most = THREADS / neighbours.min(LANES).next_power_of_two();
        // Eight lanes fill a sector of memory.
        let least = if neighbours == 1 { 1 << (len / 4).clamp(1, 8).ilog2() } else { 1 };
        let size = len.div_ceil(wanted).min(most).next_power_of_two().max(least);
        // A longer share is worth it if it saves a pass.
        let longest = if lines * size >= FULL_GPU { 256 } else { 32 };
        let share = if len <= size * longest { len.div_ceil(size) } else { wanted };
        let (pitch, step) = if is_commutative { (1, size.ilog2()) } else { (share, 0) };
        let spacing = if neighbours == 1 { 0 } else { (THREADS / size).ilog2() };
        Self { size: size.ilog2(), spacing, share, pitch, step, chunks: len.div_ceil(size * share) }
    }
}

#[derive(Clone, Copy)]
struct Plan {
    space: Space,
    /// Gives each line's number.
    line: Walk,
    teams: Teams,
    /// Whether its results are final.
    is_last: bool,
}

impl Plan {
    /// It also gives the number of lines. The shape must not be empty.
    fn new(
        shape: Shape,
        along: Option<usize>,
        is_commutative: bool,
        walks: Vec<&mut Walk>,
    ) -> (Self, usize) {
        let mut kept = shape.padded;
        along.inspect(|&place| kept[place] = 1);
        let mut line = Walk::through(&Layout::row_major(kept));
        let mut walks = Walks(walks);
        let (mut rest, spacing) = (Axis::all(shape, along), walks.spacing(shape));
        if is_commutative || along.is_some() {
            rest.sort_by_key(|axis| Reverse(spacing(axis)));
        }
        if along.is_some() {
            walks.0.push(&mut line);
        }
        walks.merge(&mut rest);
        let reduced = match along {
            Some(place) => Axis::at(shape, place),
            None => take_best(&mut rest, is_commutative),
        };
        let lines = rest.iter().map(|axis| axis.extent).product();
        let fastest =
            rest.last().filter(|it| reduced.extent == 1 || spacing(it) < spacing(&reduced));
        let neighbours = fastest.map_or(1, |axis| axis.extent);
        let teams = Teams::new(lines, reduced.extent, neighbours, is_commutative);
        let space = walks.arrange(reduced, 1 << teams.step, &rest);
        let line = if along.is_some() { line } else { space.numbering() };
        let is_last = teams.chunks == 1 && (along.is_some() || lines == 1);
        (Self { space, line, teams, is_last }, lines)
    }
}

/// Removes the axis that a reduction of all of them had best start with.
fn take_best(axes: &mut Vec<Axis>, is_commutative: bool) -> Axis {
    let longest = (0..axes.len()).max_by_key(|&at| axes[at].extent);
    match (axes.last(), longest) {
        (Some(last), Some(longest)) if is_commutative && last.extent < LANES => {
            axes.remove(longest)
        }
        _ => axes.pop().unwrap_or(Axis::POINT),
    }
}

/// # Safety
///
/// The formula's walks must keep within their buffers throughout the plan's space, which has at most `N` axes.
#[kernel(fma = false, max_threads = THREADS, warnings = false)]
unsafe fn reduce_chunks<F: Formula, R: Reduction<F::Item>, const N: usize>(
    plan: Plan,
    formula: F,
    reduction: R,
    buffers: Generic<'_, Name<F::Buffers>>,
    totals: &[Slot<Unchecked<F::Item>>],
    results: &[Slot<Unchecked<R::Output>>],
) {
    let Teams { size, spacing, share, pitch, step, chunks } = plan.teams;
    let me = thread::thread_idx().x as usize;
    let member = me >> spacing & ((1 << size) - 1);
    let team = if spacing == 0 { me >> size } else { me & ((1 << spacing) - 1) };
    let mut at = plan.space.locate::<N>(thread::block_idx().x as usize * (THREADS >> size) + team);
    let (chunk, line) = (at[0], plan.line.at(at, 0));
    at[0] = (chunk * share << size) + member * pitch;
    let rest = plan.space.length().saturating_sub(at[0]);
    let turns = turns_before(plan.space.length(), at[0], step).min(share) as u32 as usize;

    let (mut total, len) = (None, const { batch_for::<F::Loaded>(MAX_BATCH) });
    for first in (0..turns).step_by(len) {
        hint::unroll::<1>();
        // SAFETY: the caller's promise, and these turns are within the space.
        let load = |turn| unsafe { formula.load(&buffers.0, at, first + turn) };
        batch(len, turns - first, load, |_, loaded| {
            let item = formula.compute(loaded);
            total = Some(total.map_or(item, |total| reduction.combine(total, item)));
        });
    }

    let posted = shared!([Unchecked<F::Item>; THREADS]);
    for level in 0..size {
        hint::unroll::<1>();
        let (distance, place) = (1 << level, member & ((2 << level) - 1));
        if let Some(total) = total.filter(|_| place == distance) {
            posted[me % THREADS].set(Unchecked::new(total));
        }
        // A thread that has panicked has posted nothing.
        if thread::sync_threads_count(true) != THREADS as u32 {
            return;
        }
        if place == 0 && distance * pitch < rest {
            // SAFETY: that teammate has items, and has just posted their total.
            let next =
                unsafe { posted[(me + (distance << spacing)) % THREADS].get().assume_valid() };
            total = total.map(|total| reduction.combine(total, next));
        }
    }
    match total.filter(|_| member == 0) {
        Some(total) if plan.is_last => results[line].set(Unchecked::new(reduction.finish(total))),
        Some(total) => totals[line * chunks + chunk].set(Unchecked::new(total)),
        None => {}
    }
}

/// What a pass leaves.
enum Reduced<T, Output> {
    Results(DeviceBuffer<Output>),
    /// A row of chunks for each result.
    Totals(NdArray<T, 2>),
}

/// The source must have this shape, of at most `N` axes and some elements. `along` is a place in the padded shape.
fn pass<E: Node, R: Reduction<E::Item>, const N: usize>(
    source: E,
    shape: Shape,
    along: Option<usize>,
    reduction: R,
) -> Result<Reduced<E::Item, R::Output>> {
    let (mut formula, mut walks) = (source.formula(), Vec::new());
    formula.walks(&mut walks);
    let (plan, lines) = Plan::new(shape, along, R::IS_COMMUTATIVE, walks);
    let chunks = lines * plan.teams.chunks;
    let blocks = chunks.div_ceil(THREADS >> plan.teams.size);
    // SAFETY: the plan keeps to the source's shape, and each chunk's team writes its place.
    unsafe {
        let queue = |mut totals: ViewMut<'_, _>, mut results: ViewMut<'_, _>| launch!(reduce_chunks::<_, _, N>[blocks, THREADS](plan, formula, reduction, source.buffers(), &mut totals, &mut results));
        if plan.is_last {
            let mut none = DeviceBuffer::unspecified(0)?;
            let write = |results: ViewMut<'_, _>| queue(none.slice_mut(..), results);
            return Unchecked::written_over(lines, reduction.of_nothing(), write)
                .map(Reduced::Results);
        }
        let mut none = DeviceBuffer::unspecified(0)?;
        let write = |totals: ViewMut<'_, _>| queue(totals, none.slice_mut(..));
        let totals = Unchecked::written_over(chunks, reduction.sample(), write)?;
        let rows = if along.is_some() { lines } else { 1 };
        NdArray::from_buffer([rows, chunks / rows], totals).map(Reduced::Totals)
    }
}

/// It is a function of its own so that all expressions with one type of item share its kernel.
fn finish<T: Plain, R: Reduction<T>>(
    mut reduced: Reduced<T, R::Output>,
    reduction: R,
) -> Result<DeviceBuffer<R::Output>> {
    loop {
        reduced = match reduced {
            Reduced::Results(results) => return Ok(results),
            Reduced::Totals(totals) => {
                let shape = Shape::new(totals.shape());
                pass::<NdView<'_, T, 2>, R, 2>(totals.view(), shape, Some(MAX_RANK - 1), reduction)?
            }
        };
    }
}

/// The source has `N` axes. So does the result, in which those that were reduced have length 1.
pub(in crate::array) fn reduce<E: Node, R: Reduction<E::Item>, const N: usize>(
    source: E,
    over: Over,
    reduction: R,
) -> Result<NdArray<R::Output, N>> {
    let shape = source.shape()?;
    let (along, kept) = match over {
        Over::All => (None, [1; N]),
        Over::Axis(axis) => {
            let (place, mut kept) = (shape.place_of(axis)?, shape.extents());
            kept[axis] = 1;
            (Some(place), kept)
        }
    };
    let is_of_nothing = along.map_or(shape.contains(&0), |place| shape.padded[place] == 0);
    let results = on_its_device(&source, || match reduction.of_nothing() {
        Some(value) if is_of_nothing => filled(Shape::new(kept).count()?, value),
        None if is_of_nothing => {
            Err(ArrayError::Empty { operation: R::NAME, shape: shape.to_vec() }.into())
        }
        _ if shape.count()? == 0 => DeviceBuffer::from_slice(&[]),
        _ => finish(pass::<E, R, N>(source, shape, along, reduction)?, reduction),
    })?;
    NdArray::from_buffer(kept, results)
}
