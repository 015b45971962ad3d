//! Barriers at which arriving and waiting are separate.

use super::phases::{persist, sealed, wait};
use crate::{
    gpu::{self, on_gpu},
    ptx::ptx,
    shared::BlockLocal,
};
use ironwarp_sim as sim;
use std::cell::Cell;

/// An `mbarrier`: it counts arrivals, and each `COUNT` of them end a phase.
///
/// Declare it as `shared!(type Barrier<128>)`, or in arrays. It starts in phase 0.
#[repr(C, align(8))]
pub struct Barrier<const COUNT: u32> {
    // These are the simulator's. A GPU has its own use for the bytes.
    phase: Cell<u32>,
    arrivals: Cell<u32>,
}

// SAFETY: `start` makes it valid.
unsafe impl<const COUNT: u32> BlockLocal for Barrier<COUNT> {
    const HAS_START: bool = true;

    #[inline(always)]
    unsafe fn start(&self) {
        const { assert!(COUNT >= 1 && COUNT < 1 << 20, "a barrier's count is from 1 to 2^20 - 1") };
        if !on_gpu() {
            self.phase.set(0);
            return self.arrivals.set(0);
        }
        // SAFETY: nothing else has it yet.
        unsafe {
            ptx!("mbarrier.init.shared.b64 [{}], {};", in self.address(), const COUNT, options(sm_90));
        }
        super::fence_proxy();
    }
}

impl<const COUNT: u32> Barrier<COUNT> {
    #[inline(always)]
    pub(super) fn address(&self) -> u32 {
        gpu::shared_address((&raw const *self).cast())
    }

    /// Counts one arrival. What this thread did before is visible to those that wait for the phase.
    #[inline(always)]
    #[track_caller]
    pub fn arrive(&self) {
        if on_gpu() {
            // SAFETY: it is a barrier, and no copy holds its phase open.
            unsafe {
                ptx!("mbarrier.arrive.shared.b64 _, [{}];", in self.address(), options(sm_90));
            }
            return;
        }
        sim::signal(self.channel(self.phase.get()));
        if self.arrivals.replace((self.arrivals.get() + 1) % COUNT) + 1 == COUNT {
            self.phase.set(self.phase.get().wrapping_add(1));
        }
    }

    /// For the simulator. The next phase has another, so that its early arrivals order nothing.
    fn channel(&self, phase: u32) -> usize {
        (&raw const *self).addr() + phase as usize % 2
    }

    /// Waits until phase number `phase` has ended. If a thread of the launch has panicked, this one may
    /// end instead.
    ///
    /// A GPU tells phases apart only as odd and even, so it must be the current one or the one before.
    /// The simulator panics if it is not.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&self, phase: usize) {
        wait(self, phase);
    }

    /// Arrives, and waits for the phase that it arrives in. So `COUNT` threads can meet while the others go on, as at one
    /// of CUDA's named barriers, but a panic cannot hang them.
    #[inline(always)]
    #[track_caller]
    pub fn sync(&self) {
        if !on_gpu() {
            let phase = self.phase.get();
            self.arrive();
            return self.wait(phase as usize);
        }
        let state: u64;
        // SAFETY: it is a barrier, and no copy holds its phase open.
        unsafe {
            ptx!("mbarrier.arrive.shared.b64 {}, [{}];", out state, in self.address(), options(sm_90))
        };
        let has_passed = || {
            let passed: u32;
            // SAFETY: it is a barrier, and that was its state.
            unsafe {
                ptx!(
                    "{{ .reg .pred passed; mbarrier.try_wait.shared.b64 passed, [{1}], {2}; selp.u32 {0}, 1, 0, passed; }}",
                    out passed, in self.address(), in state, options(sm_90),
                );
            }
            passed != 0
        };
        if !persist(has_passed) {
            gpu::exit();
        }
    }
}

impl<const COUNT: u32> sealed::Phased for Barrier<COUNT> {
    #[inline(always)]
    fn has_ended(&self, phase: u32) -> bool {
        let passed: u32;
        // SAFETY: it is a barrier.
        unsafe {
            ptx!(
                "{{ .reg .pred passed;",
                "mbarrier.try_wait.parity.shared.b64 passed, [{1}], {2};",
                "selp.u32 {0}, 1, 0, passed; }}",
                out passed, in self.address(), in phase & 1, options(sm_90),
            );
        }
        passed != 0
    }

    #[inline]
    fn simulate_wait(&self, phase: usize) {
        let phase = phase as u32;
        if self.phase.get() == phase {
            sim::wait_for_change(&self.phase);
        }
        sim::receive(self.channel(phase));
        let current = self.phase.get();
        let is_next = current == phase.wrapping_add(1) || sim::is_failing();
        assert!(is_next, "it waits for phase {phase} of a barrier that is in phase {current}");
    }
}
