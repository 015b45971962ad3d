//! The barrier that a block's own loads land on.

use super::{
    Barrier, Load, fence_proxy,
    phases::{self, sealed::Phased},
    unrolled,
};
use crate::{
    gpu::{self, on_gpu},
    ptx::ptx,
    shared::BlockLocal,
    thread,
};
use ironwarp_sim::{self as sim, Engine};
use std::cell::UnsafeCell;

/// A barrier whose phases each end when a batch of [`Load`]s has landed.
///
/// Declare it as `shared!(type LoadBarrier)`, or in arrays. The first batch is phase 0.
#[repr(C)]
pub struct LoadBarrier {
    pub(super) barrier: Barrier<1>,
    /// The latest batch: its thread's number plus one, and below that its phase's parity.
    latest: UnsafeCell<u32>,
}

/// In `latest`, while a thread starts a batch. A second arrival in one phase would ruin the context.
const BUSY: u32 = u32::MAX;

// SAFETY: `start` makes it valid.
unsafe impl BlockLocal for LoadBarrier {
    const HAS_START: bool = true;
    const HAS_END: bool = true;

    #[inline(always)]
    unsafe fn start(&self) {
        // SAFETY: nothing else has it yet. A new barrier counts as having just ended an odd phase.
        unsafe {
            self.latest.get().write(1);
            self.barrier.start();
        }
    }

    #[inline(always)]
    fn end(&self) {
        // Another thread may start a batch meanwhile, and then has waited for this one's.
        while self.own_batch().is_some_and(|parity| !self.barrier.has_ended(parity)) {}
    }
}

impl LoadBarrier {
    #[inline(always)]
    fn latest_address(&self) -> u32 {
        gpu::shared_address(self.latest.get().cast())
    }

    #[inline(always)]
    fn signature() -> u32 {
        thread::number_in_block().wrapping_add(1).wrapping_mul(2)
    }

    /// The parity of the latest batch, if this thread started it.
    #[inline(always)]
    pub(super) fn own_batch(&self) -> Option<u32> {
        let latest: u32;
        // SAFETY: it is in shared memory.
        unsafe {
            ptx!("ld.relaxed.cta.shared.u32 {}, [{}];", out latest, in self.latest_address())
        };
        (latest & !1 == Self::signature()).then_some(latest & 1)
    }

    /// Takes the right to start the next batch, and gives the parity of the last.
    #[inline(always)]
    #[track_caller]
    pub(super) fn lock(&self) -> u32 {
        let last: u32;
        // SAFETY: it is in shared memory.
        unsafe {
            ptx!("atom.acquire.cta.shared.exch.b32 {}, [{}], {};", out last, in self.latest_address(), in BUSY)
        };
        assert!(last != BUSY, "two threads start loads on one barrier at once");
        last & 1
    }

    /// Gives it back, once this thread has started a batch of this parity.
    #[inline(always)]
    pub(super) fn unlock(&self, parity: u32) {
        // SAFETY: it is in shared memory.
        unsafe {
            ptx!("st.release.cta.shared.u32 [{}], {};", in self.latest_address(), in Self::signature() | parity)
        };
    }

    /// Starts the next batch, once the last has landed. One thread calls it for the whole block.
    ///
    /// Panics if another thread is doing the same, or if the batch is a mebibyte or more.
    #[inline(always)]
    #[track_caller]
    pub fn start<const N: usize>(&self, loads: [Load<'_>; N]) {
        let bytes = Load::bytes(&loads);
        if !on_gpu() {
            return self.simulate(&loads);
        }
        let (last, barrier) = (self.lock(), self.barrier.address());
        while !self.barrier.has_ended(last) {}
        fence_proxy();
        // SAFETY: this is the phase's only arrival, and it expects exactly what is copied. `end` keeps the block
        // alive until that has landed.
        unsafe {
            ptx!("mbarrier.arrive.expect_tx.shared.b64 _, [{}], {};", in barrier, in bytes, options(sm_90));
            unrolled(
                N,
                #[inline(always)]
                |i| loads[i].start(barrier, None),
            );
        }
        self.unlock(last ^ 1);
    }

    #[track_caller]
    fn simulate(&self, loads: &[Load<'_>]) {
        sim::complete(self.engine(), 0);
        for load in loads {
            load.defer(self.engine());
        }
        sim::commit(self.engine());
        self.barrier.arrive();
    }

    fn engine(&self) -> Engine {
        Engine::Loads { barrier: (&raw const *self).addr() }
    }

    /// Waits until batch number `phase` has landed, as [`Barrier::wait`] does.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&self, phase: usize) {
        phases::wait(self, phase);
    }
}

impl Phased for LoadBarrier {
    #[inline(always)]
    fn has_ended(&self, phase: u32) -> bool {
        self.barrier.has_ended(phase)
    }

    #[inline]
    fn simulate_wait(&self, phase: usize) {
        self.barrier.simulate_wait(phase);
        sim::complete(self.engine(), 0);
    }
}
