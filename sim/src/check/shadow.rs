//! Finds the history of an address. Histories are made a page at a time, when one is first touched.

use super::history::History;
use crate::lock;
use std::{
    collections::HashMap,
    iter,
    sync::{Arc, Mutex},
};

pub(super) const PAGE_BYTES: usize = 1024;

/// The locks that the table is spread over, and the pages that a block remembers.
const SHARDS: usize = 16;
const RECENT: usize = 64;

pub(super) struct Page {
    /// The grid barriers that had been passed at its latest access.
    era: u32,
    /// Each history is of `1 << granule` bytes: the largest unit that no access has split.
    granule: u32,
    histories: Vec<History>,
}

impl Default for Page {
    fn default() -> Self {
        Self { era: 0, granule: PAGE_BYTES.ilog2(), histories: vec![History::default()] }
    }
}

impl Page {
    /// Those of some bytes, which are within the page that holds `address`.
    #[inline(always)]
    pub(super) fn histories(&mut self, address: usize, bytes: usize, era: u32) -> &mut [History] {
        let offset = address % PAGE_BYTES;
        let granule = (offset | bytes).trailing_zeros();
        if granule < self.granule || era != self.era {
            self.adapt(granule, era);
        }
        &mut self.histories[offset >> self.granule..(offset + bytes) >> self.granule]
    }

    #[cold]
    fn adapt(&mut self, granule: u32, era: u32) {
        if era != self.era {
            self.histories.iter_mut().for_each(History::age);
            self.era = era;
        }
        if granule < self.granule {
            let mut finer = Vec::with_capacity(PAGE_BYTES >> granule);
            for history in self.histories.drain(..) {
                finer.extend(iter::repeat_n(history, 1 << (self.granule - granule)));
            }
            (self.granule, self.histories) = (granule, finer);
        }
    }
}

/// The pages of one allocation of shared memory, which only one worker reaches.
#[derive(Default)]
pub(crate) struct LocalPages(Vec<Option<Page>>);

impl LocalPages {
    #[inline(always)]
    pub(super) fn page(&mut self, offset: usize) -> &mut Page {
        let number = offset / PAGE_BYTES;
        if number >= self.0.len() {
            self.0.resize_with(number + 1, || None);
        }
        self.0[number].get_or_insert_default()
    }
}

type SharedPage = Arc<Mutex<Page>>;

/// The pages of all other memory.
#[derive(Default)]
pub(super) struct GlobalPages([Mutex<HashMap<usize, SharedPage>>; SHARDS]);

/// Spares most accesses the table's locks.
#[derive(Default)]
pub(super) struct RecentPages(Vec<Option<(usize, SharedPage)>>);

impl RecentPages {
    #[inline(always)]
    pub(super) fn page(&mut self, all: &GlobalPages, address: usize) -> &Mutex<Page> {
        if self.0.is_empty() {
            self.0.resize(RECENT, None);
        }
        let number = address / PAGE_BYTES;
        // Buffers and their rows are often a power of two apart.
        let hash = (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(RECENT.ilog2())
            as usize;
        let slot = &mut self.0[hash % RECENT];
        slot.take_if(|(held, _)| *held != number);
        let find = || (number, Arc::clone(lock(&all.0[hash % SHARDS]).entry(number).or_default()));
        &slot.get_or_insert_with(find).1
    }
}
