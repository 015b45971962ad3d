//! Blocks of whole pages. They are taken from the end of the arena, away from the small ones.

use super::{Heap, LARGE};
use ironwarp_abi::Page;
use std::sync::atomic::Ordering::{Relaxed, Release};

/// It counts as one reservation, so that a passing one for a small block cannot free the page.
const IN_A_RUN: u32 = LARGE | 1;

impl Heap<'_> {
    /// The block's offset in the arena.
    #[inline]
    pub(super) fn allocate_large(&self, pages: usize, align: usize) -> Option<usize> {
        let last = self.arena.len.checked_sub(pages)?;
        let in_use = &self.state.pages_in_use[1];
        // Past what is in use, so that threads which arrive together start at different places.
        let mut first = last.saturating_sub(in_use.fetch_add(pages as u64, Relaxed) as usize);
        // Twice round, as another thread's doomed claim may have been in the way.
        let mut tried = 0;
        while tried / 2 <= last {
            let address = self.arena.start.addr().wrapping_add(first.wrapping_mul(Page::BYTES));
            let is_aligned = address & align.wrapping_sub(1) == 0;
            let Err(skip) = (if is_aligned { self.claim_run(first, pages) } else { Err(1) }) else {
                self.page(first).run.store(pages as u32, Relaxed);
                self.owner_of(first, 0).store(self.owner, Relaxed);
                return Some(first.wrapping_mul(Page::BYTES));
            };
            tried = tried.wrapping_add(skip.min(first.wrapping_add(1)));
            first = first.checked_sub(skip).unwrap_or(last);
        }
        in_use.fetch_sub(pages as u64, Relaxed);
        None
    }

    /// Claims all of the pages or none. Failing, it says how far below `first` a run could start.
    #[inline(always)]
    fn claim_run(&self, first: usize, pages: usize) -> Result<(), usize> {
        let end = first.wrapping_add(pages);
        // Looking first keeps a doomed attempt out of other threads' way.
        let mut page = first;
        while page < end && self.is_free(page) {
            page = page.wrapping_add(1);
        }
        if page == end {
            page = first;
            while page < end && self.claim(page, IN_A_RUN) {
                page = page.wrapping_add(1);
            }
            if page == end {
                return Ok(());
            }
            self.vacate_run(first, page);
        }
        Err(end.wrapping_sub(page))
    }

    #[inline(always)]
    pub(super) fn free_large(&self, first: usize) {
        let pages = self.page(first).run.load(Relaxed);
        self.vacate_run(first, first.wrapping_add(pages as usize));
        self.state.pages_in_use[1].fetch_sub(pages.into(), Release);
    }

    #[inline(always)]
    fn vacate_run(&self, mut page: usize, end: usize) {
        while page < end {
            self.page(page).state.fetch_sub(IN_A_RUN, Relaxed);
            page = page.wrapping_add(1);
        }
        self.note_vacancy();
    }
}
