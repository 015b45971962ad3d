//! Reduces along one axis. A *line* is the items along it that one result comes from.
//!
//! A long line is cut into *chunks*, whose results a later pass reduces. A *team* of a block's threads takes each chunk.
//! If the lines are many and short, a team takes several, one in each *round*.

use super::{
    FULL_GPU, MAX_BATCH, Reduction, THREADS, batch, batch_for, reduction::OfTotals, teams::Teams,
    turns_before,
};
use crate::{
    ArrayError, Result, ViewMut,
    algorithms::{LANES, Unchecked},
    array::{
        NdArray, NdView,
        formula::{Buffers, Formula, Position, Walk},
        node::{Node, on_its_device},
        shape::{MAX_RANK, Shape},
        space::{Axis, Space, Walks},
    },
    hint,
    prelude::*,
};
use ironwarp_host::expansion::{Generic, Layout, Name, filled};
use std::cmp::Reverse;

/// What is reduced.
#[derive(Clone, Copy)]
pub(in crate::array) enum Over {
    All,
    Axis(usize),
}

#[derive(Clone, Copy)]
struct Plan {
    space: Space,
    /// Gives each line's number.
    line: Walk,
    teams: Teams,
    lines: usize,
    rounds: usize,
    /// The lines that each has.
    per_round: usize,
    /// Whether its results are final.
    is_last: bool,
}

impl Plan {
    /// The shape must not be empty.
    fn new(
        shape: Shape,
        along: Option<usize>,
        is_commutative: bool,
        walks: Vec<&mut Walk>,
    ) -> Self {
        let mut kept = shape.padded;
        along.inspect(|&place| kept[place] = 1);
        let mut line = Walk::through(&Layout::row_major(kept));
        let mut walks = Walks(walks);
        let (mut rest, spacing) = (Axis::all(shape, along), walks.spacing(shape));
        if along.is_some() {
            walks.0.push(&mut line);
        }
        if is_commutative || along.is_some() {
            // If the arrays are broadcast, the result may be the largest.
            let spacing = walks.spacing(shape);
            rest.sort_by_key(|axis| Reverse(spacing(axis)));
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
        let rounds = match rest.first() {
            Some(slowest) if teams.chunks == 1 => {
                ((lines << teams.size) / (2 * FULL_GPU)).clamp(1, slowest.extent.min(16))
            }
            _ => 1,
        };
        let space = walks.arrange(reduced, 1 << teams.step, &rest, rounds);
        let (numbering, is_last) =
            (space.numbering(), teams.chunks == 1 && (along.is_some() || lines == 1));
        let line = if along.is_some() { line } else { numbering };
        Self {
            space,
            line,
            teams,
            lines,
            rounds,
            per_round: numbering.leap.cast_unsigned(),
            is_last,
        }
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

/// Without `min_blocks`, the assembler may save registers by having one load in flight at a time.
///
/// # Safety
///
/// The formula's walks must keep within their buffers throughout the plan's space, which has at most `N` axes.
#[kernel(fma = false, max_threads = THREADS, min_blocks = 4, warnings = false)]
unsafe fn reduce_chunks<F: Formula, R: Reduction<F::Item>, const N: usize>(
    plan: Plan,
    formula: F,
    reduction: R,
    buffers: Generic<'_, Name<F::Buffers>>,
    totals: &[Slot<Unchecked<F::Item>>],
    results: &[Slot<Unchecked<R::Output>>],
) {
    let Plan { space, teams, .. } = plan;
    let (team, member) = teams.place_of_thread();
    let number = thread::block_idx().x as usize * (THREADS >> teams.size) + team;
    let mut at = space.locate::<N>(number);
    let chunk = at.indices[0];
    at.indices[0] = ((chunk * teams.share) << teams.size) + member * teams.pitch;
    let turns = turns_before(space.length(), at.indices[0], teams.step).min(teams.share) as u32;
    let receipts = teams.receipts(member, space.length().saturating_sub(at.indices[0]));
    for round in 0..plan.rounds {
        hint::unroll::<1>();
        at.round = round;
        let turns =
            if round == 0 || number + round * plan.per_round < plan.lines { turns } else { 0 };
        // SAFETY: the caller's promise, and those turns are within the space.
        let own = unsafe { reduce_turns(&formula, &buffers.0, at, turns, &reduction) };
        let Ok(total) = teams.gather(own, member, receipts, &reduction) else { return };
        match total {
            Some(total) if plan.is_last => {
                results[plan.line.at(at)].set(Unchecked::new(reduction.finish(total)))
            }
            Some(total) => {
                totals[plan.line.at(at) * teams.chunks + chunk].set(Unchecked::new(total))
            }
            None => {}
        }
    }
}

/// What the items of a thread's first `turns` combine to, if it has any.
///
/// # Safety
///
/// The formula's walks must be within their buffers in each.
#[inline(always)]
unsafe fn reduce_turns<F: Formula>(
    formula: &F,
    buffers: &Buffers<'_, F>,
    mut at: Position,
    turns: u32,
    reduction: &impl Reduction<F::Item>,
) -> Option<F::Item> {
    let (long, short) = const { (batch_for(F::BYTES, MAX_BATCH), batch_for(F::BYTES, 4)) };
    let mut total = None;
    // Whole batches need no tests. The rest go in shorter ones, as they are all that a short line has.
    while long != short && turns - at.turn as u32 >= long as u32 {
        hint::unroll::<1>();
        // SAFETY: the caller's promise.
        total = unsafe { append_batch(total, formula, buffers, at, [long, long], reduction) };
        at.turn += long;
    }
    while (at.turn as u32) < turns {
        hint::unroll::<1>();
        // SAFETY: the caller's promise.
        total = unsafe {
            append_batch(
                total,
                formula,
                buffers,
                at,
                [short, (turns - at.turn as u32) as usize],
                reduction,
            )
        };
        at.turn += short;
    }
    total
}

/// Appends the next `turns` of a batch of `len`. They are combined by themselves first, so that a sum of floats stays accurate.
///
/// # Safety
///
/// As for [`reduce_turns`].
#[inline(always)]
unsafe fn append_batch<F: Formula>(
    total: Option<F::Item>,
    formula: &F,
    buffers: &Buffers<'_, F>,
    at: Position,
    [len, turns]: [usize; 2],
    reduction: &impl Reduction<F::Item>,
) -> Option<F::Item> {
    let mut in_batch = None;
    // SAFETY: the caller's promise.
    let load = |turn| unsafe { formula.load(buffers, at.in_turn(at.turn + turn)) };
    batch(len, turns, load, |_, loaded| {
        in_batch = append(reduction, in_batch, formula.compute(loaded))
    });
    in_batch.map_or(total, |next| append(reduction, total, next))
}

#[inline(always)]
fn append<T: Copy>(reduction: &impl Reduction<T>, total: Option<T>, next: T) -> Option<T> {
    Some(total.map_or(next, |total| reduction.append(total, next)))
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
    let plan @ Plan { lines, .. } = Plan::new(shape, along, R::IS_COMMUTATIVE, walks);
    let chunks = lines * plan.teams.chunks;
    let blocks = (plan.per_round * plan.teams.chunks).div_ceil(THREADS >> plan.teams.size);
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
                pass::<NdView<'_, T, 2>, _, 2>(
                    totals.view(),
                    shape,
                    Some(MAX_RANK - 1),
                    OfTotals(reduction),
                )?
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
