//! A left factor in a warp's registers.

use super::{
    Factor, Tile,
    factor::{step_of, steps_in},
    fragments::{Order, load_parts, require_whole_warp},
    unrolled,
};
use crate::ptx::Operand;
use bytemuck::Zeroable;
use std::marker::PhantomData;

/// 16 rows of `K` elements that a warp holds, as the left factor of its products.
///
/// It comes from a [`Tile`], or from [the sums of another product](super::Strip::to_left).
#[derive(Clone, Copy)]
#[repr(transparent)]
// Only the first are used, as a type cannot say how many.
pub struct Left<T, const K: usize>([u32; K], PhantomData<T>);

impl<T: Factor, const K: usize> Operand for Left<T, K> {
    type Each = u32;
    const VECTOR: Option<usize> = Some(4 * steps_in::<T, K>());
}

impl<T: Factor, const K: usize> Left<T, K> {
    /// From the registers for each instruction.
    #[inline(always)]
    pub(super) fn from_steps(mut step: impl FnMut(usize) -> [u32; 4]) -> Self {
        let mut words: [u32; K] = Zeroable::zeroed();
        unrolled(
            const { steps_in::<T, K>() },
            #[inline(always)]
            |number| words.as_chunks_mut().0[number] = step(number),
        );
        Self(words, PhantomData)
    }

    #[inline(always)]
    pub(super) fn step(&self, number: usize) -> [u32; 4] {
        self.0.as_chunks().0[number]
    }

    /// Loads the 16 rows of `tile` from `first_row`. Panics unless it has them, and the whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub fn load<const ROWS: usize>(tile: &Tile<T, ROWS, K>, first_row: usize) -> Self {
        Tile::<T, ROWS, K>::check_part([first_row, 0], [16, K], 1);
        require_whole_warp();
        let mut words: [u32; K] = Zeroable::zeroed();
        for (step, words) in
            words.as_chunks_mut().0[..const { steps_in::<T, K>() }].iter_mut().enumerate()
        {
            crate::hint::unroll_fully();
            let at = [first_row, step.wrapping_mul(const { step_of::<T>() })];
            // SAFETY: the rows have been checked.
            *words = unsafe { load_parts::<4, false, _, _, _>(tile, at, Order::DownFirst) };
        }
        Self(words, PhantomData)
    }
}
