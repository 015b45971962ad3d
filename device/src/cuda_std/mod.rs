//! The names of Rust-CUDA's `cuda_std`, for kernels that were written against it.
//!
//! They run on the simulator too. New code is better served by the rest of the crate.

pub mod atomic;
pub mod float;
pub mod thread;
pub mod warp;

pub use float::{FloatExt, GpuFloat};
