//! The blocks of memory that a launch has allocated and not freed.

use crate::{Cause, Failure, launch::Launch, lock};
use std::{collections::BTreeMap, panic::Location, sync::Mutex};

pub(crate) struct Allocation {
    pub(crate) block: u64,
    pub(crate) thread: u32,
    pub(crate) bytes: usize,
    pub(crate) location: Option<&'static Location<'static>>,
}

/// By address.
#[derive(Default)]
pub(crate) struct Allocations(Mutex<BTreeMap<usize, Allocation>>);

impl Allocations {
    pub(crate) fn insert(&self, address: usize, allocation: Allocation) {
        lock(&self.0).insert(address, allocation);
    }

    pub(crate) fn remove(&self, address: usize) {
        lock(&self.0).remove(&address);
    }

    /// That of the lowest thread, once all have ended.
    pub(crate) fn leak(&self, launch: &Launch) -> Option<Failure> {
        let live = lock(&self.0);
        let &Allocation { block, thread, bytes, location } =
            live.values().min_by_key(|it| (it.block, it.thread, it.location))?;
        let cause = Cause::Leak { bytes, blocks: live.len() };
        Some(Failure { party: launch.party(block, thread, location), cause })
    }
}
