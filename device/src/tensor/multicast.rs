//! Loads that are read once for all the blocks of a cluster.
//!
//! Each block tells the first that it is ready. The first then *arms* every block's barrier, by telling it what to expect, and
//! starts the copies with no step between that could fail. So an armed barrier always ends its phase.

use super::{
    Barrier, Load, LoadBarrier, fence_proxy,
    phases::{self, sealed::Phased},
    unrolled,
};
use crate::{
    cluster,
    gpu::{self, on_gpu},
    ptx::ptx,
    shared::BlockLocal,
};
use ironwarp_sim as sim;
use std::cell::UnsafeCell;

/// A [`LoadBarrier`] whose batches land in every block of the cluster, and are read from memory once.
///
/// Declare it as `shared!(type MulticastBarrier)`, or in arrays.
#[repr(C)]
pub struct MulticastBarrier {
    own: LoadBarrier,
    /// In the first block, it counts the blocks, whatever its type says.
    ready: Barrier<1>,
    /// The parity of the latest phase that has been armed.
    armed: UnsafeCell<u32>,
}

// SAFETY: `start` makes it valid.
unsafe impl BlockLocal for MulticastBarrier {
    const HAS_START: bool = true;
    const HAS_END: bool = true;
    const SPANS_CLUSTER: bool = true;

    #[inline(always)]
    unsafe fn start(&self) {
        // SAFETY: nothing else has it yet.
        unsafe {
            if on_gpu() {
                ptx!("mbarrier.init.shared.b64 [{}], {};", in self.ready.address(), in cluster::size(), options(sm_90));
            }
            self.armed.get().write(1);
            BlockLocal::start(&self.own);
        }
    }

    #[inline(always)]
    fn end(&self) {
        while self.own.own_batch().is_some_and(|parity| self.outcome(parity).is_none()) {}
    }
}

/// The same place in the cluster's block number `rank`.
#[inline(always)]
fn in_block(ours: u32, rank: u32) -> u32 {
    let theirs;
    // SAFETY: it only computes an address.
    unsafe {
        ptx!("mapa.shared::cluster.u32 {}, {}, {};", out theirs, in ours, in rank, options(pure, sm_90))
    };
    theirs
}

impl MulticastBarrier {
    #[inline(always)]
    fn armed_address(&self) -> u32 {
        gpu::shared_address(self.armed.get().cast())
    }

    /// `true` once the batch of this parity has landed, and `false` once it is sure never to start.
    #[inline(always)]
    fn outcome(&self, parity: u32) -> Option<bool> {
        if self.own.barrier.has_ended(parity) {
            return Some(true);
        }
        cluster::has_first_ended().then_some(())?;
        let armed: u32;
        // SAFETY: it is in shared memory.
        unsafe {
            ptx!("ld.relaxed.cluster.shared.u32 {}, [{}];", out armed, in self.armed_address(), options(sm_90))
        };
        (armed != parity).then_some(false)
    }

    /// Starts the next batch, once one thread in each block has called this. So a block calls it when its own tiles are free.
    ///
    /// All must give the same loads. If they do not, a GPU uses the first block's, and the simulator panics. It also panics as
    /// [`LoadBarrier::start`] does.
    #[inline(always)]
    #[track_caller]
    pub fn start<const N: usize>(&self, loads: [Load<'_>; N]) {
        let bytes = Load::bytes(&loads);
        if !on_gpu() {
            let place = sim::shared_place((&raw const *self).cast());
            let is_alike = sim::agree_in_cluster(place, Load::fingerprint(&loads));
            assert!(
                is_alike,
                "the blocks of a cluster ask for different loads on one `MulticastBarrier`"
            );
            return self.own.start(loads);
        }
        cluster::keep_blocks();
        let (last, barrier) = (self.own.lock(), self.own.barrier.address());
        let has_landed = loop {
            if let Some(has_landed) = self.outcome(last) {
                break has_landed;
            }
        };
        assert!(has_landed, "the cluster's first block has ended without the last batch of loads");
        fence_proxy();
        // SAFETY: the first block is kept. Each block arrives once in a phase, as its last batch has landed.
        unsafe {
            ptx!("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [{}];", in in_block(self.ready.address(), 0), options(sm_90));
        }
        if cluster::rank() == 0 {
            phases::wait(&self.ready, (last ^ 1) as usize);
            // SAFETY: every block is kept, and its barrier is in a new phase. `end` waits there for an armed one.
            unsafe {
                for rank in 0..cluster::size() {
                    ptx!(
                        "st.relaxed.cluster.shared::cluster.u32 [{}], {};",
                        "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [{}], {};",
                        in in_block(self.armed_address(), rank), in last ^ 1, in in_block(barrier, rank), in bytes,
                        options(sm_90),
                    );
                }
                let blocks = !u16::MAX.wrapping_shl(cluster::size());
                unrolled(
                    N,
                    #[inline(always)]
                    |i| loads[i].start(barrier, Some(blocks)),
                );
            }
        }
        self.own.unlock(last ^ 1);
    }

    /// Waits until batch number `phase` has landed in this block, as [`Barrier::wait`] does.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&self, phase: usize) {
        phases::wait(self, phase);
    }
}

impl Phased for MulticastBarrier {
    #[inline(always)]
    fn has_ended(&self, phase: u32) -> bool {
        self.own.has_ended(phase)
    }

    #[inline]
    fn simulate_wait(&self, phase: usize) {
        self.own.simulate_wait(phase);
    }
}
