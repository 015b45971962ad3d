//! Other libraries' arrays and streams, each behind a feature.

#[cfg(feature = "arrow")]
pub mod arrow;
#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(feature = "cufft")]
pub mod fourier;
#[cfg(any(feature = "cudarc", feature = "pyo3"))]
mod lenders;
#[cfg(any(feature = "cublas", feature = "cufft"))]
mod library;
#[cfg(any(feature = "cudarc", feature = "dlpack"))]
mod loan;
#[cfg(feature = "cublas")]
pub mod matmul;
#[cfg(feature = "nccl")]
pub mod nccl;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(any(feature = "cudarc", feature = "nccl"))]
mod on_gpu;
#[cfg(feature = "pyo3")]
pub mod python;
#[cfg(any(feature = "arrow", feature = "dlpack"))]
mod untyped;
