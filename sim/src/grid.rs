//! Spreads a grid's blocks over the workers.

use crate::{
    Cause, Failure,
    block::{Block, Progress},
    cluster::Cluster,
    current,
    grid_barrier::{Arrival, GridBarrier},
    panics, stacks,
};
use ironwarp_abi::{Dim3, Entry, Geometry, Heap, MAX_BLOCK_THREADS, RawArgument};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::{
    io, mem,
    num::NonZero,
    rc::Rc,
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

/// The most threads of one launch that can wait at once. As many again are left to other launches.
pub fn max_waiting_threads() -> usize {
    stacks::budget() / 2
}

/// What a launch allocates from.
#[derive(Clone, Copy)]
pub struct HeapAccess {
    /// The device's heap.
    pub heap: *const Heap,
    /// The launch's ticket.
    pub owner: u64,
}

/// A kernel and its arguments, valid until [`run`] returns.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub(crate) geometry: Geometry,
    /// The blocks in a cluster.
    pub(crate) cluster: u32,
    pub(crate) heap: Option<HeapAccess>,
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
/// The heap must be whole.
pub unsafe fn run(
    entry: Entry,
    arguments: &[RawArgument],
    geometry: Geometry,
    cluster: u32,
    heap: Option<HeapAccess>,
) -> Result<(), Failure> {
    let Some(workers) = &*WORKERS else {
        let (block, thread) = Default::default();
        return Err(Failure { block, thread, location: None, cause: Cause::OutOfMemory });
    };
    panics::install_hook();
    // Its first use allocates, which must not count as a kernel's doing.
    _ = io::stdout();
    let launch = Launch { geometry, cluster, heap, entry, arguments: arguments.as_ptr() };
    let shared = Arc::new((AtomicU64::new(0), GridBarrier::new(geometry.blocks())));
    let (sender, failures) = mpsc::channel();
    for _ in 0..geometry.blocks().min(workers.current_num_threads() as u64) {
        let (shared, sender) = (Arc::clone(&shared), sender.clone());
        workers.spawn(move || _ = sender.send(work(launch, &shared.0, &shared.1)));
    }
    drop(sender);
    let first = failures.iter().flatten().fold(None, |a, b| Some(Failure::first_of(a, b)));
    first.map_or(Ok(()), Err)
}

/// Runs blocks until none is left, and returns the first failure among them.
fn work(launch: Launch, next_block: &AtomicU64, barrier: &GridBarrier) -> Option<Failure> {
    let grid = launch.geometry.grid;
    let admit = || {
        let first = next_block.fetch_add(launch.cluster.into(), Ordering::Relaxed);
        let cluster = Rc::new(Cluster::new(launch.cluster, launch.geometry.shared_bytes as usize));
        let numbers = first..launch.geometry.blocks().min(first + u64::from(launch.cluster));
        numbers.map(move |number| Block::new(launch, unflatten(number, grid), Rc::clone(&cluster)))
    };
    let (mut resident, mut at_barrier) = (Vec::new(), Vec::<Block>::new());
    let mut ended = 0;
    let mut stalled_rounds = 0;
    let mut first = None::<Failure>;
    loop {
        let is_stalled = stalled_rounds >= ROUNDS_PER_ADMISSION;
        if resident.is_empty()
            || is_stalled && stacks::can_afford(launch.block_threads() * launch.cluster as usize)
        {
            resident.extend(admit());
            stalled_rounds = 0;
        } else if stalled_rounds == ROUNDS_BEFORE_NOTE
            && next_block.load(Ordering::Relaxed) < launch.geometry.blocks()
        {
            stacks::note_shortage();
        }
        if resident.is_empty() {
            let (waiting, ended) = (at_barrier.len() as u64, mem::take(&mut ended));
            let reply = barrier.arrive(Arrival { waiting, ended, has_failed: first.is_some() });
            if at_barrier.is_empty() {
                stacks::trim(MAX_BLOCK_THREADS as usize);
                return first;
            }
            at_barrier.iter_mut().for_each(|block| block.release_all(reply));
            resident.append(&mut at_barrier);
        }
        let before = (resident.len(), current::atomics_so_far());
        let mut next = 0;
        while let Some(block) = resident.get_mut(next) {
            let progress = block.round();
            if let Some(failure) = block.take_failure() {
                first = Some(Failure::first_of(first.take(), failure));
            }
            match progress {
                Progress::Running => next += 1,
                Progress::AtGridBarrier => at_barrier.push(resident.swap_remove(next)),
                Progress::Ended => {
                    resident.swap_remove(next);
                    ended += 1;
                }
            }
        }
        if resident.len() < before.0 {
            stalled_rounds = 0;
        } else if current::atomics_so_far() > before.1 {
            stalled_rounds = stalled_rounds.saturating_add(1);
        }
    }
}
