//! Spreads a grid's blocks over the workers.

use crate::{Cause, Failure, block::Block, current, panics, stacks};
use ironwarp_abi::{Dim3, Entry, Geometry, MAX_BLOCK_THREADS, RawArgument};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::{
    num::NonZero,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
};

/// Rounds with atomic operations and no finished block, after which a worker takes on another block
/// in case that is what its threads wait for.
const ROUNDS_PER_ADMISSION: u32 = 16;

/// Such rounds after which it says that it cannot.
const ROUNDS_BEFORE_NOTE: u32 = 256;

/// A pool of our own: a worker of the program's pool could steal a job that launches.
static WORKERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let affordable = stacks::budget() / MAX_BLOCK_THREADS as usize;
    ThreadPoolBuilder::new()
        .num_threads(cores.min(affordable).max(1))
        .thread_name(|number| format!("ironwarp-sim-{number}"))
        .build()
        .ok()
});

/// A kernel and its arguments, valid until [`run`] returns.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub(crate) geometry: Geometry,
    entry: Entry,
    arguments: *const RawArgument,
}

// SAFETY: `run`'s caller promises arguments that any number of threads may use at once.
unsafe impl Send for Launch {}

impl Launch {
    pub(crate) fn block_threads(&self) -> usize {
        self.geometry.block_threads() as usize
    }

    #[inline]
    pub(crate) fn run_thread(&self) {
        // SAFETY: `run`'s caller vouches for the arguments, and `run` outlasts every thread.
        unsafe { (self.entry)(self.arguments) }
    }
}

/// The position whose number, with `x` fastest, is `number`.
#[inline]
pub(crate) fn unflatten(number: u64, size: Dim3) -> Dim3 {
    let (width, height) = (u64::from(size.x), u64::from(size.y));
    if number < width {
        return Dim3 { x: number as u32, y: 0, z: 0 };
    }
    let row = number / width;
    Dim3 { x: (number % width) as u32, y: (row % height) as u32, z: (row / height) as u32 }
}

/// Runs every thread of a launch to its end. As on a GPU, one that fails does not stop the others.
///
/// # Safety
///
/// `arguments` must be those that `entry` expects, fit for all of the grid's threads at once.
pub unsafe fn run(
    entry: Entry,
    arguments: &[RawArgument],
    geometry: Geometry,
) -> Result<(), Failure> {
    let Some(workers) = &*WORKERS else {
        let (block, thread) = Default::default();
        return Err(Failure { block, thread, location: None, cause: Cause::OutOfMemory });
    };
    panics::install_hook();
    let launch = Launch { geometry, entry, arguments: arguments.as_ptr() };
    let next_block = Arc::new(AtomicU64::new(0));
    let (sender, failures) = mpsc::channel();
    for _ in 0..geometry.blocks().min(workers.current_num_threads() as u64) {
        let (next_block, sender) = (Arc::clone(&next_block), sender.clone());
        workers.spawn(move || _ = sender.send(work(launch, &next_block)));
    }
    drop(sender);
    let first = failures.iter().flatten().fold(None, |a, b| Some(Failure::first_of(a, b)));
    first.map_or(Ok(()), Err)
}

/// Runs blocks until none is left, and returns the first failure among them.
fn work(launch: Launch, next_block: &AtomicU64) -> Option<Failure> {
    let grid = launch.geometry.grid;
    let admit = || {
        let number = next_block.fetch_add(1, Ordering::Relaxed);
        (number < launch.geometry.blocks()).then(|| Block::new(launch, unflatten(number, grid)))
    };
    let mut resident = Vec::new();
    let mut stalled_rounds = 0;
    let mut first = None;
    loop {
        let is_stalled = stalled_rounds >= ROUNDS_PER_ADMISSION;
        if resident.is_empty() || is_stalled && stacks::can_afford(launch.block_threads()) {
            resident.extend(admit());
            stalled_rounds = 0;
        } else if stalled_rounds == ROUNDS_BEFORE_NOTE
            && next_block.load(Ordering::Relaxed) < launch.geometry.blocks()
        {
            stacks::note_shortage();
        }
        if resident.is_empty() {
            stacks::trim(MAX_BLOCK_THREADS as usize);
            return first;
        }
        let before = (resident.len(), current::atomics_so_far());
        resident.retain_mut(|block| {
            let is_running = block.round();
            if let Some(failure) = block.take_failure() {
                first = Some(Failure::first_of(first.take(), failure));
            }
            is_running
        });
        if resident.len() < before.0 {
            stalled_rounds = 0;
        } else if current::atomics_so_far() > before.1 {
            stalled_rounds = stalled_rounds.saturating_add(1);
        }
    }
}
