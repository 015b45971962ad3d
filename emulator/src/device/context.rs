//! A context: it owns memory and modules, and a fault in any of its work ruins it.

use super::{Stream, lock};
use crate::{
    error::{Error, Result, failure, require},
    memory::{Allocation, MemoryKind, Owner},
    module::{Module, Source},
};
use memmap2::MmapRaw;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

/// How a context runs its work.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// It decides the order of each launch's threads.
    pub seed: u64,
    /// A launch is stopped if none of its threads ends for this long.
    pub time_limit: Duration,
    /// The most that may be allocated on the device.
    pub memory_bytes: usize,
}

/// One emulated device, as one program sees it.
pub struct Context {
    pub(super) options: Options,
    /// Itself, and then the peers whose memory it can use.
    owners: Mutex<Vec<Owner>>,
    /// What each of its allocations takes of the device's memory, by address.
    allocated: Mutex<HashMap<u64, usize>>,
    streams: Mutex<Vec<Weak<Stream>>>,
    fault: OnceLock<Error>,
}

impl Context {
    /// A context with no memory and no work.
    pub fn new(options: Options) -> Arc<Self> {
        let (allocated, streams, fault) = Default::default();
        Arc::new(Self { options, owners: vec![Owner::new()].into(), allocated, streams, fault })
    }

    /// What its allocations call it.
    pub fn owner(&self) -> Owner {
        lock(&self.owners)[0]
    }

    pub(super) fn owners(&self) -> Vec<Owner> {
        lock(&self.owners).clone()
    }

    /// Lets its kernels use a peer's memory.
    pub fn connect(&self, peer: &Self) {
        let peer = peer.owner();
        lock(&self.owners).push(peer);
    }

    /// The fault that has ruined it, if one has.
    pub fn check(&self) -> Result {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn ruin(&self, fault: Error) {
        _ = self.fault.set(fault);
    }

    /// A new stream.
    pub fn stream(self: &Arc<Self>) -> Arc<Stream> {
        let (stream, mut streams) = (Arc::new(Stream::new(Arc::clone(self))), lock(&self.streams));
        // Only when the list would grow, so that this takes constant time on average.
        if streams.len() == streams.capacity() {
            streams.retain(|it| it.strong_count() != 0);
        }
        streams.push(Arc::downgrade(&stream));
        stream
    }

    /// Waits for all the work that has been queued.
    pub fn synchronize(&self) -> Result {
        let streams: Vec<_> = lock(&self.streams).iter().filter_map(Weak::upgrade).collect();
        streams.iter().try_for_each(Stream::finish).and(self.check())
    }

    /// Links the files.
    pub fn load(&self, sources: &[Source]) -> Result<Arc<Module>> {
        Module::link(sources, self.owner()).map(Arc::new)
    }

    /// The bytes that can still be allocated.
    pub fn free_bytes(&self) -> usize {
        self.options.memory_bytes.saturating_sub(lock(&self.allocated).values().sum())
    }

    /// The address of new memory.
    pub fn allocate(&self, bytes: usize, kind: MemoryKind) -> Result<u64> {
        let taken = if kind == MemoryKind::Pinned { 0 } else { bytes };
        require!(bytes != 0, Argument, "an allocation cannot be empty");
        require!(taken <= self.free_bytes(), Memory, "the device has no room for {bytes} bytes");
        let start = Allocation::new(bytes, kind, self.owner())?.addresses().start;
        lock(&self.allocated).insert(start, taken);
        Ok(start)
    }

    /// Makes device memory of the first `bytes` of pages that another process shares, and gives its address.
    pub fn import(&self, pages: MmapRaw, bytes: usize) -> Result<u64> {
        require!(
            (1..pages.len().saturating_sub(4)).contains(&bytes),
            Argument,
            "the pages are too few for {bytes} bytes"
        );
        let start = Allocation::among(pages.into(), 0..bytes, MemoryKind::Device, self.owner())
            .addresses()
            .start;
        lock(&self.allocated).insert(start, 0);
        Ok(start)
    }

    /// Frees what either of those gave, once the work that has been queued has ended.
    pub fn free(&self, start: u64) -> Result {
        self.synchronize()?;
        let allocation = lock(&self.allocated).remove(&start).and_then(|_| Allocation::at(start));
        allocation
            .map(|it| it.free())
            .ok_or_else(|| failure!(Argument, "{start:#x} starts no allocation"))
    }
}
