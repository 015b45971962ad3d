//! The first launch of a process, with the driver's own cache off.

use crate::{Outcome, median, saxpy};
use ironwarp::prelude::*;
use std::{env, process::Command, time::Instant};

pub(crate) const CHILD_VARIABLE: &str = "BENCH_FIRST_LAUNCH";

/// Prints the milliseconds from a context and two buffers to the launch's end.
pub(crate) fn time_first_launch() -> Outcome {
    let (x, mut y) = (DeviceBuffer::from_slice(&[1.0; 256])?, DeviceBuffer::zeroed(256)?);
    let started = Instant::now();
    launch!(saxpy[1, 256](2.0, &x, &mut y))?;
    ironwarp::synchronize()?;
    print!("{}", started.elapsed().as_secs_f64() * 1e3);
    Ok(())
}

pub(crate) fn report() -> Outcome {
    let cache = tempfile::tempdir()?;
    let mut child = Command::new(env::current_exe()?);
    child
        .env(CHILD_VARIABLE, "1")
        .env("CUDA_CACHE_DISABLE", "1")
        .env("IRONWARP_CACHE_DIR", cache.path());
    let mut run = || -> Outcome<f64> { Ok(String::from_utf8(child.output()?.stdout)?.parse()?) };
    let (cold, warm) = (run()?, median([run()?, run()?, run()?].into_iter()));
    println!("first launch: {cold:.1} ms with a cold cache, {warm:.1} ms with a warm one");
    Ok(())
}
