//! Runs the manual's examples as doctests. Every page that has a Rust block is listed here.

#[doc = include_str!("../README.md")]
struct Readme;
#[doc = include_str!("../docs/algorithms.md")]
struct Algorithms;
#[doc = include_str!("../docs/arrays.md")]
struct Arrays;
#[doc = include_str!("../docs/controls.md")]
struct Controls;
#[doc = include_str!("../docs/cupy.md")]
struct Cupy;
#[doc = include_str!("../docs/foreign.md")]
struct Foreign;
#[doc = include_str!("../docs/heap.md")]
struct Heap;
#[doc = include_str!("../docs/host.md")]
struct Host;
#[doc = include_str!("../docs/inspecting.md")]
struct Inspecting;
#[doc = include_str!("../docs/kernels.md")]
struct Kernels;
#[doc = include_str!("../docs/memory.md")]
struct Memory;
#[doc = include_str!("../docs/parameters.md")]
struct Parameters;
#[doc = include_str!("../docs/performance.md")]
struct Performance;
#[doc = include_str!("../docs/races.md")]
struct Races;
#[doc = include_str!("../docs/sharing.md")]
struct Sharing;
#[doc = include_str!("../docs/tensor-cores.md")]
struct TensorCores;
#[doc = include_str!("../docs/tuning.md")]
struct Tuning;
#[doc = include_str!("../docs/tutorial.md")]
struct Tutorial;

// These need features. `.ci/run` finds them by the word that starts their names.
#[cfg(all(feature = "arrow", feature = "cudarc", feature = "ndarray"))]
#[doc = include_str!("../docs/neighbours.md")]
struct Neighbours;
#[cfg(feature = "nccl")]
#[doc = include_str!("../docs/processes.md")]
struct NeighboursNccl;
#[cfg(feature = "pyo3")]
#[doc = include_str!("../docs/python.md")]
struct NeighboursPython;
#[cfg(all(feature = "cublas", feature = "cufft"))]
#[doc = include_str!("../docs/products.md")]
struct NeighboursCublasAndCufft;
