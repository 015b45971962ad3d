//! Gives each element of a destination the item at its position.

use super::{FULL_GPU, THREADS, batch, batch_for, thread_number, turns_before};
use crate::{
    ArrayError, Error, Result, ViewMut,
    algorithms::{LANES, Unchecked},
    array::{
        NdArray, NdViewMut,
        formula::{Formula, Walk},
        node::{Node, on_its_device},
        shape::Shape,
        space::{Axis, Space, Walks},
    },
    hint,
    prelude::*,
};
use ironwarp_host::expansion::{Generic, Layout, Name};
use std::cmp::Reverse;

/// The most turns that a thread takes.
const fn most_turns<T, F: Formula, S: Store<T, F::Item>>() -> usize {
    batch_for(size_of::<S::Old>() + F::BYTES, 8)
}

/// What becomes of an element `T`, given its item `U`.
pub(in crate::array) trait Store<T, U>: Plain {
    /// What it needs of the old element.
    type Old: Copy;

    fn load(read: impl FnOnce() -> T) -> Self::Old;

    fn new_element(&self, old: Self::Old, item: U) -> T;
}

#[derive(Clone, Copy)]
pub(in crate::array) struct Overwrite;

impl<T> Store<T, T> for Overwrite {
    type Old = ();

    #[inline(always)]
    fn load(_: impl FnOnce() -> T) {}

    #[inline(always)]
    fn new_element(&self, (): (), item: T) -> T {
        item
    }
}

#[derive(Clone, Copy)]
pub(in crate::array) struct Update<F>(pub(in crate::array) F);

impl<T: Copy, U, F: Fn(&mut T, U) + Plain> Store<T, U> for Update<F> {
    type Old = T;

    #[inline(always)]
    fn load(read: impl FnOnce() -> T) -> T {
        read()
    }

    #[inline(always)]
    fn new_element(&self, mut element: T, item: U) -> T {
        self.0(&mut element, item);
        element
    }
}

/// Each run of `2^step` threads takes `turns` such runs of the first axis.
#[derive(Clone, Copy)]
struct Plan {
    space: Space,
    to: Walk,
    step: u32,
    turns: usize,
    /// A thread that starts before this index has the most turns that any may.
    whole_before: usize,
}

impl Plan {
    /// It also gives the number of threads.
    fn new(
        shape: Shape,
        most_turns: usize,
        mut to: Walk,
        sources: Vec<&mut Walk>,
    ) -> (Self, usize) {
        let mut walks = Walks(vec![&mut to]);
        walks.0.extend(sources);
        let (mut axes, spacing) = (Axis::all(shape, None), walks.spacing(shape));
        axes.sort_by_key(|axis| Reverse(spacing(axis)));
        walks.merge(&mut axes);
        let (&along, rest) = axes.split_first().unwrap_or((&Axis::POINT, &[]));
        let across: usize = rest.iter().map(|axis| axis.extent).product();
        // In each turn, a warp's elements are neighbours.
        let step = if across < LANES { LANES } else { 1 };
        let turns = if along.extent * across < most_turns * FULL_GPU { 1 } else { most_turns };
        let whole_before =
            if turns == most_turns { along.extent.saturating_sub((turns - 1) * step) } else { 0 };
        let space = walks.arrange(along, step, rest, 1);
        (
            Self { space, to, step: step.ilog2(), turns, whole_before },
            along.extent.div_ceil(step * turns) * step * across,
        )
    }
}

/// # Safety
///
/// The walks must keep within their buffers throughout the plan's space, which has at most `N` axes. No two positions may
/// share an element of `out`, whose elements must be valid if `store` reads them.
#[kernel(fma = false, max_threads = THREADS, warnings = false)]
unsafe fn assign_items<T: Plain, F: Formula, S: Store<T, F::Item>, const N: usize>(
    plan: Plan,
    formula: F,
    store: S,
    buffers: Generic<'_, Name<F::Buffers>>,
    out: &[Slot<Unchecked<T>>],
) {
    let mut at = plan.space.locate::<N>(thread_number());
    let in_run = at.indices[0] & ((1_u32 << plan.step) - 1) as usize;
    let start = (at.indices[0] - in_run) * plan.turns + in_run;
    at.indices[0] = start;
    // SAFETY: the caller's promise, and only turns within the space are taken.
    let slot = |turn| unsafe { &*out.as_ptr().add(plan.to.at(at.in_turn(turn))) };
    // SAFETY: as above.
    let load = |turn| unsafe {
        (S::load(|| slot(turn).get().assume_valid()), formula.load(&buffers.0, at.in_turn(turn)))
    };
    let finish = |turn, (old, loaded)| {
        slot(turn).set(Unchecked::new(store.new_element(old, formula.compute(loaded))))
    };
    let most = const { most_turns::<T, F, S>() };
    if start < plan.whole_before {
        return batch(most, most, load, finish);
    }
    for turn in 0..turns_before(plan.space.length(), start, plan.step).min(plan.turns) {
        hint::unroll::<1>();
        finish(turn, load(turn));
    }
}

/// # Safety
///
/// The layout must give each position an element of its own in `out`, and the source must broadcast to it. The
/// elements must be valid if `store` reads them.
unsafe fn queue<T: Plain, E: Node, S: Store<T, E::Item>, const N: usize>(
    mut out: ViewMut<'_, Unchecked<T>>,
    layout: Layout<N>,
    source: E,
    store: S,
) -> Result<()> {
    if layout.is_empty() {
        return Ok(());
    }
    let (mut formula, mut walks) = (source.formula(), Vec::new());
    formula.walks(&mut walks);
    let (plan, threads) = Plan::new(
        Shape::new(layout.shape),
        most_turns::<T, E::Formula, S>(),
        Walk::through(&layout),
        walks,
    );
    let blocks = threads.div_ceil(THREADS);
    // SAFETY: the caller's promise, and the plan goes through each position once.
    unsafe {
        launch!(assign_items::<_, _, _, N>[blocks, THREADS](plan, formula, store, source.buffers(), &mut out))
    }
}

pub(in crate::array) fn assign<T: Plain, E: Node, const N: usize>(
    destination: NdViewMut<'_, T, N>,
    source: E,
    store: impl Store<T, E::Item>,
) -> Result<()> {
    let ((out, layout), from) = (destination.0.into_parts(), source.shape()?);
    from.check_broadcasts_to(Shape::new(layout.shape))?;
    // SAFETY: a mutable view's positions have valid elements of their own, and a thread stores each whole.
    let queued =
        out.gpu().scope(|| unsafe { queue(Unchecked::view_mut(out), layout, source, store) });
    queued.map_err(|error| match error {
        Error::Overlap { .. } => {
            ArrayError::Overlap { destination: layout.shape.into(), origin: from.to_vec() }.into()
        }
        other => other,
    })
}

/// A new array of the source's items, broadcast to a shape.
pub(in crate::array) fn evaluate<E: Node, const N: usize>(
    source: E,
    shape: [usize; N],
) -> Result<NdArray<E::Item, N>> {
    source.shape()?.check_broadcasts_to(Shape::new(shape))?;
    let (len, layout) = (Shape::new(shape).count()?, Layout::row_major(shape));
    // SAFETY: the layout covers the buffer, and nothing of that is read.
    let buffer = on_its_device(&source, || unsafe {
        Unchecked::written_over(len, None, |out| queue(out, layout, source, Overwrite))
    })?;
    Ok(NdArray { buffer, layout })
}
