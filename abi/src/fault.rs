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
    /// launch's. The replays of one launch in a graph share one, which has [`IN_A_GRAPH`](Self::IN_A_GRAPH).
    pub ticket: u64,
    /// The address of its [`FaultReport`], which in a graph starts a [`ReplayReport`].
    pub report: u64,
    /// The device address of the [`Log`] to print to, if the kernel prints.
    pub output: u64,
}

impl LaunchContext {
    /// A bit of a ticket.
    pub const IN_A_GRAPH: u64 = 1 << 63;

    /// The number of fields.
    pub const WORDS: usize = size_of::<Self>() / size_of::<u64>();
}

/// Lives in device memory, where a million failing threads can contend for it cheaply.
#[repr(C)]
pub struct FaultRecord {
    /// The ticket of the latest launch that failed. The thread that raises it writes the report.
    pub latest_failure: AtomicU64,
    /// The state of the grid-wide barrier. The host zeroes it before each launch that has one.
    pub grid_barrier: AtomicU64,
    /// How many replays of graphs have ended.
    pub replays: u64,
    /// In mapped host memory.
    pub long_message: *mut LongMessage,
    /// A word of mapped host memory that each report sets, so that the host can learn of one with no wait.
    pub alarm: *mut u64,
}

/// One launch's failure. It lives in mapped host memory, so that checking for one needs no copy.
#[repr(C)]
pub struct FaultReport {
    /// 0 until a thread has filled in the rest, and again once the host has read that.
    pub is_filled: u64,
    /// The record's `replays` at the time.
    pub replay: u64,
    /// What happened, and where.
    pub site: FaultSite,
    /// What holds the message instead, unless it is null.
    pub long_message: *mut LongMessage,
    /// A panic's message.
    pub message: Log,
    /// The pieces of `message`.
    pub pieces: [Piece; Self::PIECES],
}

impl FaultReport {
    /// Enough for 256 bytes of text.
    pub const PIECES: usize = 17;
}

/// What a thread says of its failure, other than a message.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FaultSite {
    /// A [`FaultKind`].
    pub kind: u32,
    /// The source line.
    pub line: u32,
    /// The source column.
    pub column: u32,
    /// The thread's block, then the thread.
    pub position: [Dim3; 2],
    /// The address of the source file's name, among the module's constants, and its length.
    pub file: [u64; 2],
    /// Two words whose meaning depends on `kind`.
    pub details: [u64; 2],
}

/// Room for one long message at a time, among the launches that share a record.
#[repr(C)]
pub struct LongMessage {
    /// Not 0 from when a report has it until the host has read it.
    pub is_taken: u64,
    /// The message.
    pub message: Log,
    /// Its pieces.
    pub pieces: [Piece; Self::PIECES],
}

impl LongMessage {
    /// Enough for 16 KiB of text.
    pub const PIECES: usize = 1024;
}

/// The replays that can be told apart before the host has seen them end.
pub const REPLAY_MARKS: usize = 2048;

/// The failures of one launch in a graph.
#[repr(C)]
pub struct ReplayReport {
    /// That of the first replay to fail since the host last read it.
    pub report: FaultReport,
    /// Not 0 for each replay that has failed, by the record's `replays`, in a ring.
    pub marks: [u8; REPLAY_MARKS],
}

/// Why a thread failed, and what [`FaultSite::details`] holds. Only the first two have a location.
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
