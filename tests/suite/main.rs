//! The tests that run kernels. They use the GPU if there is one, and the simulator if not.

mod atomics;
mod buffers;
mod code;
mod common;
mod crates;
mod cuda_std;
mod faults;
mod forms;
mod harness;
mod heap;
mod language;
mod limits;
mod maths;
mod messages;
mod outputs;
mod parameters;
mod process;
mod shared_memory;
mod streams;
mod threads;
mod warps;
mod x86;

fn main() -> std::process::ExitCode {
    harness::run(&[
        atomics::TESTS,
        buffers::TESTS,
        code::TESTS,
        crates::TESTS,
        cuda_std::TESTS,
        faults::TESTS,
        forms::TESTS,
        heap::TESTS,
        language::TESTS,
        limits::TESTS,
        maths::TESTS,
        messages::TESTS,
        outputs::TESTS,
        parameters::TESTS,
        process::TESTS,
        shared_memory::TESTS,
        streams::TESTS,
        threads::TESTS,
        warps::TESTS,
        #[cfg(target_arch = "x86_64")]
        x86::TESTS,
    ])
}
