//! Under `IRONWARP_PROFILE`, times each launch, and prints each kernel's total as the process ends.

use crate::{
    backend::{Call, Compiled, Launcher, Marker, Purpose, Queue, Receipt, Stored, Ticket},
    error::Result,
    locks::lock,
    note::note,
    settings,
};
use std::{
    collections::{BTreeMap, VecDeque},
    fmt::Write,
    sync::{Arc, Mutex},
};

/// A graph runs as one, so its kernels are not told apart.
const GRAPHS: &str = "(graphs)";

static PROFILE: Mutex<Profile> =
    Mutex::new(Profile { running: VecDeque::new(), totals: BTreeMap::new() });

struct Profile {
    /// Each launch's name, start and end.
    running: VecDeque<(&'static str, [Box<dyn Marker>; 2])>,
    /// Each name's launches and seconds.
    totals: BTreeMap<&'static str, (u64, f64)>,
}

impl Profile {
    /// Adds up the oldest launches, for as long as `has_ended` says so of their ends.
    fn collect(&mut self, has_ended: impl Fn(&dyn Marker) -> bool) {
        while let Some((name, [start, end])) =
            self.running.pop_front_if(|(_, [_, end])| has_ended(&**end))
        {
            let (count, seconds) = self.totals.entry(name).or_default();
            // It fails only if the context is lost.
            (*count, *seconds) = (*count + 1, *seconds + end.seconds_since(&*start).unwrap_or(0.0));
        }
    }
}

/// The queue's launcher, which is timed if the program asks for that.
pub(super) fn launcher(queue: &Arc<dyn Queue>) -> Result<Box<dyn Launcher>> {
    let inner = Arc::clone(queue).launcher()?;
    Ok(if settings::get()?.profiles {
        Box::new(Timed { inner, queue: Arc::clone(queue) })
    } else {
        inner
    })
}

struct Timed {
    inner: Box<dyn Launcher>,
    queue: Arc<dyn Queue>,
}

impl Timed {
    fn time(
        &mut self,
        name: &'static str,
        launch: impl FnOnce(&mut dyn Launcher) -> Result<Option<Receipt>>,
    ) -> Result<Option<Receipt>> {
        let start = self.queue.mark(Purpose::Timing)?;
        let receipt = launch(&mut *self.inner)?;
        // The receipt must not be lost.
        if let Ok(end) = self.queue.mark(Purpose::Timing) {
            let mut profile = lock(&PROFILE);
            profile.running.push_back((name, [start, end]));
            profile.collect(|end| end.is_reached().unwrap_or(true));
        }
        Ok(receipt)
    }
}

impl Launcher for Timed {
    unsafe fn launch(&mut self, call: &Call<'_>, ticket: Ticket) -> Result<Option<Receipt>> {
        // SAFETY: the caller's promise.
        self.time(call.function.name, |inner| unsafe { inner.launch(call, ticket) })
    }

    unsafe fn replay(
        &mut self,
        commands: &[Stored],
        compiled: &mut Compiled,
    ) -> Result<Option<Receipt>> {
        // SAFETY: the caller's promise.
        self.time(GRAPHS, |inner| unsafe { inner.replay(commands, compiled) })
    }

    fn flush_output(&mut self) -> Result<()> {
        self.inner.flush_output()
    }
}

/// It waits for the launches that have been timed.
pub(super) fn print() {
    let mut profile = lock(&PROFILE);
    profile.collect(|end| {
        _ = end.wait();
        true
    });
    let mut rows = Vec::from_iter(&profile.totals);
    rows.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));
    let mut table = format!("{:>12} {:>10} {:>12}  kernel", "total, ms", "launches", "mean, µs");
    for &(name, &(count, seconds)) in &rows {
        _ = write!(
            table,
            "\n{:12.3} {count:10} {:12.1}  {name}",
            seconds * 1e3,
            seconds * 1e6 / count as f64
        );
    }
    if !rows.is_empty() {
        note(format_args!("the time that each kernel took on its device\n{table}"));
    }
}
