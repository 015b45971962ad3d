//! Gives a block's warpgroups different work, and the registers that suit it.

use super::quorum::WARPS;
use crate::{
    gpu::{self, on_gpu},
    ptx::ptx,
    thread, warp,
};

const GROUP_THREADS: u32 = WARPS * warp::SIZE;

/// Runs `producer` in the block's first warpgroup, and `consumer` in the others, each of which it tells its number from 0.
///
/// Each of the producer's threads gives up all but `FEW` registers, so that each of the others' can have `MANY`. Both are
/// multiples of 8 from 24 to 256. This is `setmaxnreg`, and needs sm_90a. Call it once, and have the kernel end there.
///
/// It is a barrier. It panics unless the block is whole warpgroups and all of their threads call it. A GPU also panics unless the
/// kernel's `max_threads` and `min_blocks` start each thread with a number between those, and the block then has enough.
#[inline(always)]
#[track_caller]
pub fn split_roles<const FEW: u32, const MANY: u32>(
    producer: impl FnOnce(),
    consumer: impl FnOnce(usize),
) {
    const {
        let are_valid = 24 <= FEW && FEW <= MANY && MANY <= 256 && (FEW | MANY).is_multiple_of(8);
        assert!(
            are_valid,
            "registers are multiples of 8 from 24 to 256, and the producer has fewer"
        );
    }
    let threads = thread::block_threads() as u32;
    // Registers that a warp which has ended was to give up would be waited for for ever.
    let is_whole =
        thread::sync_threads_count(true) == threads && threads.is_multiple_of(GROUP_THREADS);
    assert!(is_whole, "roles need all the threads of a block of whole warpgroups");
    if on_gpu() {
        let first = gpu::first_registers();
        let wanted = MANY
            .wrapping_mul(threads.wrapping_sub(GROUP_THREADS))
            .wrapping_add(const { FEW * GROUP_THREADS });
        let fits = (FEW..=MANY).contains(&first) && wanted <= first.wrapping_mul(threads);
        assert!(
            fits,
            "the kernel's `max_threads` and `min_blocks` do not give these roles their registers"
        );
    }
    // The shuffle tells the assembler that a warp's lanes agree.
    match warp::shuffle(warp::index() / WARPS, 0).checked_sub(1) {
        None => {
            if on_gpu() {
                // SAFETY: the whole warpgroup is here, and has at least that many.
                unsafe { ptx!("setmaxnreg.dec.sync.aligned.u32 {};", const FEW, options(sm_90a)) };
            }
            producer();
        }
        Some(number) => {
            if on_gpu() {
                // SAFETY: the whole warpgroup is here, and the producer gives up enough.
                unsafe { ptx!("setmaxnreg.inc.sync.aligned.u32 {};", const MANY, options(sm_90a)) };
            }
            consumer(number as usize);
        }
    }
}
