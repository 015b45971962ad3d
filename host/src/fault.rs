//! The failure of a running kernel.

use ironwarp_abi::Dim3;
use std::fmt;

/// The failure of one of a kernel's threads. The launch's other threads ran on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelFault {
    /// The kernel's name.
    pub kernel: &'static str,
    /// What kind of failure it is.
    pub kind: FaultKind,
    /// What went wrong; for a panic, its message.
    pub message: String,
    /// Where it went wrong.
    pub location: Option<Location>,
    /// The block of the thread that failed.
    pub block: Dim3,
    /// The thread that failed. If several did, it is any one of them.
    pub thread: Dim3,
    /// How many later launches, from the same host thread on the same stream, failed as well.
    pub later_failures: u32,
}

/// The ways in which a thread can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// It panicked, as an index out of bounds does.
    Panic,
    /// It waits for threads that wait elsewhere. Only the simulator detects this.
    Deadlock,
    /// Its recursion used up the kernel's `stack_bytes`. Only a GPU detects this.
    StackOverflow,
    /// It aborted. On the simulator that ends the process.
    Abort,
    /// There was no memory to run it, or for it to allocate.
    OutOfMemory,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file, as `file!()` gives it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

pub(crate) fn out_of_heap(bytes: u64) -> (FaultKind, String) {
    let advice = "raise its size with `nrt::set_heap_size` or IRONWARP_HEAP_BYTES";
    (FaultKind::OutOfMemory, format!("the device's heap has no room for {bytes} bytes; {advice}"))
}

impl fmt::Display for KernelFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.kind == FaultKind::Panic { "panicked" } else { "failed" };
        write!(f, "kernel `{}` {verb}", self.kernel)?;
        if let Some(Location { file, line, column }) = &self.location {
            write!(f, " at {file}:{line}:{column}")?;
        }
        write!(f, " in block {}, thread {}: {}", self.block, self.thread, self.message)?;
        match self.later_failures {
            0 => Ok(()),
            1 => write!(f, " (1 later launch failed too)"),
            count => write!(f, " ({count} later launches failed too)"),
        }
    }
}
