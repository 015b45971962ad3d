//! Tensor cores, and the asynchronous copies that feed them.

mod accumulator;
mod barrier;
pub mod copy;
mod engine;
mod factor;
mod fragments;
mod left;
mod loads;
mod multicast;
mod narrow;
mod packed;
mod phases;
mod quorum;
mod roles;
mod rows;
mod strip;
mod tile;
mod warpgroup;

pub use accumulator::{Accumulator, MatrixA, MatrixB};
pub use barrier::Barrier;
pub use engine::{Load, TilesIn, TilesOut, wait_for_stores};
pub use factor::{Factor, Half, Sum};
pub use left::Left;
pub use loads::LoadBarrier;
pub use multicast::MulticastBarrier;
pub use narrow::{E4m3, E5m2, Tf32};
pub use packed::{Packed, dot4};
pub use phases::{Phased, Phases, wait_for_all};
pub use roles::split_roles;
pub use rows::PerRow;
pub use strip::Strip;
pub use tile::Tile;
pub use warpgroup::Product;

use crate::{gpu::on_gpu, hint, ptx::ptx};

/// Lets the copy engine and `wgmma`, which go round the usual path to shared memory, see what this
/// thread has seen there.
#[inline(always)]
fn fence_proxy() {
    if on_gpu() {
        // SAFETY: it only orders.
        unsafe { ptx!("fence.proxy.async.shared::cta;", options(sm_90)) }
    }
}

/// A loop whose count is a constant. Unrolling it keeps what it indexes in registers.
#[inline(always)]
fn unrolled(count: usize, mut body: impl FnMut(usize)) {
    for turn in 0..count {
        hint::unroll_fully();
        body(turn);
    }
}
