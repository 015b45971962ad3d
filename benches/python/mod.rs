//! Races our way of doing a job against a Python library's, on the same GPU.

use ironwarp::prelude::*;
use std::{
    env,
    error::Error,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
};

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const BATCHES: usize = 7;
const BATCH_SECONDS: f64 = 0.02;

/// Numbers from 0 to 1. `serve.py` has the same.
pub(crate) fn noise(index: usize, seed: u32) -> f32 {
    let mixed = (index as u32 + seed).wrapping_mul(2_654_435_761);
    ((mixed ^ mixed >> 15).wrapping_mul(2_246_822_519) >> 8) as f32 / (1 << 24) as f32
}

/// The device's seconds for each of `count` calls.
pub(crate) fn time(count: usize, mut queue: impl FnMut() -> Outcome) -> Outcome<f64> {
    let stream = Stream::current()?;
    // So that the device is busy while the rest are queued.
    queue()?;
    let started = stream.record()?;
    (0..count).try_for_each(|_| queue())?;
    Ok(stream.record()?.elapsed_since(&started)?.as_secs_f64() / count as f64)
}

/// Whether the command line asks for the job.
pub(crate) fn is_wanted(job: &str) -> bool {
    let filters = Vec::from_iter(env::args().skip(1).filter(|it| !it.starts_with("--")));
    filters.is_empty() || filters.iter().any(|it| job.contains(it))
}

/// A process whose script defines `JOBS`.
pub(crate) struct Python(Child);

impl Python {
    pub(crate) fn start(jobs: &str) -> Outcome<Self> {
        let gpu = ironwarp::gpus()?.current();
        if gpu.is_simulated() || gpu.is_emulated() {
            return Err("the benchmark needs a GPU".into());
        }
        let (script, mut python) =
            (format!("{}\n{jobs}\nserve(JOBS)", include_str!("serve.py")), Command::new("python3"));
        Ok(Self(python.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    fn ask(&mut self, job: &str, count: usize) -> Outcome<f64> {
        writeln!(self.0.stdin.as_ref().ok_or("no input")?, "{count} {job}")?;
        let answer = BufReader::new(self.0.stdout.as_mut().ok_or("no output")?).lines().next();
        Ok(answer.ok_or("Python has failed")??.parse()?)
    }

    /// Fails unless a sum of the sizes of our results, in which each one's place matters, is within `tolerance` of the job's.
    pub(crate) fn check(
        &mut self,
        job: &str,
        sizes: impl Iterator<Item = f64>,
        tolerance: f64,
    ) -> Outcome {
        let found: f64 =
            sizes.zip((1..8).cycle()).map(|(size, weight)| size * f64::from(weight)).sum();
        let expected = self.ask(job, 0)?;
        let agrees = (found - expected).abs() <= tolerance * expected;
        if agrees {
            Ok(())
        } else {
            Err(format!("{job}: our checksum is {found}, and Python's is {expected}").into())
        }
    }

    /// Alternates batches of our `ways`, which `queue` takes by number, and of its `jobs`. It gives the median seconds of each.
    pub(crate) fn race(
        &mut self,
        ways: usize,
        mut queue: impl FnMut(usize) -> Outcome,
        jobs: &[&str],
    ) -> Outcome<Vec<f64>> {
        let count = (BATCH_SECONDS / time(2, || queue(0))?).ceil() as usize;
        let mut times = vec![Vec::new(); ways + jobs.len()];
        for _ in 0..BATCHES {
            for (number, times) in times.iter_mut().enumerate() {
                times.push(match number.checked_sub(ways) {
                    None => time(count, || queue(number))?,
                    Some(job) => self.ask(jobs[job], count)?,
                });
            }
        }
        Ok(Vec::from_iter(
            times
                .into_iter()
                .map(|mut times| *times.select_nth_unstable_by(BATCHES / 2, f64::total_cmp).1),
        ))
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.0.wait();
    }
}
