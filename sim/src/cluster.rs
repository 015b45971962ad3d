//! What the blocks of a cluster share. They all run on one worker.

use crate::{
    check::Arrivals,
    shared::{Region, SharedMemory},
};
use std::{
    cell::{Cell, RefCell, RefMut},
    collections::BTreeMap,
};

pub(crate) struct Cluster {
    /// Each block's, which lasts until all have ended.
    pub(crate) memories: Vec<RefCell<SharedMemory>>,
    /// The blocks that wait at the barrier, and those that have ended.
    waiting: Cell<usize>,
    ended: Cell<usize>,
    /// One of those, if no failure ended it.
    pub(crate) absent: Cell<Option<u64>>,
    /// How often the barrier has opened.
    generation: Cell<u64>,
    pub(crate) arrivals: RefCell<Arrivals>,
    /// The arrivals and the absent block when it last opened.
    pub(crate) opening: RefCell<(Arrivals, Option<u64>)>,
    /// For each place in shared memory, the requests that each block has made there.
    pub(crate) requests: RefCell<BTreeMap<u64, Vec<Vec<u64>>>>,
}

impl Cluster {
    pub(crate) fn new(blocks: u32, dynamic_bytes: usize) -> Self {
        Self {
            memories: (0..blocks).map(|_| RefCell::new(SharedMemory::new(dynamic_bytes))).collect(),
            waiting: Cell::new(0),
            ended: Cell::new(0),
            absent: Cell::new(None),
            generation: Cell::new(0),
            arrivals: RefCell::default(),
            opening: RefCell::default(),
            requests: RefCell::default(),
        }
    }

    /// The shared memory, of any of its blocks, that holds an address.
    #[inline(always)]
    pub(crate) fn region_at(&self, address: usize) -> Option<RefMut<'_, Region>> {
        for memory in &self.memories {
            if let Ok(region) = RefMut::filter_map(memory.borrow_mut(), |it| it.region_at(address))
            {
                return Some(region);
            }
        }
        None
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.get()
    }

    /// Returns the generation that the block waits to pass.
    pub(crate) fn arrive(&self) -> u64 {
        let generation = self.generation();
        self.count(&self.waiting);
        generation
    }

    pub(crate) fn leave(&self) {
        self.count(&self.ended);
    }

    fn count(&self, blocks: &Cell<usize>) {
        blocks.update(|count| count + 1);
        if self.waiting.get() != 0 && self.waiting.get() + self.ended.get() == self.memories.len() {
            self.waiting.set(0);
            self.generation.update(|generation| generation + 1);
            self.opening.replace((self.arrivals.borrow().clone(), self.absent.get()));
        }
    }
}
