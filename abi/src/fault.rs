//! How a GPU thread that panics tells the host, without harming the context.

use crate::{Dim3, Log, Piece};
use core::sync::atomic::AtomicU64;

/// The hidden last argument of every kernel. Each field is one 64-bit PTX parameter.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchContext {
    /// The threads in the launch.
    pub threads: u64,
    /// 1 if the grid and the block extend only along `x`, and otherwise 0.
    pub is_flat: u64,
    /// The device address of the [`FaultRecord`].
    pub faults: u64,
    /// Greater than that of every earlier launch with the same record, and equal to no other
    /// launch's. The replays of one launch in a graph share one.
    pub ticket: u64,
    /// The host's number for the kernel.
    pub kernel: u64,
    /// The device address of the [`Log`] to print to, if the kernel prints.
    pub output: u64,
}

impl LaunchContext {
    /// The number of fields.
    pub const WORDS: usize = size_of::<Self>() / size_of::<u64>();
}

/// Lives in device memory, where a million failing threads can contend for it cheaply.
#[repr(C)]
pub struct FaultRecord {
    /// The ticket of the latest launch that failed. The thread that raises it writes the report.
    pub latest_failure: AtomicU64,
    /// The report, as the device addresses it.
    pub report: *mut FaultReport,
    /// The state of the grid-wide barrier. The host zeroes it before each launch that has one.
    pub grid_barrier: AtomicU64,
}

/// Lives in mapped host memory, so that checking for a fault needs no copy.
#[repr(C)]
pub struct FaultReport {
    /// Launches that failed since the host last cleared this. The other fields describe the first.
    pub failures: u32,
    /// A [`FaultKind`].
    pub kind: u32,
    /// Those of the first and the latest launch that failed. They are written before `failures`,
    /// and the rest by the end of the first.
    pub tickets: [u64; 2],
    /// From the [`LaunchContext`].
    pub kernel: u64,
    /// The block of the thread that failed, then that thread.
    pub position: [Dim3; 2],
    /// The address of the source file's name, among the module's constants, and its length.
    pub file: [u64; 2],
    /// The source line.
    pub line: u32,
    /// The source column.
    pub column: u32,
    /// Two words whose meaning depends on `kind`.
    pub details: [u64; 2],
    /// A panic's message.
    pub message: Log,
    /// The pieces of `message`.
    pub pieces: [Piece; Self::PIECES],
}

impl FaultReport {
    /// Enough for 16 KiB of text.
    pub const PIECES: usize = 1024;
}

/// Why a thread failed, and what [`FaultReport::details`] holds. Only the first two have a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum FaultKind {
    /// The index and the length.
    OutOfBounds,
    /// A panic with a message.
    Panic,
    /// Its recursion used up its stack.
    StackOverflow,
    /// The size that the heap refused.
    OutOfHeap,
    /// It called `abort`.
    Abort,
    /// It reached code for a CPU feature that detection had said was absent.
    CpuFeature,
}

impl FaultKind {
    /// The kind whose discriminant is `number`.
    pub fn from_number(number: u32) -> Option<Self> {
        use FaultKind::*;
        [OutOfBounds, Panic, StackOverflow, OutOfHeap, Abort, CpuFeature]
            .get(number as usize)
            .copied()
    }
}
