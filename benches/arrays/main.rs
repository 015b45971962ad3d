//! Times arrays against CuPy, and against kernels that are written by hand. It needs a GPU, and a `python3` with CuPy.
//!
//! `cargo bench --features cublas,cufft --bench arrays -- [part of a name]...`

mod by_hand;
mod jobs;
#[path = "../python/mod.rs"]
mod python;
#[path = "../../examples/conjugate_gradients/solver.rs"]
mod solver;

use ironwarp::prelude::*;
use python::{Outcome, Python};

/// One way to do a job. It gives the result.
type Way<'a, T, const N: usize> = &'a dyn Fn() -> ironwarp::Result<NdArray<T, N>>;

struct Bench {
    cupy: Python,
    /// The bytes each second that a copy reads and writes.
    bandwidth: f64,
}

impl Bench {
    /// Checks that all the ways agree, races them, and prints a row. The job must move `bytes`, if that is not 0.
    fn compare<T: Plain, const N: usize>(
        &mut self,
        name: &str,
        bytes: usize,
        size: fn(T) -> f64,
        ways: &[Way<'_, T, N>],
    ) -> Outcome {
        if !python::is_wanted(name) {
            return Ok(());
        }
        ways.iter().try_for_each(|way| {
            self.cupy.check(name, way()?.to_vec()?.into_iter().map(size), 1e-4)
        })?;
        let times = self.cupy.race(ways.len(), |way| Ok(ways[way]().map(drop)?), &[name])?;
        let (ours, theirs) = (times[0], times[ways.len()]);
        let by_hand =
            if ways.len() > 1 { format!("{:.2}", ours / times[1]) } else { String::new() };
        let share = if bytes != 0 {
            format!("{:.0}%", 100.0 * bytes as f64 / ours / self.bandwidth)
        } else {
            String::new()
        };
        println!(
            "| {name} | {:.1} | {:.1} | {:.2} | {by_hand} | {share} |",
            ours * 1e6,
            theirs * 1e6,
            ours / theirs
        );
        Ok(())
    }
}

fn main() -> Outcome {
    let cupy = Python::start(include_str!("jobs.py"))?;
    let (from, mut to) = (jobs::noise([1 << 26], 0)?, DeviceBuffer::zeroed(1 << 26)?);
    let bandwidth = 2.0 * 4.0 * from.len() as f64
        / python::time(200, || Ok(to.copy_from(&from, &Stream::current()?)?))?;
    println!("{}, which copies {:.2} TB/s\n", from.gpu(), bandwidth / 1e12);
    println!(
        "| Job | Ours, µs | CuPy's, µs | Over CuPy's | Over that by hand | Bandwidth |\n|---|---|---|---|---|---|"
    );
    let bench = &mut Bench { cupy, bandwidth };
    [jobs::single_steps, jobs::long_reductions, jobs::libraries, jobs::several_steps]
        .iter()
        .try_for_each(|it| it(bench))
}
