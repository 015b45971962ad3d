//! A Python process that does the same jobs in CuPy.

use crate::Outcome;
use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
};

pub(crate) struct Cupy(Child);

impl Cupy {
    pub(crate) fn start() -> Outcome<Self> {
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("jobs.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Ok(Self(python.spawn()?))
    }

    pub(crate) fn checksum(&mut self, job: &str) -> Outcome<f64> {
        self.time(job, 0)
    }

    /// The seconds that each of `count` runs takes.
    pub(crate) fn time(&mut self, job: &str, count: usize) -> Outcome<f64> {
        writeln!(self.0.stdin.as_ref().ok_or("no input")?, "{count} {job}")?;
        let answer = BufReader::new(self.0.stdout.as_mut().ok_or("no output")?).lines().next();
        Ok(answer.ok_or("CuPy has failed")??.parse()?)
    }
}

impl Drop for Cupy {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.0.wait();
    }
}
