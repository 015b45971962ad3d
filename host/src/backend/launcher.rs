//! Launches, and how each says whether it failed.

use super::{Call, Stored};
use crate::{error::Result, fault::KernelFault};
use ironwarp_abi::Record;
use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

/// A moment in the process's order of events. Each operation has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(pub(crate) u64);

static LATEST: AtomicU64 = AtomicU64::new(0);

impl Ticket {
    /// Greater than any before it.
    #[inline]
    pub(crate) fn next() -> Self {
        Self(LATEST.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// The greatest so far, which is quicker to get.
    #[inline]
    pub(crate) fn latest() -> Self {
        Self(LATEST.load(Ordering::Relaxed))
    }
}

/// What one launcher has made of some commands, so that it can repeat them quickly.
pub(crate) type Compiled = Option<Box<dyn Any + Send>>;

/// Launches on a queue. Each method gives no receipt if its work cannot fail. Drop it only once that ends.
pub(crate) trait Launcher: Send {
    /// # Safety
    ///
    /// The arguments must be fit for the function's parameters, and their memory must stay so until
    /// the launch has run.
    unsafe fn launch(&mut self, call: &Call<'_>, ticket: Ticket) -> Result<Option<Receipt>>;

    /// Runs the commands in order, as one launch.
    ///
    /// # Safety
    ///
    /// Each must be safe to run. `compiled` must be `None`, or as this launcher left it for them. Fewer
    /// than [`REPLAY_MARKS`](ironwarp_abi::REPLAY_MARKS) replays may follow before the receipt is redeemed.
    unsafe fn replay(
        &mut self,
        commands: &[Stored],
        compiled: &mut Compiled,
    ) -> Result<Option<Receipt>>;

    /// Prints what the launches so far have printed, waiting for them if there is any such launch.
    fn flush_output(&mut self) -> Result<()>;
}

/// Tells how a launch or a replay went, once it has ended.
pub(crate) struct Receipt {
    pub(super) issuer: Arc<dyn Issuer>,
    /// Which of the issuer's it is.
    pub(crate) number: usize,
    pub(super) kernel: Option<&'static Record>,
    /// The simulator's checks have failed it, and the caller is to be told at once.
    pub(crate) is_finding: bool,
}

impl Receipt {
    /// That of another library's work.
    #[cfg(feature = "nccl")]
    pub(crate) fn new(issuer: Arc<dyn Issuer>, number: usize) -> Self {
        Self { issuer, number, kernel: None, is_finding: false }
    }

    /// # Safety
    ///
    /// The work must have ended.
    pub(crate) unsafe fn redeem(self) -> Vec<Fault> {
        // SAFETY: the caller's promise, and it is used up.
        unsafe { self.issuer.faults(&self) }
    }
}

pub(crate) trait Issuer: Send + Sync {
    /// # Safety
    ///
    /// The receipt's work must have ended, and this must be the only call for it.
    unsafe fn faults(&self, receipt: &Receipt) -> Vec<Fault>;
}

/// The failure of one launch.
pub(crate) struct Fault {
    /// Its place among a graph's commands, or 0.
    pub(crate) command: usize,
    /// It may read the device's memory, so it waits until someone is to be told. It gives an `Err` for a
    /// failure that is not a kernel's.
    pub(crate) describe: Arc<dyn Fn() -> Result<KernelFault> + Send + Sync>,
}
