//! Turns a bare address back into an allocation.
//!
//! An address that ironwarp gave out leads to the same allocation, so that work on the two buffers
//! is ordered, and exporting either protects the memory.

use super::{Allocation, Origin, Share, Span, checked_bytes};
use crate::{
    backend::{Address, MemoryKind, Owner},
    device::gpus,
    error::{Error, Result},
    gpu::Gpu,
    locks::lock,
};
use std::{
    alloc::Layout,
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak, atomic::Ordering},
};

pub(crate) const UNKNOWN_ADDRESS: &str = "no device has memory at that address";

/// The allocations whose addresses have been given out.
static EXPOSED: Mutex<BTreeMap<Address, Weak<Allocation>>> = Mutex::new(BTreeMap::new());

impl Span<'_> {
    /// Its address, for a user.
    pub(crate) fn expose(self) -> Address {
        let allocation = self.allocation;
        // Views of one foreign allocation each have their own owner, and so their own record.
        let is_listable = allocation.bytes != 0 && allocation.origin != Origin::Foreign;
        if is_listable && !allocation.is_listed.load(Ordering::Acquire) {
            lock(&EXPOSED).insert(allocation.start, Arc::downgrade(allocation));
            allocation.is_listed.store(true, Ordering::Release);
        }
        self.address()
    }
}

pub(super) fn unlist(start: Address) {
    let mut exposed = lock(&EXPOSED);
    // A mapping that is opened again may get its old address before the old one has gone.
    if exposed.get(&start).is_some_and(|it| it.strong_count() == 0) {
        exposed.remove(&start);
    }
}

fn find_exposed(address: Address) -> Option<Arc<Allocation>> {
    let found = lock(&EXPOSED).range(..=address).next_back()?.1.upgrade()?;
    found.span().range().contains(&address).then_some(found)
}

/// All that a kernel could reach from `start`, if that is in memory of ours.
pub(crate) fn reach_of(start: Address) -> Option<Share> {
    let whole = Share::whole(find_exposed(start)?);
    Some(whole.with_range(start..whole.span().range().end))
}

/// The elements at `start`, and `owner` if their allocation has no need of it.
pub(crate) fn adopt(
    start: Address,
    len: usize,
    element: Layout,
    owner: Owner,
) -> Result<(Share, Option<Owner>)> {
    let (current, bytes) = (Gpu::current()?, checked_bytes(len, element)?);
    if bytes == 0 {
        return Ok((Share::whole(Allocation::new(current, MemoryKind::Device, 0)?.0), Some(owner)));
    }
    let refusal = |reason| Error::ForeignMemory { address: start.0, bytes, reason };
    if !start.0.is_multiple_of(element.align()) {
        return Err(refusal("the address is not aligned for the element"));
    }
    let (allocation, owner) = match find_exposed(start) {
        Some(ours) => (ours, Some(owner)),
        None => {
            let on = |gpu: Gpu| Some(gpu.backend().adopt(start).transpose()?.map(|it| (gpu, it)));
            let found = [current].into_iter().chain(gpus()?).find_map(on);
            let (gpu, memory) = found.ok_or(refusal(UNKNOWN_ADDRESS))??;
            (Allocation::borrowed(gpu, Origin::Foreign, memory, Some(owner)), None)
        }
    };
    let span = allocation.span().checked_part(start.0 - allocation.start.0, bytes);
    let is_mapped =
        |_: &_| allocation.memory.iter().all(|it| it.is_mapped_at(start.offset(bytes - 1)));
    let share = span
        .filter(is_mapped)
        .ok_or(refusal("they reach past the end of their allocation"))?
        .share();
    allocation.note_alias();
    Ok((share, owner))
}

/// Like [`adopt`], for memory of `gpu` that the driver may not know: the host's, which the simulator uses in
/// place, or what a graph that is being captured will allocate.
///
/// # Safety
///
/// The device must be able to use the bytes for as long as work on them is queued.
#[cfg(any(feature = "cudarc", feature = "dlpack"))]
pub(crate) unsafe fn adopt_unchecked(
    gpu: Gpu,
    start: Address,
    bytes: usize,
    owner: Owner,
) -> Result<(Share, Option<Owner>)> {
    use crate::backend::{ExportKey, Memory};
    struct Borrowed(Address, usize);

    impl Memory for Borrowed {
        fn address(&self) -> Address {
            self.0
        }

        fn bytes(&self) -> usize {
            self.1
        }

        fn kind(&self) -> MemoryKind {
            MemoryKind::Device
        }

        fn export(&self) -> Result<ExportKey> {
            Err(crate::error::IpcError::NotExportable { what: "memory that is only borrowed" }
                .into())
        }
    }

    if bytes == 0 || find_exposed(start).is_some() {
        return gpu.scope(|| adopt(start, bytes, Layout::new::<u8>(), owner));
    }
    Ok((
        Share::whole(Allocation::borrowed(
            gpu,
            Origin::Foreign,
            Box::new(Borrowed(start, bytes)),
            Some(owner),
        )),
        None,
    ))
}
