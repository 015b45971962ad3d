//! Times arrays against CuPy, and against kernels that are written by hand. It needs a GPU, and a `python3` with CuPy.
//!
//! `cargo bench --features cublas,cufft --bench arrays -- [part of a name]...`

mod by_hand;
mod jobs;
mod peer;
#[path = "../../examples/conjugate_gradients/solver.rs"]
mod solver;

use ironwarp::prelude::*;
use peer::Cupy;
use std::{env, error::Error};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const BATCHES: usize = 7;
const BATCH_SECONDS: f64 = 0.01;

/// One way to do a job. It gives the result.
type Way<'a, T, const N: usize> = &'a dyn Fn() -> ironwarp::Result<NdArray<T, N>>;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The device's seconds for each of `count` calls.
fn time<R>(count: usize, mut queue: impl FnMut() -> ironwarp::Result<R>) -> Outcome<f64> {
    let stream = Stream::current()?;
    // So that the device is busy while the rest are queued.
    queue()?;
    let started = stream.record()?;
    (0..count).try_for_each(|_| queue().map(drop))?;
    Ok(stream.record()?.elapsed_since(&started)?.as_secs_f64() / count as f64)
}

/// A sum in which each element's place matters. `jobs.py` has the same.
fn checksum<T: Plain, const N: usize>(x: NdArray<T, N>, size: fn(T) -> f64) -> Outcome<f64> {
    Ok(x.to_vec()?
        .into_iter()
        .zip((1..8).cycle())
        .map(|(it, weight)| size(it) * f64::from(weight))
        .sum())
}

struct Bench {
    cupy: Cupy,
    filters: Vec<String>,
    /// The bytes each second that a copy reads and writes.
    bandwidth: f64,
}

impl Bench {
    /// Checks that all the ways agree, alternates batches of them, and prints a row. The job must move `bytes`.
    fn compare<T: Plain, const N: usize>(
        &mut self,
        name: &str,
        bytes: usize,
        size: fn(T) -> f64,
        ways: &[Way<'_, T, N>],
    ) -> Outcome {
        if !self.filters.is_empty() && !self.filters.iter().any(|it| name.contains(it)) {
            return Ok(());
        }
        let expected = self.cupy.checksum(name)?;
        for way in ways {
            let found = checksum(way()?, size)?;
            if (found - expected).abs().total_cmp(&(1e-4 * expected)).is_gt() {
                return Err(
                    format!("{name}: a checksum is {found}, and CuPy's is {expected}").into()
                );
            }
        }
        let count = (BATCH_SECONDS / time(2, ways[0])?).ceil() as usize;
        let (mut ours, mut theirs) = (vec![Vec::new(); ways.len()], Vec::new());
        for _ in 0..BATCHES {
            for (times, way) in ours.iter_mut().zip(ways) {
                times.push(time(count, way)?);
            }
            ironwarp::synchronize()?;
            theirs.push(self.cupy.time(name, count)?);
        }
        let (ours, theirs) = (Vec::from_iter(ours.into_iter().map(median)), median(theirs));
        let share = format!("{:.0}%", 100.0 * bytes as f64 / ours[0] / self.bandwidth);
        let by_hand = ours.get(1).map(|it| format!("{:.2}", ours[0] / it));
        println!(
            "| {name} | {:.0} | {:.0} | {:.2} | {} | {} |",
            ours[0] * 1e6,
            theirs * 1e6,
            ours[0] / theirs,
            by_hand.unwrap_or_default(),
            if bytes == 0 { "" } else { &share },
        );
        Ok(())
    }
}

fn main() -> Outcome {
    let gpu = ironwarp::gpus()?.current();
    if gpu.is_simulated() || gpu.is_emulated() {
        return Err("the benchmark needs a GPU".into());
    }
    let (from, mut to) = (jobs::noise([1 << 26], 0)?, DeviceBuffer::zeroed(1 << 26)?);
    let bandwidth =
        2.0 * 4.0 * from.len() as f64 / time(200, || to.copy_from(&from, &Stream::current()?))?;
    println!("{gpu}, which copies {:.2} TB/s\n", bandwidth / 1e12);
    println!(
        "| Job | Ours, µs | CuPy's, µs | Over CuPy's | Over that by hand | Bandwidth |\n|---|---|---|---|---|---|"
    );
    let filters = env::args().skip(1).filter(|it| !it.starts_with("--")).collect();
    let bench = &mut Bench { cupy: Cupy::start()?, filters, bandwidth };
    [jobs::single_steps, jobs::long_reductions, jobs::libraries, jobs::several_steps]
        .iter()
        .try_for_each(|it| it(bench))
}
