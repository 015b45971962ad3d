//! Why a simulated launch failed.

use ironwarp_abi::Dim3;
use std::panic::Location;

/// The failure of one thread.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The thread's block.
    pub block: Dim3,
    /// The thread.
    pub thread: Dim3,
    /// Where it happened, unless another panic hook has displaced ours.
    pub location: Option<SourceLocation>,
    /// What happened.
    pub cause: Cause,
}

impl Failure {
    /// The failure to report of the two: the lowest thread's, so that runs agree.
    pub(crate) fn first_of(earlier: Option<Self>, other: Self) -> Self {
        let rank = |Self { block: b, thread: t, .. }: &Self| [b.z, b.y, b.x, t.z, t.y, t.x];
        earlier.filter(|earlier| rank(earlier) <= rank(&other)).unwrap_or(other)
    }
}

/// What went wrong.
#[derive(Clone, Debug)]
pub enum Cause {
    /// The thread panicked with this message.
    Panic(String),
    /// The thread waits for others that wait elsewhere.
    Deadlock,
    /// The system refused the memory to run the thread.
    OutOfMemory,
    /// The device's heap refused this many bytes.
    OutOfHeap(usize),
}

/// A place in the source.
#[derive(Clone, Debug)]
pub struct SourceLocation {
    /// The file.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

impl From<&Location<'_>> for SourceLocation {
    fn from(location: &Location<'_>) -> Self {
        Self { file: location.file().to_owned(), line: location.line(), column: location.column() }
    }
}
