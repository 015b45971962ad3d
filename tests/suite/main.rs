//! The tests that run kernels. They use the GPU if there is one, and the simulator if not.

mod aarch64;
mod algorithms;
mod allocator;
mod array_errors;
mod array_properties;
mod arrays;
mod atomics;
mod attention;
#[cfg(not(debug_assertions))]
mod benchmark;
mod blocks;
mod borrows;
mod buffers;
mod bulk;
mod cache;
mod cache_files;
#[cfg(not(debug_assertions))]
#[path = "../../benches/twins/cases/mod.rs"]
#[allow(dead_code)]
mod cases;
mod checks;
mod clusters;
mod code;
mod common;
mod controls;
mod copies;
mod crates;
mod cuda_std;
mod devices;
mod divisions;
mod emulated;
mod events;
mod faults;
mod files;
mod findings;
mod forall;
mod foreign;
mod forms;
mod gemm;
mod graphs;
mod grid;
mod guards;
mod halves;
mod harness;
mod heap;
mod host_memory;
mod indexing;
mod inspection;
mod ipc;
mod ipc_format;
mod language;
mod large_parameters;
mod limits;
mod linking;
mod load;
mod logging;
mod maths;
mod messages;
mod modules;
mod multicast;
mod narrow_atomics;
mod near_faults;
mod nrt;
mod nrt_allocator;
mod outputs;
mod parameters;
mod plain;
mod poison;
mod pool;
mod premises;
mod process;
mod random;
mod scaling;
mod schedules;
mod shared_memory;
mod sizing;
#[cfg(not(debug_assertions))]
mod speed;
mod streams;
mod strips;
mod structs;
mod survival;
mod tables;
mod tensor;
mod threads;
mod tile_arrays;
mod tuning;
mod views;
mod warps;
mod whole;
mod x86;
mod x86_assembly;

fn main() -> std::process::ExitCode {
    harness::run(&[
        #[cfg(target_arch = "aarch64")]
        aarch64::TESTS,
        algorithms::TESTS,
        array_errors::TESTS,
        array_properties::TESTS,
        arrays::TESTS,
        atomics::TESTS,
        attention::TESTS,
        #[cfg(not(debug_assertions))]
        benchmark::TESTS,
        blocks::TESTS,
        borrows::TESTS,
        buffers::TESTS,
        bulk::TESTS,
        cache::TESTS,
        cache_files::TESTS,
        checks::TESTS,
        clusters::TESTS,
        code::TESTS,
        controls::TESTS,
        copies::TESTS,
        crates::TESTS,
        cuda_std::TESTS,
        devices::TESTS,
        divisions::TESTS,
        emulated::TESTS,
        events::TESTS,
        faults::TESTS,
        files::TESTS,
        findings::TESTS,
        forall::TESTS,
        foreign::TESTS,
        forms::TESTS,
        gemm::TESTS,
        graphs::TESTS,
        grid::TESTS,
        guards::TESTS,
        halves::TESTS,
        heap::TESTS,
        host_memory::TESTS,
        indexing::TESTS,
        inspection::TESTS,
        ipc::TESTS,
        ipc_format::TESTS,
        language::TESTS,
        large_parameters::TESTS,
        limits::TESTS,
        linking::TESTS,
        load::TESTS,
        logging::TESTS,
        maths::TESTS,
        messages::TESTS,
        modules::TESTS,
        multicast::TESTS,
        narrow_atomics::TESTS,
        near_faults::TESTS,
        nrt::TESTS,
        nrt_allocator::TESTS,
        outputs::TESTS,
        parameters::TESTS,
        plain::TESTS,
        poison::TESTS,
        pool::TESTS,
        premises::TESTS,
        process::TESTS,
        random::TESTS,
        scaling::TESTS,
        schedules::TESTS,
        shared_memory::TESTS,
        sizing::TESTS,
        #[cfg(not(debug_assertions))]
        speed::TESTS,
        streams::TESTS,
        strips::TESTS,
        structs::TESTS,
        survival::TESTS,
        tables::TESTS,
        tensor::TESTS,
        threads::TESTS,
        tile_arrays::TESTS,
        tuning::TESTS,
        views::TESTS,
        warps::TESTS,
        whole::TESTS,
        #[cfg(target_arch = "x86_64")]
        x86::TESTS,
        #[cfg(target_arch = "x86_64")]
        x86_assembly::TESTS,
    ])
}
