//! Schedules the threads of one block.
//!
//! A fiber runs threads back to back until one of them waits; only then is another fiber started.
//! So a kernel that never waits costs one call for each thread.

use crate::{
    BarrierOp, Cause, Failure, Position, SourceLocation, WarpOp,
    cluster::Cluster,
    current,
    deferred::Deferred,
    grid::{Launch, unflatten},
    panics,
    rendezvous::{Tally, WarpOps},
    shared::SharedMemory,
    stacks,
};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use ironwarp_abi::{Dim3, WARP_SIZE};
use std::{
    array,
    cell::{Cell, RefCell},
    mem,
    panic::{self, AssertUnwindSafe, Location},
    rc::Rc,
};

const WARP: usize = WARP_SIZE as usize;

/// Why a thread is suspended, and where.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) kind: WaitKind,
    pub(crate) location: &'static Location<'static>,
}

#[derive(Clone, Copy)]
pub(crate) enum WaitKind {
    Barrier(BarrierOp),
    Cluster,
    Grid,
    /// The word is borrowed by the thread that waits.
    Change {
        word: *const Cell<u32>,
        from: u32,
    },
    Warp {
        mask: u32,
        op: WarpOp,
    },
    /// The thread only lets others run.
    Turn,
}

#[derive(Clone, Copy)]
pub(crate) enum Reply {
    Continue(u32),
    /// The wait can never end: unwind.
    Abandon,
}

/// Where a block stands after a round.
pub(crate) enum Progress {
    Running,
    AtGridBarrier,
    Ended,
}

type Fiber = Coroutine<Reply, Wait, ()>;

/// What a block's fibers share with its scheduler.
pub(crate) struct BlockState {
    pub(crate) launch: Launch,
    block_idx: Dim3,
    /// Threads below this number have started.
    started: Cell<usize>,
    failure: Cell<Option<Failure>>,
    has_failed: Cell<bool>,
    pub(crate) cluster: Rc<Cluster>,
    pub(crate) deferred: RefCell<Deferred>,
}

impl BlockState {
    pub(crate) fn shared(&self) -> &RefCell<SharedMemory> {
        &self.cluster.memories[(self.block_idx.x % self.launch.cluster) as usize]
    }

    fn run_threads(&self, yielder: &Yielder<Reply, Wait>) {
        let geometry = self.launch.geometry;
        while self.started.get() < self.launch.block_threads() {
            let thread = self.started.replace(self.started.get() + 1);
            let position = Position {
                thread_idx: unflatten(thread as u64, geometry.block),
                block_idx: self.block_idx,
                block_dim: geometry.block,
                grid_dim: geometry.grid,
                threads: geometry.threads(),
            };
            let outcome = current::enter(position, thread, self, yielder, || {
                panic::catch_unwind(AssertUnwindSafe(|| self.launch.run_thread()))
            });
            let Some(payload) = outcome.err().filter(|it| !it.is::<Reply>()) else { continue };
            match payload.downcast::<Cause>() {
                Ok(cause) => self.fail(thread, None, *cause),
                Err(payload) => {
                    let (location, message) = panics::describe(&*payload);
                    self.fail(thread, location, Cause::Panic(message));
                }
            }
        }
    }

    /// Only a block's first failure is kept, as it may be the cause of the others.
    fn fail(&self, thread: usize, location: Option<SourceLocation>, cause: Cause) {
        if !self.has_failed.replace(true) {
            let thread = unflatten(thread as u64, self.launch.geometry.block);
            self.failure.set(Some(Failure { block: self.block_idx, thread, location, cause }));
        }
    }
}

struct Suspended {
    fiber: Fiber,
    wait: Wait,
    /// Set once the wait is over.
    reply: Option<Reply>,
}

pub(crate) struct Block {
    state: Rc<BlockState>,
    /// Indexed by thread. Between rounds, a thread with no entry has ended.
    suspended: Vec<Option<Suspended>>,
    /// The generation of the cluster's barrier that it waits to pass.
    at_cluster_barrier: Option<u64>,
}

impl Block {
    pub(crate) fn new(launch: Launch, block_idx: Dim3, cluster: Rc<Cluster>) -> Self {
        let state = BlockState {
            launch,
            block_idx,
            started: Cell::new(0),
            failure: Cell::new(None),
            has_failed: Cell::new(false),
            cluster,
            deferred: RefCell::default(),
        };
        Self { state: Rc::new(state), suspended: Vec::new(), at_cluster_barrier: None }
    }

    pub(crate) fn take_failure(&self) -> Option<Failure> {
        self.state.failure.take()
    }

    /// Runs every thread that can run until it ends or waits, then settles the waits.
    pub(crate) fn round(&mut self) -> Progress {
        self.start_threads();
        for thread in 0..self.suspended.len() {
            if let Some(Suspended { fiber, reply: Some(reply), .. }) =
                self.suspended[thread].take_if(|suspended| suspended.reply.is_some())
            {
                self.suspended[thread] = resume(fiber, reply);
            }
        }
        if self.waits().next().is_none() {
            self.state.deferred.borrow_mut().complete_all();
            self.state.cluster.leave();
            return Progress::Ended;
        }
        if self.waits().all(|kind| matches!(kind, WaitKind::Cluster)) {
            self.meet_cluster();
            return Progress::Running;
        }
        if self.waits().all(|kind| matches!(kind, WaitKind::Grid)) {
            return Progress::AtGridBarrier;
        }
        let met = self.release_warps() || self.release_barrier();
        if !(self.release_turns() || met) {
            self.abandon_deadlock();
        }
        Progress::Running
    }

