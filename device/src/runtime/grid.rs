//! The grid-wide barrier. It counts threads, so that one which has ended is not waited for.

use crate::{Slot, gpu, peers::Peers, shared, thread};
use ironwarp_abi::FaultRecord;
use std::sync::atomic::{
    Ordering::{Acquire, Relaxed, Release},
    fence,
};

/// The barrier's word holds the threads that wait, those that have ended, and a generation.
const FIELD_BITS: u32 = 24;
const FIELD_MASK: u64 = (1 << FIELD_BITS) - 1;
const GENERATION_SHIFT: u32 = 2 * FIELD_BITS;

pub(crate) struct GridBarrier<'a>(&'a FaultRecord);

impl GridBarrier<'_> {
    #[inline(always)]
    pub(crate) fn current() -> Self {
        // SAFETY: the host passes a record that outlives the launch.
        Self(unsafe { &*(gpu::context().faults as *const FaultRecord) })
    }

    /// Ends the thread instead if one has failed, as that will never arrive.
    #[inline(always)]
    pub(crate) fn sync(&self) {
        gpu::cooperate();
        // Any thread may have ended, so the one whose store comes last speaks for the block.
        // SAFETY: it is dropped here, and the closure belongs to this use alone.
        let speaker = unsafe { shared::fixed::<Slot<u32>, _>(|| ()) };
        if gpu::active_mask().trailing_zeros() == gpu::lane() {
            // Plain stores would do, but compute-sanitizer would report them in every user's kernel.
            speaker.atomic().swap(thread::number_in_block(), Relaxed);
        }
        let threads = gpu::barrier_count(true);
        let has_failed = speaker.get() == thread::number_in_block() && !self.wait(threads);
        if gpu::barrier_or(has_failed) {
            gpu::exit()
        }
    }

    /// False if a thread has failed.
    #[inline(always)]
    fn wait(&self, threads: u32) -> bool {
        let generation = self.add(threads.into()) >> GENERATION_SHIFT;
        while self.0.grid_barrier.load(Relaxed) >> GENERATION_SHIFT == generation {
            if super::has_failed() {
                return false;
            }
        }
        fence(Acquire);
        true
    }

    /// Adds to the word, and opens the barrier if no thread is then missing. Returns the old word.
    #[inline(always)]
    fn add(&self, amount: u64) -> u64 {
        let old = self.0.grid_barrier.fetch_add(amount, Release);
        let new = old.wrapping_add(amount);
        let (waiting, ended) = (new & FIELD_MASK, new >> FIELD_BITS & FIELD_MASK);
        if waiting.wrapping_add(ended) == gpu::context().threads {
            self.0
                .grid_barrier
                .fetch_add((1_u64 << GENERATION_SHIFT).wrapping_sub(waiting), Relaxed);
        }
        old
    }
}

/// The last thing that each thread of a cooperative kernel does.
#[inline(always)]
pub(super) fn leave_grid() {
    let peers = Peers::with_same(0);
    peers.once(|| {
        GridBarrier::current().add(u64::from(peers.count()) << FIELD_BITS);
        []
    });
}
