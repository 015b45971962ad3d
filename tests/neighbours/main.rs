//! The tests of other libraries' arrays and streams, which need their features.

mod arrow;
#[path = "../suite/common.rs"]
#[allow(dead_code)]
mod common;
mod cudarc;
mod dlpack;
#[path = "../suite/harness.rs"]
#[allow(dead_code)]
mod harness;
mod nccl;
mod ndarray;

fn main() -> std::process::ExitCode {
    harness::run(&[arrow::TESTS, cudarc::TESTS, dlpack::TESTS, nccl::TESTS, ndarray::TESTS])
}
