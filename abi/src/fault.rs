//! How a GPU thread that panics tells the host, without harming the context.

use crate::Dim3;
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
    /// Greater than that of every earlier launch with the same record.
    pub ticket: u64,
    /// The host's number for the kernel.
    pub kernel: u64,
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
}

/// Lives in mapped host memory, so that checking for a fault needs no copy.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FaultReport {
    /// Launches that failed since the host last cleared this. The other fields describe the first.
    pub failures: u32,
    /// A [`FaultKind`].
    pub kind: u32,
    /// From the [`LaunchContext`].
    pub ticket: u64,
    /// From the [`LaunchContext`].
    pub kernel: u64,
    /// The block of the thread that failed.
    pub block: Dim3,
    /// The thread that failed.
    pub thread: Dim3,
    /// The source file.
    pub file: RawText,
    /// The source line.
    pub line: u32,
    /// The source column.
    pub column: u32,
    /// Two words whose meaning depends on `kind`.
    pub details: [u64; 2],
}

/// What [`FaultReport::details`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum FaultKind {
    /// The index and the length.
    OutOfBounds,
    /// The fields of a [`RawText`].
    Message,
    /// Nothing, and the location means nothing either.
    StackOverflow,
}

/// A string among a module's constants, which the host copies from the device.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawText {
    /// Its device address.
    pub address: u64,
    /// Its length in bytes.
    pub len: u64,
}
