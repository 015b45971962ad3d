//! The calls that a kernel thread makes into the simulator.

use crate::{
    BarrierOp, Cause, Engine, Event, HeapAccess, WarpOp,
    block::{BlockState, Reply, Wait, WaitKind},
    deferred::Groups,
};
use corosensei::Yielder;
use ironwarp_abi::Dim3;
use std::{
    alloc::Layout,
    any::TypeId,
    cell::Cell,
    panic::{self, Location},
    ptr::NonNull,
    sync::atomic::{self, Ordering},
    thread,
};

/// Atomic operations after which other threads get a turn. It is prime, so that a loop does not
/// always stop at the same step, such as the one where it holds a lock.
const ATOMICS_PER_TURN: u64 = 251;

/// Where a thread stands in its launch.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// The thread within its block.
    pub thread_idx: Dim3,
    /// The block within the grid.
    pub block_idx: Dim3,
    /// Threads in a block.
    pub block_dim: Dim3,
    /// Blocks in the grid.
    pub grid_dim: Dim3,
    /// Threads in the launch.
    pub threads: u64,
}

/// The kernel thread that has the worker at present.
#[derive(Clone, Copy)]
struct Running {
    position: Position,
    /// Its number in the block.
    thread: usize,
    block: NonNull<BlockState>,
    yielder: NonNull<Yielder<Reply, Wait>>,
}

thread_local! {
    static RUNNING: Cell<Option<Running>> = const { Cell::new(None) };
    static ATOMICS: Cell<u64> = const { Cell::new(0) };
}

/// Runs `body` as the kernel thread at `position`. It must not unwind.
#[inline]
pub(crate) fn enter<R>(
    position: Position,
    thread: usize,
    block: &BlockState,
    yielder: &Yielder<Reply, Wait>,
    body: impl FnOnce() -> R,
) -> R {
    RUNNING.set(Some(Running { position, thread, block: block.into(), yielder: yielder.into() }));
    let result = body();
    RUNNING.set(None);
    result
}

/// The atomic operations that this worker has ever run.
pub(crate) fn atomics_so_far() -> u64 {
    ATOMICS.get()
}

pub(crate) fn in_kernel() -> bool {
    RUNNING.get().is_some()
}

#[inline]
#[track_caller]
fn running() -> Running {
    RUNNING.get().expect("this ironwarp function works only inside a kernel")
}

/// Runs the simulator's own code, whose allocations are not the kernel's.
#[track_caller]
fn with_block<R>(body: impl FnOnce(&BlockState) -> R) -> R {
    let running = running();
    RUNNING.set(None);
    // SAFETY: `enter` borrows the block for as long as its thread runs.
    let result = body(unsafe { running.block.as_ref() });
    RUNNING.set(Some(running));
    result
}

/// Ends the thread, without calling the panic hook.
fn unwind(reason: impl Send + 'static) -> ! {
    panic::resume_unwind(with_block(|_| Box::new(reason)))
}

#[track_caller]
fn wait(kind: WaitKind) -> u32 {
    let running = running();
    // A GPU thread that panics runs no destructors, so one that runs here must not take part.
    if thread::panicking() {
        return 0;
    }
    RUNNING.set(None);
    // SAFETY: `enter` borrows the yielder, and we are on the coroutine that it belongs to.
    let yielder = unsafe { running.yielder.as_ref() };
    let reply = yielder.suspend(Wait { kind, location: Location::caller() });
    RUNNING.set(Some(running));
    match reply {
        Reply::Continue(result) => result,
        Reply::Abandon => unwind(Reply::Abandon),
    }
}

/// The calling thread's position.
#[inline]
#[track_caller]
pub fn position() -> Position {
    running().position
}

/// Waits for every thread of the block that has not ended.
#[track_caller]
pub fn barrier(op: BarrierOp) -> u32 {
    wait(WaitKind::Barrier(op))
}

/// Waits for every thread of the launch that has not ended. Ends this one if any has failed.
#[track_caller]
pub fn grid_barrier() {
    wait(WaitKind::Grid);
}

/// The heap, if this is a thread of a kernel that has one.
#[inline]
pub fn heap() -> Option<HeapAccess> {
    // SAFETY: `enter` borrows the block for as long as `RUNNING` names it.
    unsafe { RUNNING.get()?.block.as_ref() }.launch.heap
}

/// Fails the thread, for which the heap has no room.
pub fn out_of_heap(bytes: usize) -> ! {
    unwind(Cause::OutOfHeap(bytes))
}

/// Waits for every lane in `mask` that has not ended.
#[track_caller]
pub fn warp(mask: u32, op: WarpOp) -> u32 {
    wait(WaitKind::Warp { mask, op })
}

/// Takes note of a memory operation, and lets other threads run if this one may be spinning.
#[inline]
#[track_caller]
pub fn observe(event: Event) {
    match event {
        Event::Access => {}
        Event::Fence => {
            running();
            atomic::fence(Ordering::SeqCst);
        }
        Event::Atomic => {
            let count = ATOMICS.get() + 1;
            ATOMICS.set(count);
            if count.is_multiple_of(ATOMICS_PER_TURN) && in_kernel() {
                wait(WaitKind::Turn);
            }
        }
    }
}

/// This block's memory for one `shared!` site. It calls `start` on that if it is new.
#[track_caller]
pub fn static_shared(site: TypeId, layout: Layout, start: impl FnOnce(NonNull<u8>)) -> NonNull<u8> {
    with_block(|block| block.shared().borrow_mut().site(site, layout, start))
}

/// This block's dynamic shared memory.
#[track_caller]
pub fn dynamic_shared() -> NonNull<[u8]> {
    with_block(|block| block.shared().borrow_mut().dynamic())
}

/// Whether it is in this block's shared memory.
#[track_caller]
pub fn is_shared(address: *const u8) -> bool {
    with_block(|block| block.shared().borrow().contains(address))
}

/// The blocks in a cluster.
#[track_caller]
pub fn cluster_size() -> u32 {
    with_block(|block| block.launch.cluster)
}

/// Waits for every thread of the cluster that has not ended.
#[track_caller]
pub fn cluster_barrier() {
    wait(WaitKind::Cluster);
}

/// What matches an address in this block's shared memory, in the cluster's block number `rank`.
#[track_caller]
pub fn in_block(address: *const u8, rank: u32) -> *const u8 {
    with_block(|block| {
        let ours = block.shared().borrow();
        // Only this block's own is borrowed already.
        let theirs = block.cluster.memories[rank as usize].try_borrow_mut().ok();
        theirs.and_then(|mut it| ours.counterpart(address, &mut it)).unwrap_or(address)
    })
}

/// Waits until another thread of the block has changed `word`.
#[track_caller]
pub fn wait_for_change(word: &Cell<u32>) {
    wait(WaitKind::Change { word, from: word.get() });
}

#[track_caller]
fn with_groups(engine: Engine, body: impl FnOnce(&mut Groups)) {
    let thread = running().thread;
    with_block(|block| body(block.deferred.borrow_mut().groups(engine, thread)));
}

/// Adds a copy to the engine's open group.
#[track_caller]
pub fn defer(engine: Engine, copy: impl FnOnce() + 'static) {
    with_groups(engine, |groups| groups.open.push(Box::new(copy)));
}

/// Closes the engine's open group.
#[track_caller]
pub fn commit(engine: Engine) {
    with_groups(engine, Groups::commit);
}

/// Runs the engine's closed groups, other than the latest `pending`.
#[track_caller]
pub fn complete(engine: Engine, pending: u32) {
    with_groups(engine, |groups| groups.complete(pending as usize));
}
