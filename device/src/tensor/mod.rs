//! Tensor cores, and the asynchronous copies that feed them.

mod barrier;
pub mod copy;
mod engine;
mod quorum;
mod tile;
mod warp;
mod warpgroup;

pub use barrier::Barrier;
pub use engine::{Load, LoadBarrier, TilesIn, TilesOut, wait_for_stores};
pub use tile::Tile;
pub use warp::{Accumulator, MatrixA, MatrixB};
pub use warpgroup::{Product, Strip};

use crate::{Element, gpu::on_gpu, ptx::ptx};
use bytemuck::Pod;

mod sealed {
    pub trait Half {
        /// In PTX.
        const NAME: &str;

        fn widen(self) -> f32;
    }
}

/// A float of 16 bits that tensor cores multiply: `half::f16` or `half::bf16`.
#[diagnostic::on_unimplemented(
    message = "tensor cores cannot multiply `{Self}`",
    note = "use `half::f16` or `half::bf16`, with ironwarp's `half` feature"
)]
pub trait Half: sealed::Half + Element + Pod {}

macro_rules! halves {
    ($($name:ident),*) => {$(
        #[cfg(feature = "half")]
        impl Half for half::$name {}

        #[cfg(feature = "half")]
        impl sealed::Half for half::$name {
            const NAME: &str = stringify!($name);

            #[inline(always)]
            fn widen(self) -> f32 {
                self.to_f32()
            }
        }
    )*};
}

halves!(f16, bf16);

/// Lets the copy engine and `wgmma`, which go round the usual path to shared memory, see what this
/// thread has seen there.
#[inline(always)]
fn fence_proxy() {
    if on_gpu() {
        // SAFETY: it only orders.
        unsafe { ptx!("fence.proxy.async.shared::cta;", options(sm_90)) }
    }
}
