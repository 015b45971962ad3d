//! How the threads of a reduction share its lines, and bring their totals together.

use super::{FULL_GPU, MAX_BATCH, Reduction, THREADS};
use crate::{
    algorithms::{LANES, Shuffled, Unchecked},
    hint,
    prelude::*,
};
use bytemuck::Zeroable;
use ironwarp_device::collective::Bits;

/// A thread of the block has panicked.
pub(super) struct Broken;

/// How the threads of a launch share the lines.
#[derive(Clone, Copy)]
pub(super) struct Teams {
    /// Its base-2 logarithm.
    pub(super) size: u32,
    /// The base-2 logarithm of the distance between teammates in their block.
    spacing: u32,
    /// The most items that a thread takes.
    pub(super) share: usize,
    /// How far along the line each thread starts after its teammate.
    pub(super) pitch: usize,
    /// The base-2 logarithm of how far each turn goes.
    pub(super) step: u32,
    /// In each line.
    pub(super) chunks: usize,
}

impl Teams {
    /// `neighbours` lines lie side by side in memory, so that a warp should read across them.
    pub(super) fn new(lines: usize, len: usize, neighbours: usize, is_commutative: bool) -> Self {
        let wanted = (lines * len / FULL_GPU).clamp(4, 512);
        let most = THREADS / neighbours.min(LANES).next_power_of_two();
        // Eight lanes fill a sector of memory, and a warp fills a line of the cache.
        let least = (len / 4).clamp(1, 8).max(len / MAX_BATCH).min(LANES);
        let least = if neighbours == 1 && is_commutative { 1 << least.ilog2() } else { 1 };
        let size = len.div_ceil(wanted).min(most).next_power_of_two().max(least);
        // A longer share is worth it if it saves a pass.
        let share =
            if len <= size * wanted.max(2 * MAX_BATCH) { len.div_ceil(size) } else { wanted };
        let (pitch, step) = if is_commutative { (1, size.ilog2()) } else { (share, 0) };
        let spacing = if neighbours == 1 { 0 } else { (THREADS / size).ilog2() };
        Self { size: size.ilog2(), spacing, share, pitch, step, chunks: len.div_ceil(size * share) }
    }

    /// This thread's team in its block, and its number in that.
    #[inline(always)]
    pub(super) fn place_of_thread(self) -> (usize, usize) {
        let me = thread::thread_idx().x;
        let team = if self.spacing == 0 { me >> self.size } else { me & ((1 << self.spacing) - 1) };
        (team as usize, (me >> self.spacing & ((1 << self.size) - 1)) as usize)
    }

    /// How many totals a member is passed, if its line has `rest` items from its first on. Those come from the teammates 1, 2,
    /// 4 and so on further, for as long as its own number is a multiple of twice that and they have items.
    #[inline(always)]
    pub(super) fn receipts(self, member: usize, rest: usize) -> u32 {
        let (pitch, beyond) =
            (self.pitch as u32, rest.saturating_sub(1).min(u32::MAX as usize) as u32);
        let doublings = pitch.leading_zeros().saturating_sub(beyond.leading_zeros());
        let with_items = doublings + u32::from(pitch.wrapping_shl(doublings) <= beyond);
        with_items.min((member as u32).trailing_zeros())
    }

    /// Gives each team's first member what all of their totals combine to. The whole block calls it.
    #[inline(always)]
    pub(super) fn gather<T: Plain>(
        self,
        mut total: Option<T>,
        member: usize,
        receipts: u32,
        reduction: &impl Reduction<T>,
    ) -> Result<Option<T>, Broken> {
        let (posted, me) = (shared!([Unchecked<T>; THREADS]), thread::thread_idx().x);
        // A thread that has panicked has posted nothing.
        let meet =
            || (thread::sync_threads_count(true) == THREADS as u32).then_some(()).ok_or(Broken);
        let to_pass = |total: Option<T>| total.map_or(Unchecked::zeroed(), Unchecked::new);
        let join = |total: Option<T>, passed: Unchecked<T>| {
            // SAFETY: it is called only with the total that a teammate with items has just passed on.
            total.map(|it| reduction.combine(it, unsafe { passed.assume_valid() }))
        };
        let in_warp = LANES.ilog2().saturating_sub(self.spacing).min(self.size);
        let mut apart = 1 << self.spacing;
        for level in 0..in_warp {
            hint::unroll::<1>();
            let passed = warp::shuffle_down(Bits::new(to_pass(total)), apart % warp::SIZE).get();
            Unchecked::<T>::after_shuffle();
            if level < receipts {
                total = join(total, passed);
            }
            apart <<= 1;
        }
        for level in in_warp..self.size {
            hint::unroll::<1>();
            if level == (member as u32).trailing_zeros() {
                posted[me as usize % THREADS].set(to_pass(total));
            }
            meet()?;
            if level < receipts {
                total = join(total, posted[me.wrapping_add(apart) as usize % THREADS].get());
            }
            apart <<= 1;
        }
        // With more levels, another barrier comes before the next round's post to the same place.
        if self.size == in_warp + 1 {
            meet()?;
        }
        Ok(total.filter(|_| member == 0))
    }
}
