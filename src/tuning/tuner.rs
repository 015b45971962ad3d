//! Chooses among candidates, and remembers the choice.

use super::{Results, Timer};
use crate::{Error, Gpu, Graph, Result, Stream, TuningError};
use ironwarp_host::expansion::{Contest, Snapshot};
use std::{
    fmt::Debug,
    sync::{Mutex, PoisonError},
    time::Duration,
};

/// Finds the fastest of some *candidates*, such as a kernel's const arguments and launch shapes, for each key and device.
///
/// ```
/// use ironwarp::{prelude::*, tuning::Tuner};
///
/// #[kernel]
/// fn double(x: Out<f32>) {
///     x.each().for_each(|(_, x)| *x *= 2.0);
/// }
///
/// static TUNER: Tuner = Tuner::new("double");
///
/// let (len, mut x) = (512, DeviceBuffer::from_slice(&[1.0; 512])?);
/// TUNER.launch(len, &[64, 256], &mut x, |&block, x| launch!(double[len / block, block](x)))?;
/// assert_eq!(x.to_vec()?, [2.0; 512]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct Tuner {
    name: &'static str,
    tolerance: f64,
    timer: Timer,
    /// Each device, with the descriptions of a key and its candidates, and the winner's number.
    winners: Mutex<Vec<(Gpu, String, usize)>>,
}

impl Tuner {
    /// One whose winners are kept in the cache under this name.
    pub const fn new(name: &'static str) -> Self {
        let timer = Timer::new().budget(Duration::from_millis(20));
        Self { name, tolerance: 1e-4, timer, winners: Mutex::new(Vec::new()) }
    }

    /// Sets how far candidates' floats may differ, as a share of the largest in their output. It is otherwise 10⁻⁴.
    pub const fn tolerance(mut self, tolerance: f64) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// Sets how each candidate is timed, which is otherwise for about 20 ms.
    pub const fn timer(mut self, timer: Timer) -> Self {
        self.timer = timer;
        self
    }

    /// Calls `queue` for the fastest candidate, and gives that. All memory ends as that one call leaves it.
    ///
    /// For a new `key`, it first captures `queue` as a [`Graph`] for each candidate, and runs each from the same data. One
    /// that exceeds the device's limits is left out. If another fails, or leaves other `results`, that is an error.
    /// Keys and candidates are told apart by what `Debug` shows.
    pub fn launch<'c, C: Debug, R: Results>(
        &self,
        key: impl Debug,
        candidates: &'c [C],
        mut results: R,
        mut queue: impl FnMut(&C, &mut R) -> Result<()>,
    ) -> Result<&'c C> {
        let (gpu, terms) = (crate::gpus()?.current(), format!("{:?}", (key, candidates)));
        let winners = || self.winners.lock().unwrap_or_else(PoisonError::into_inner);
        let known = winners().iter().find(|it| it.0 == gpu && it.1 == terms).map(|it| it.2);
        let number = match known.filter(|&number| number < candidates.len()) {
            Some(number) => number,
            None => {
                let contest = Contest::new(gpu, &[self.name, &terms]);
                let kept = contest.winner()?.and_then(|it| {
                    candidates.iter().position(|candidate| format!("{candidate:?}") == it)
                });
                let number =
                    kept.map_or_else(|| self.race(candidates, &mut results, &mut queue), Ok)?;
                if kept.is_none() {
                    contest.keep(&format!("{:?}", candidates[number]))?;
                }
                winners().push((gpu, terms, number));
                number
            }
        };
        queue(&candidates[number], &mut results).map(|()| &candidates[number])
    }

    /// The number of the fastest. It leaves all memory as it was.
    fn race<C: Debug, R: Results>(
        &self,
        candidates: &[C],
        results: &mut R,
        queue: &mut impl FnMut(&C, &mut R) -> Result<()>,
    ) -> Result<usize> {
        let (tuner, stream) = (self.name, Stream::current()?);
        let (mut reference, mut times, mut refusal) = (None, Vec::new(), None);
        for (number, candidate) in candidates.iter().enumerate() {
            let graph = match Graph::capture(|| queue(candidate, results)) {
                Err(error @ (Error::Limit { .. } | Error::WrongGeneration { .. })) => {
                    refusal.get_or_insert(error);
                    continue;
                }
                captured => captured?,
            };
            let snapshot = Snapshot::of(&graph)?;
            let mut try_out = || {
                let found = graph.launch(&stream).and_then(|()| results.fetch())?;
                match &reference {
                    None => reference = Some((candidate, found)),
                    Some((first, expected)) => {
                        if let Some((output, element)) =
                            R::difference(expected, &found, self.tolerance)
                        {
                            let (first, other) = (format!("{first:?}"), format!("{candidate:?}"));
                            return Err(TuningError::Disagreement {
                                tuner,
                                first,
                                other,
                                output,
                                element,
                            }
                            .into());
                        }
                    }
                }
                self.timer.time_after(|| snapshot.restore(), || graph.launch(&stream))
            };
            let timing = try_out();
            snapshot.restore()?;
            times.push((timing?.median, number));
        }
        let no_winner = || refusal.unwrap_or(TuningError::NoCandidates { tuner }.into());
        times.into_iter().min().map(|(_, number)| number).ok_or_else(no_winner)
    }
}
