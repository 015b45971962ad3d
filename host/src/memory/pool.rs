//! Keeps a device's freed allocations for reuse.
//!
//! It keeps them whole and never splits one, so a buffer can always be exported. A block keeps its
//! record of uses, so dropping a buffer need not wait: the next owner's work is ordered after them.

use super::{foreign_graph, history::History};
use crate::{
    backend::Memory,
    error::Result,
    gpu::{Gpu, MemoryUsage, PerGpu},
    locks::lock,
};
use std::{collections::BTreeMap, mem, ops::RangeInclusive, sync::Mutex};

/// The driver's own granularity, for small allocations and for large.
const MIN_STEP: usize = 512;
const MAX_STEP: usize = 2 << 20;

/// How many of a size's latest blocks to search for one that needs no wait.
const SEARCHED: usize = 8;

pub(super) struct Block {
    /// Before the memory, so that dropping it waits for them first.
    pub(super) history: History,
    pub(super) memory: Box<dyn Memory>,
    /// Nothing has used it.
    pub(super) is_fresh: bool,
}

impl Block {
    pub(super) fn new(memory: Box<dyn Memory>) -> Self {
        Self { history: History::default(), memory, is_fresh: true }
    }
}

pub(super) struct Pool {
    limit: usize,
    /// Whether a block is only ever as large as its buffer, so that the emulator can check accesses against that.
    is_exact: bool,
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
    fn take(&mut self, capacities: RangeInclusive<usize>) -> Option<Block> {
        let fitting = self.blocks.range_mut(capacities);
        let blocks = fitting.map(|(_, blocks)| blocks).find(|blocks| !blocks.is_empty())?;
        // One that another thread's work still uses would make this thread's wait for it.
        let mut latest = (0..blocks.len()).rev().take(SEARCHED);
        let chosen = latest.find(|&i| blocks[i].history.is_only_mine());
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
    /// A block of at least `bytes`, which is not 0. Failing that, `allocate` is given a capacity.
    pub(super) fn take(
        &self,
        bytes: usize,
        allocate: impl FnOnce(usize) -> Result<Block>,
    ) -> Result<Block> {
        let (capacity, slack) =
            if self.is_exact { (bytes, 0) } else { (capacity(bytes), capacity(bytes) / 4) };
        let mut state = lock(&self.state);
        let block = match state.take(capacity..=capacity.saturating_add(slack)) {
            Some(block) => block,
            None => {
                drop(state);
                let block = allocate(capacity)?;
                state = lock(&self.state);
                block
            }
        };
        state.in_use += bytes;
        Ok(block)
    }

    /// Takes back the block that was given out for `bytes`.
    pub(super) fn give_back(&self, bytes: usize, block: Block, is_reusable: bool) {
        let (start, capacity) = (block.memory.address(), block.memory.bytes());
        block.history.forget_contents(start..start.offset(capacity));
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

    fn release(&self) {
        let _evicted = lock(&self.state).empty();
    }

    /// The bytes in use, and the bytes cached.
    fn usage(&self) -> (usize, usize) {
        let state = lock(&self.state);
        (state.in_use, state.cached)
    }
}

impl Gpu {
    /// How its memory is being used.
    pub fn memory(&self) -> Result<MemoryUsage> {
        let (in_use, cached) = self.pool().usage();
        let (free, total) = (self.backend().free_memory()?, self.total_memory());
        Ok(MemoryUsage { in_use, cached, free, total })
    }

    /// Gives the driver back the memory of dropped buffers, so that other libraries can have it.
    /// It waits for any work that still uses that memory.
    pub fn release_cached_memory(&self) {
        foreign_graph::release_destroyed();
        self.pool().release();
    }

    /// Runs `attempt`, and again with nothing cached if the driver had no memory for it.
    #[inline(always)]
    pub(crate) fn with_room<T>(self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut is_first = true;
        loop {
            match attempt() {
                Err(error) if is_first && error.is_out_of_device_memory() => {
                    self.release_cached_memory()
                }
                Err(error) => return Err(error),
                Ok(value) => return Ok(value),
            }
            is_first = false;
        }
    }

    pub(super) fn pool(self) -> &'static Pool {
        static POOLS: PerGpu<Pool> = PerGpu::new();
        POOLS.of(self, || Pool {
            limit: self.properties().cache_bytes,
            is_exact: self.is_emulated(),
            state: Mutex::default(),
        })
    }
}