    pub(crate) fn release_all(&mut self, reply: Reply) {
        self.release(|_| Some(reply));
    }

    fn meet_cluster(&mut self) {
        let cluster = &self.state.cluster;
        if *self.at_cluster_barrier.get_or_insert_with(|| cluster.arrive()) < cluster.generation() {
            self.at_cluster_barrier = None;
            self.release_all(Reply::Continue(0));
        }
    }

    fn start_threads(&mut self) {
        let threads = self.state.launch.block_threads();
        while self.state.started.get() < threads {
            let Ok(stack) = stacks::take() else {
                self.state.fail(self.state.started.replace(threads), None, Cause::OutOfMemory);
                return;
            };
            let state = Rc::clone(&self.state);
            let fiber = Fiber::with_stack(stack, move |yielder, _| state.run_threads(yielder));
            if let Some(suspended) = resume(fiber, Reply::Continue(0)) {
                // It is the latest thread to start that waits; those before it have ended.
                self.suspended.resize_with(self.state.started.get() - 1, || None);
                self.suspended.push(Some(suspended));
            }
        }
    }

    fn waits(&self) -> impl Iterator<Item = WaitKind> {
        self.suspended.iter().flatten().map(|suspended| suspended.wait.kind)
    }

    fn release_warps(&mut self) -> bool {
        let mut released = false;
        for lanes in self.suspended.chunks_mut(WARP) {
            for lane in 0..lanes.len() {
                if let Some(ops) = meeting(lanes, lane) {
                    for (suspended, op) in lanes.iter_mut().zip(ops) {
                        if let (Some(suspended), Some(op)) = (suspended, op) {
                            suspended.reply = Some(Reply::Continue(op.result(&ops)));
                        }
                    }
                    released = true;
                }
            }
        }
        released
    }

    fn release_barrier(&mut self) -> bool {
        let tally = self.waits().try_fold(Tally::default(), |tally, kind| match kind {
            WaitKind::Barrier(op) => Some(tally.with(op)),
            _ => None,
        });
        tally.is_some_and(|tally| {
            self.release(|kind| match kind {
                WaitKind::Barrier(op) => Some(Reply::Continue(tally.result(op))),
                _ => None,
            })
        })
    }

    fn release_turns(&mut self) -> bool {
        let is_over = |kind| match kind {
            // SAFETY: the thread that borrows it is suspended.
            WaitKind::Change { word, from } => unsafe { &*word }.get() != from,
            other => matches!(other, WaitKind::Turn),
        };
        self.release(|kind| is_over(kind).then_some(Reply::Continue(0)))
    }

    fn abandon_deadlock(&mut self) {
        let stuck =
            self.suspended.iter().enumerate().find_map(|(t, s)| Some((t, s.as_ref()?.wait)));
        if let Some((thread, wait)) = stuck {
            self.state.fail(thread, Some(wait.location.into()), Cause::Deadlock);
        }
        self.release_all(Reply::Abandon);
    }

    /// Ends the waits for which `reply` has one, and tells whether there were any.
    fn release(&mut self, reply: impl Fn(WaitKind) -> Option<Reply>) -> bool {
        let mut released = false;
        for suspended in self.suspended.iter_mut().flatten() {
            if let Some(reply) = reply(suspended.wait.kind) {
                suspended.reply = Some(reply);
                released = true;
            }
        }
        released
    }
}

fn resume(mut fiber: Fiber, reply: Reply) -> Option<Suspended> {
    match fiber.resume(reply) {
        CoroutineResult::Yield(wait) => Some(Suspended { fiber, wait, reply: None }),
        CoroutineResult::Return(()) => {
            stacks::give_back(fiber.into_stack());
            None
        }
    }
}

/// The parts in the warp operation that `lane` waits in, if all of its lanes have arrived.
fn meeting(lanes: &[Option<Suspended>], lane: usize) -> Option<WarpOps> {
    let pending = |suspended: &Suspended| match suspended.wait.kind {
        WaitKind::Warp { mask, op } if suspended.reply.is_none() => Some((mask, op)),
        _ => None,
    };
    let (mask, op) = pending(lanes[lane].as_ref()?)?;
    let mut ops: WarpOps = array::from_fn(|_| None);
    for (other, suspended) in lanes.iter().enumerate().filter(|(other, _)| mask >> other & 1 == 1) {
        let Some(suspended) = suspended else { continue };
        let (their_mask, their_op) = pending(suspended)?;
        if their_mask != mask || mem::discriminant(&their_op) != mem::discriminant(&op) {
            return None;
        }
        ops[other] = Some(their_op);
    }
    Some(ops)
}
