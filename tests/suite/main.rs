//! The tests that run kernels. They use the GPU if there is one, and the simulator if not.

mod atomics;
mod buffers;
mod code;
mod common;
mod faults;
mod forms;
mod harness;
mod limits;
mod maths;
mod outputs;
mod parameters;
mod process;
mod shared_memory;
mod streams;
mod threads;
mod warps;

fn main() -> std::process::ExitCode {
    harness::run(&[
        atomics::TESTS,
        buffers::TESTS,
        code::TESTS,
        faults::TESTS,
        forms::TESTS,
        limits::TESTS,
        maths::TESTS,
        outputs::TESTS,
        parameters::TESTS,
        process::TESTS,
        shared_memory::TESTS,
        streams::TESTS,
        threads::TESTS,
        warps::TESTS,
    ])
}
