//! What the blocks of a cluster share. They all run on one worker.

use crate::shared::SharedMemory;
use std::cell::{Cell, RefCell};

pub(crate) struct Cluster {
    /// Each block's, which lasts until all have ended.
    pub(crate) memories: Vec<RefCell<SharedMemory>>,
    /// The blocks that wait at the barrier, and those that have ended.
    waiting: Cell<usize>,
    ended: Cell<usize>,
    /// How often the barrier has opened.
    generation: Cell<u64>,
}

impl Cluster {
    pub(crate) fn new(blocks: u32, dynamic_bytes: usize) -> Self {
        let memories =
            (0..blocks).map(|_| RefCell::new(SharedMemory::new(dynamic_bytes))).collect();
        Self { memories, waiting: Cell::new(0), ended: Cell::new(0), generation: Cell::new(0) }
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
        if self.waiting.get() + self.ended.get() == self.memories.len() {
            self.waiting.set(0);
            self.generation.update(|generation| generation + 1);
        }
    }
}
