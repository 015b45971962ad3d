//! Times kernels against their twins in CUDA C++ and in Numba. It needs a GPU and `nvcc`.
//!
//! `cargo bench --bench twins -- [--no-numba] [--chart=FILE] [--sizing] [part of a name]...`

mod cases;
mod measure;
mod peers;
mod report;
mod sizing;
mod tiles;
mod views;

use cases::{Outcome, Setup};
use ironwarp::prelude::*;
use measure::{Bench, Row};
use peers::{Numba, Nvcc};
use std::{env, fs, mem};

/// The bytes each second that a copy on the device reads and writes.
fn copy_bandwidth() -> Outcome<f64> {
    let bytes: Vec<_> = (0..256 << 20).map(|i: u32| (i % 251) as u8).collect();
    let (from, mut to) = (DeviceBuffer::from_slice(&bytes)?, DeviceBuffer::zeroed(bytes.len())?);
    Ok(2.0 * bytes.len() as f64 / measure::time(200, || to.copy_from(&from, &Stream::current()?))?)
}

fn main() -> Outcome {
    let gpu = ironwarp::gpus()?.current();
    if gpu.is_simulated() || gpu.is_emulated() {
        return Err("the benchmark needs a GPU".into());
    }
    let (options, filters): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|it| it.starts_with("--"));
    let has_numba = !options.iter().any(|it| it == "--no-numba");
    let wants = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    if options.iter().any(|it| it == "--sizing") {
        println!("{gpu}\n\n{}", sizing::HEADING);
        return cases::all()
            .filter(|it| wants(it.0))
            .try_for_each(|(_, setup)| setup(&mut sizing::Sizing));
    }
    let numba = || has_numba.then(Numba::start).transpose();
    let mut bench = Bench { nvcc: Nvcc::build(gpu)?, numba: numba()?, rows: Vec::new() };
    let (peak, mut failures) = (copy_bandwidth()?, Vec::new());
    println!("{gpu}, which copies {:.2} TB/s\n\n{}", peak / 1e12, report::HEADING);
    let mut measure = |cases: &mut dyn Iterator<Item = (&str, Setup)>| -> Outcome<Vec<Row>> {
        for (name, setup) in cases.filter(|it| wants(it.0)) {
            match setup(&mut bench) {
                Ok(()) => println!("{}", report::row(bench.rows.last().ok_or("no row")?, peak)),
                Err(error) => {
                    failures.push(format!("{name}: {error}"));
                    bench.numba = numba()?;
                }
            }
        }
        Ok(mem::take(&mut bench.rows))
    };
    let rows = measure(&mut cases::all())?;
    println!("{}\n\nWith `specialise`:\n\n{}", report::means(&rows), report::HEADING);
    measure(&mut cases::specialised())?;
    if wants("views") {
        println!("\n{}", views::report(2048)?);
    }
    if let Some(path) = options.iter().find_map(|it| it.strip_prefix("--chart=")) {
        fs::write(path, report::chart(&rows, gpu.name()))?;
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("; ").into()) }
}
