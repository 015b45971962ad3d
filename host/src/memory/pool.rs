//! Keeps a device's freed allocations for reuse.
//!
//! It keeps them whole and never splits one, so a buffer can always be exported. A block keeps its
//! record of uses, so dropping a buffer need not wait: the next owner's work is ordered after them.

use super::ordering::Uses;
use crate::{Result, backend::Memory, lock};
use std::{collections::BTreeMap, mem, sync::Mutex};

/// The driver's own granularity, for small allocations and for large.
const MIN_STEP: usize = 512;
const MAX_STEP: usize = 2 << 20;

/// How many of a size's latest blocks to search for one that needs no wait.
const SEARCHED: usize = 8;

pub(super) struct Block {
    /// Before the memory, so that dropping it waits for them first.
    pub(super) uses: Uses,
    pub(super) memory: Box<dyn Memory>,
    /// Nothing has used it.
    pub(super) is_fresh: bool,
}

impl Block {
    pub(super) fn new(memory: Box<dyn Memory>) -> Self {
        Self { uses: Uses::with_room(), memory, is_fresh: true }
    }
}

pub(crate) struct Pool {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    in_use: usize,
    cached: usize,
    /// By capacity, latest last.
    blocks: BTreeMap<usize, Vec<Block>>,
}

/// Rounds up by at most an eighth, so that nearby sizes share blocks.
fn capacity(bytes: usize) -> usize {
    bytes.next_multiple_of((1 << bytes.ilog2() >> 3).clamp(MIN_STEP, MAX_STEP))
}

impl State {
    fn take(&mut self, capacity: usize) -> Option<Block> {
        let fitting = self.blocks.range_mut(capacity..=capacity.saturating_add(capacity / 4));
        let blocks = fitting.map(|(_, blocks)| blocks).find(|blocks| !blocks.is_empty())?;
        // One that another thread's work still uses would make this thread's wait for it.
        let mut latest = (0..blocks.len()).rev().take(SEARCHED);
        let chosen = latest.find(|&i| blocks[i].uses.are_only_mine());
        let block = blocks.swap_remove(chosen.unwrap_or(0));
        self.cached -= block.memory.bytes();
        Some(block)
    }

    /// Drop the result after the lock, as that waits for the device.
    fn empty(&mut self) -> impl Sized + use<> {
        self.cached = 0;
        mem::take(&mut self.blocks)
    }
}

impl Pool {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default() }
    }

    /// A block of at least `bytes`, which is not 0. Failing that, `allocate` is given a capacity.
    pub(super) fn take(
        &self,
        bytes: usize,
        allocate: impl FnOnce(usize) -> Result<Block>,
    ) -> Result<Block> {
        let mut state = lock(&self.state);
        let block = match state.take(capacity(bytes)) {
            Some(block) => block,
            None => {
                drop(state);
                let block = allocate(capacity(bytes))?;
                state = lock(&self.state);
                block
            }
        };
        state.in_use += bytes;
        Ok(block)
    }

    /// Takes back the block that was given out for `bytes`.
    pub(super) fn give_back(&self, bytes: usize, mut block: Block, is_reusable: bool) {
        block.uses.forget_contents();
        let capacity = block.memory.bytes();
        let _evicted;
        let mut state = lock(&self.state);
        state.in_use -= bytes;
        if !is_reusable || capacity > self.limit {
            return drop((state, block));
        }
        if state.cached + capacity > self.limit {
            // All of it, or blocks of a size that is no longer wanted would stay for ever.
            _evicted = state.empty();
        }
        state.cached += capacity;
        state.blocks.entry(capacity).or_default().push(block);
    }

    pub(crate) fn release(&self) {
        let _evicted = lock(&self.state).empty();
    }

    /// The bytes in use, and the bytes cached.
    pub(crate) fn usage(&self) -> (usize, usize) {
        let state = lock(&self.state);
        (state.in_use, state.cached)
    }
}
