//! The tests of other libraries' arrays and streams, which need their features.

mod arrays;
mod arrow;
#[path = "../suite/common.rs"]
#[allow(dead_code)]
mod common;
mod cudarc;
mod dlpack;
mod foreign_graphs;
#[path = "../suite/harness.rs"]
#[allow(dead_code)]
mod harness;
mod nccl;
mod ndarray;

fn main() -> std::process::ExitCode {
    harness::run(&[
        arrays::TESTS,
        arrow::TESTS,
        cudarc::TESTS,
        dlpack::TESTS,
        foreign_graphs::TESTS,
        nccl::TESTS,
        ndarray::TESTS,
    ])
}
