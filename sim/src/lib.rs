//! Runs a grid on the CPU. Not a public interface.
//!
//! Blocks are spread over a pool of workers. Within a block, threads run one after another, and
//! one that must wait for others is suspended as a coroutine.

mod block;
mod cluster;
mod current;
mod deferred;
mod failure;
mod grid;
mod grid_barrier;
mod panics;
mod rendezvous;
mod shared;
mod stacks;

pub use current::{
    Position, barrier, cluster_barrier, cluster_size, commit, complete, defer, dynamic_shared,
    grid_barrier, heap, in_block, is_shared, observe, out_of_heap, position, static_shared,
    wait_for_change, warp,
};
pub use deferred::Engine;
pub use failure::{Cause, Failure, SourceLocation};
pub use grid::{HeapAccess, max_waiting_threads, run};
pub use rendezvous::{BarrierOp, WarpOp};

/// A memory operation that other threads can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A plain load or store.
    Access,
    /// An atomic operation. A spin-wait consists of these.
    Atomic,
    /// A memory fence.
    Fence,
}
