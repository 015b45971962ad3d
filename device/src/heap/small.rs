//! Blocks of up to half a page.
//!
//! A warp first reserves blocks in a page, with one addition, and each lane then takes one's bit.
//! An addition that overshoots, or meets a page of another use, is taken back. A class gets a new
//! page only while its demand exceeds its capacity, so warps that arrive together do not each get one.

use super::{Heap, LARGE, RESERVED_MASK, USE_SHIFT};
use crate::{
    gpu::{self, on_gpu},
    peers::{Peers, without_lowest},
};
use ironwarp_abi::{Page, SizeClass};
use std::{
    hint,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

/// A size of block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class(u32);

impl Class {
    const MIN_SHIFT: u32 = Page::MIN_BLOCK_BYTES.ilog2();

    #[inline(always)]
    pub(super) fn holding(bytes: usize) -> Option<Self> {
        let excess = bytes.saturating_sub(1) >> Self::MIN_SHIFT;
        (bytes <= Page::BYTES / 2).then_some(Self(usize::BITS.wrapping_sub(excess.leading_zeros())))
    }

    /// That of a page in this state.
    #[inline(always)]
    pub(super) fn of(state: u32) -> Option<Self> {
        (state > RESERVED_MASK && state < LARGE)
            .then_some(Self((state >> USE_SHIFT).wrapping_sub(1)))
    }

    /// The state of one of its pages with nothing reserved.
    #[inline(always)]
    fn empty_page(self) -> u32 {
        self.0.wrapping_add(1) << USE_SHIFT
    }

    #[inline(always)]
    fn blocks_per_page(self) -> u32 {
        (Page::MAX_BLOCKS as u32).wrapping_shr(self.0)
    }

    /// Whether a page in this state has one of its blocks to spare.
    #[inline(always)]
    fn has_room(self, state: u32) -> bool {
        state.wrapping_sub(self.empty_page()) < self.blocks_per_page()
    }

    #[inline(always)]
    pub(super) fn block_at(self, offset: usize) -> usize {
        ((offset % Page::BYTES) >> Self::MIN_SHIFT).wrapping_shr(self.0)
    }

    #[inline(always)]
    fn offset_of(self, page: usize, block: usize) -> usize {
        page.wrapping_mul(Page::BYTES) | (block << Self::MIN_SHIFT).wrapping_shl(self.0)
    }
}

/// A page, the blocks that were reserved in it before, and those that are now the caller's.
type Reservation = [u32; 3];

impl Heap<'_> {
    /// The block's offset in the arena.
    #[inline(always)]
    pub(super) fn allocate_small(&self, class: Class) -> Option<usize> {
        let (mut peers, demand) = (Peers::with_same(class.0), &self.counts(class).demand);
        if peers.rank() == 0 {
            demand.fetch_add(peers.count().into(), Relaxed);
        }
        loop {
            let [page, before, granted] = peers.once(|| {
                self.reserve(class, peers.count()).unwrap_or_else(|| {
                    demand.fetch_sub(peers.count().into(), Relaxed);
                    [0; 3]
                })
            });
            if granted == 0 {
                return None;
            }
            if peers.rank() < granted {
                let block = self.take(class, page as usize, before.wrapping_add(peers.rank()));
                self.owner_of(page as usize, block).store(self.owner, Relaxed);
                return Some(class.offset_of(page as usize, block));
            }
            peers = peers.skip(granted);
        }
    }

    #[inline(always)]
    pub(super) fn free_small(&self, class: Class, page: usize, block: usize) {
        self.taken(page, block).fetch_and(!bit(block), Relaxed);
        let peers = Peers::with_same(page as u32);
        peers.once(|| {
            self.counts(class).demand.fetch_sub(peers.count().into(), Relaxed);
            self.unreserve(page, peers.count());
            []
        });
    }

    /// From one to `wanted` blocks, which are already part of the demand.
    #[inline(always)]
    fn reserve(&self, class: Class, wanted: u32) -> Option<Reservation> {
        let (SizeClass { demand, capacity }, mut seed) = (self.counts(class), first_seed());
        let blocks = class.blocks_per_page();
        loop {
            let mut is_full = false;
            if capacity.load(Relaxed) < demand.load(Relaxed) {
                if capacity.fetch_add(blocks.into(), Relaxed) < demand.load(Relaxed) {
                    let granted = wanted.min(blocks);
                    if let Some(page) = self.add_page(class, granted) {
                        return Some([page as u32, 0, granted]);
                    }
                    is_full = true;
                }
                capacity.fetch_sub(blocks.into(), Relaxed);
            }
            let found = self.reserve_in_any(class, wanted, &mut seed);
            if found.is_some() || is_full {
                return found;
            }
            // There is enough, in a page that another thread is about to add or to mark.
            if on_gpu() { gpu::nanosleep(200) } else { hint::spin_loop() }
        }
    }

    #[inline(always)]
    fn add_page(&self, class: Class, reserved: u32) -> Option<usize> {
        let (state, len) = (self.state, self.arena.len);
        let epoch = state.vacancies.load(Acquire).wrapping_add(1);
        if state.searched.load(Relaxed) == epoch {
            return None;
        }
        // Past what is in use, so that threads which arrive together start at different places.
        let mut page = state.pages_in_use[0].fetch_add(1, Relaxed) as usize;
        let mut left = len;
        while left != 0 {
            page = if page < len { page } else { 0 };
            if self.claim(page, class.empty_page() | reserved) {
                if reserved < class.blocks_per_page() {
                    self.room(class, page).fetch_or(bit(page), Release);
                }
                return Some(page);
            }
            (page, left) = (page.wrapping_add(1), left.wrapping_sub(1));
        }
        state.pages_in_use[0].fetch_sub(1, Relaxed);
        state.searched.store(epoch, Relaxed);
        None
    }

    /// Tries the pages that are marked as having room, each warp in its own order.
    #[inline(always)]
    fn reserve_in_any(&self, class: Class, wanted: u32, seed: &mut u32) -> Option<Reservation> {
        let len = self.arena.len;
        let in_use = (self.state.pages_in_use[0].load(Relaxed) as usize).min(len);
        let mut group = draw(seed, in_use as u32) as usize & !63;
        let mut left = len.div_ceil(64);
        while left != 0 {
            let marked = self.room(class, group).load(Relaxed);
            if marked == 0 {
                let next = group.wrapping_add(64);
                (group, left) = (if next < len { next } else { 0 }, left.wrapping_sub(1));
                continue;
            }
            let chosen = without_lowest(marked, draw(seed, marked.count_ones())).trailing_zeros();
            if let Some(reservation) = self.reserve_in(class, group | chosen as usize, wanted) {
                return Some(reservation);
            }
        }
        None
    }

    #[inline(always)]
    fn reserve_in(&self, class: Class, page: usize, wanted: u32) -> Option<Reservation> {
        let state = &self.page(page).state;
        // Marks outlast their pages' use, and a mistaken reservation holds other threads up.
        let wanted = if class.has_room(state.load(Relaxed)) { wanted } else { 0 };
        let old = state.fetch_add(wanted, Relaxed);
        let before = old & RESERVED_MASK;
        let spare =
            if class.has_room(old) { class.blocks_per_page().wrapping_sub(before) } else { 0 };
        let granted = spare.min(wanted);
        if granted < wanted {
            self.unreserve(page, wanted.wrapping_sub(granted));
        }
        if spare <= wanted {
            // A block may have been freed, and the mark set, just before this clears it.
            self.room(class, page).fetch_and(!bit(page), Acquire);
            if class.has_room(state.load(Relaxed)) {
                self.room(class, page).fetch_or(bit(page), Release);
            }
        }
        (granted != 0).then_some([page as u32, before, granted])
    }

    #[inline]
    fn unreserve(&self, page: usize, blocks: u32) {
        let state = &self.page(page).state;
        let old = state.fetch_sub(blocks, Relaxed);
        let new = old.wrapping_sub(blocks);
        match Class::of(new) {
            Some(class) if new == class.empty_page() => {
                // It fails if another warp has just made a reservation, which then keeps the page.
                if state.compare_exchange(new, 0, Relaxed, Relaxed).is_ok() {
                    self.counts(class).capacity.fetch_sub(class.blocks_per_page().into(), Relaxed);
                    self.state.pages_in_use[0].fetch_sub(1, Relaxed);
                    self.note_vacancy();
                } else {
                    self.room(class, page).fetch_or(bit(page), Release);
                }
            }
            Some(class) if class.has_room(new) && !class.has_room(old) => {
                self.room(class, page).fetch_or(bit(page), Release);
            }
            None if new == 0 => self.note_vacancy(),
            _ => {}
        }
    }

    /// One of the page's free blocks, which a reservation guarantees: `guess`, if it can.
    #[inline(always)]
    fn take(&self, class: Class, page: usize, guess: u32) -> usize {
        let (blocks, mut seed) = (class.blocks_per_page(), guess);
        let existing = u64::MAX.wrapping_shr(64_u32.saturating_sub(blocks));
        let mut block = guess as usize;
        loop {
            let free = !self.taken(page, block).fetch_or(bit(block), Relaxed) & existing;
            if free & bit(block) != 0 {
                return block;
            }
            block = match free {
                0 => block.wrapping_add(64) & (blocks as usize).wrapping_sub(1),
                _ => {
                    let chosen = without_lowest(free, draw(&mut seed, free.count_ones()));
                    block & !63 | chosen.trailing_zeros() as usize
                }
            };
        }
    }

    #[inline(always)]
    fn counts(&self, class: Class) -> &SizeClass {
        // SAFETY: a class is made only of a size or a state that has one.
        unsafe { &*self.state.classes.as_ptr().wrapping_add(class.0 as usize) }
    }

    /// The word with this page's mark.
    #[inline(always)]
    fn room(&self, class: Class, page: usize) -> &AtomicU64 {
        let words = self.arena.room.wrapping_add(page / 64).cast::<AtomicU64>();
        // SAFETY: the page is in the arena, and there is a word for each class.
        unsafe { &*words.wrapping_add(class.0 as usize) }
    }

    /// The word with this block's bit.
    #[inline(always)]
    fn taken(&self, page: usize, block: usize) -> &AtomicU64 {
        &self.page(page).taken[block % Page::MAX_BLOCKS / 64]
    }
}

#[inline(always)]
fn bit(index: usize) -> u64 {
    1_u64.wrapping_shl(index as u32)
}

#[inline(always)]
fn first_seed() -> u32 {
    if on_gpu() { gpu::block_x().wrapping_mul(1031).wrapping_add(gpu::thread_x()) } else { 0 }
}

/// A number below `bound`, or 0, that differs between seeds and between calls.
#[inline(always)]
fn draw(seed: &mut u32, bound: u32) -> u32 {
    *seed = (*seed ^ *seed >> 15).wrapping_add(1).wrapping_mul(0x9e37_79b9);
    (u64::from(*seed).wrapping_mul(bound.into()) >> 32) as u32
}
