//! Times what a closure queues.

use crate::{DeviceBuffer, Event, Result, Stream};
use std::{fmt, ops::RangeInclusive, time::Duration};

/// How many runs are timed, however long each takes.
const RUNS: RangeInclusive<u32> = 5..=1000;

/// Several times any GPU's cache.
const FLUSH_BYTES: usize = 256 << 20;

/// How long one run took on the device.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// The time that half of the runs beat.
    pub median: Duration,
    /// The shortest.
    pub fastest: Duration,
    /// The longest.
    pub slowest: Duration,
    /// How many were timed.
    pub runs: usize,
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { median, fastest, slowest, runs } = self;
        write!(f, "{median:.1?} (from {fastest:.1?} to {slowest:.1?} in {runs} runs)")
    }
}

/// Times what `queue` puts on this thread's default stream, with the default [`Timer`].
///
/// ```
/// use ironwarp::prelude::*;
/// ironwarp::enable!();
///
/// let x = NdArray::full([1000], 1.0_f32)?;
/// println!("a sum takes {}", ironwarp::tuning::time(|| x.sum())?);
/// # Ok::<(), ironwarp::Error>(())
/// ```
pub fn time<R>(queue: impl FnMut() -> Result<R>) -> Result<Timing> {
    Timer::new().time(queue)
}

/// How to time a closure. It runs that to load its kernels and to warm the device up, and then many times between events.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Timer {
    budget: Duration,
    is_cold: bool,
}

impl Default for Timer {
    fn default() -> Self {
        Self::new()
    }
}

impl Timer {
    /// One that times runs for about 100 ms, with whatever the last left in the device's cache.
    pub const fn new() -> Self {
        Self { budget: Duration::from_millis(100), is_cold: false }
    }

    /// Sets about how long the timed runs take together. There are from 5 to 1,000, after a quarter as many to warm up.
    pub const fn budget(self, budget: Duration) -> Self {
        Self { budget, ..self }
    }

    /// Whether to empty a GPU's cache before each run, by writing 256 MiB.
    pub const fn cold_cache(self, is_cold: bool) -> Self {
        Self { is_cold, ..self }
    }

    /// Times what `queue` puts on this thread's default stream. A kernel's panic is an error.
    pub fn time<R>(self, queue: impl FnMut() -> Result<R>) -> Result<Timing> {
        self.time_after(|| Ok(()), queue)
    }

    /// The same, where each run follows what `prepare` queues, which is not timed.
    pub fn time_after<R>(
        self,
        mut prepare: impl FnMut() -> Result<()>,
        mut queue: impl FnMut() -> Result<R>,
    ) -> Result<Timing> {
        let stream = Stream::current()?;
        let has_cache = !stream.gpu().is_simulated() && !stream.gpu().is_emulated();
        let mut flush = DeviceBuffer::<u8>::unspecified(if self.is_cold && has_cache {
            FLUSH_BYTES
        } else {
            0
        })?;
        let mut run = |count: u32| -> Result<Vec<Duration>> {
            let one = |_| -> Result<[Event; 2]> {
                prepare().and_then(|()| flush.fill(0, &stream))?;
                Ok([stream.record()?, queue().and_then(|_| stream.record())?])
            };
            // All are queued before any is waited for, so that the device stays busy.
            let events: Vec<_> = (0..count).map(one).collect::<Result<_>>()?;
            events.iter().map(|[start, end]| end.elapsed_since(start)).collect()
        };
        let estimate = run(2)?[1];
        let count =
            (self.budget.div_duration_f64(estimate) as u32).clamp(*RUNS.start(), *RUNS.end());
        let mut times = run(count / 4 + count)?.split_off(count as usize / 4);
        times.sort_unstable();
        let runs = times.len();
        Ok(Timing { median: times[runs / 2], fastest: times[0], slowest: times[runs - 1], runs })
    }
}
