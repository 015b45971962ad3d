//! Other libraries' arrays and streams, each behind a feature.

#[cfg(feature = "arrow")]
pub mod arrow;
#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(feature = "nccl")]
pub mod nccl;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(any(feature = "arrow", feature = "dlpack"))]
mod untyped;
