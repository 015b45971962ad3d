//! Shared memory.

use crate::{current::as_simulator, shared::Site};
use std::{
    alloc::Layout,
    any::TypeId,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ptr::NonNull,
};

/// This block's memory for one `shared!` site. It calls `start` on that if it is new.
#[track_caller]
pub fn static_shared(id: TypeId, layout: Layout, start: impl FnOnce(NonNull<u8>)) -> NonNull<u8> {
    as_simulator(|actor| {
        actor.block.shared().site(Site { id: Some(id), layout, location: actor.location }, start)
    })
}

/// This block's dynamic shared memory.
#[track_caller]
pub fn dynamic_shared() -> NonNull<[u8]> {
    as_simulator(|actor| {
        let mut shared = actor.block.shared();
        let site = Site { id: None, layout: shared.dynamic_layout(), location: actor.location };
        NonNull::slice_from_raw_parts(shared.site(site, |_| {}), site.layout.size())
    })
}

/// Whether it is in this block's shared memory.
#[track_caller]
pub fn is_shared(address: *const u8) -> bool {
    as_simulator(|actor| actor.block.shared().region_at(address.addr()).is_some())
}

/// What matches an address in this block's shared memory, in the cluster's block number `rank`.
#[track_caller]
pub fn in_block(address: *const u8, rank: u32) -> *const u8 {
    as_simulator(|actor| {
        let ours = actor.block.shared().region_at(address.addr()).map(|it| (it.site, it.start()));
        let Some((site, start)) = ours else { return address };
        // Only slots are mapped, which need no setting up.
        let theirs = actor.block.cluster.memories[rank as usize].borrow_mut().site(site, |_| {});
        theirs.as_ptr().wrapping_add(address.addr() - start)
    })
}

/// A number for a place in this block's shared memory, which is the same in every block.
#[track_caller]
pub fn shared_place(address: *const u8) -> u64 {
    as_simulator(|actor| {
        let place = actor
            .block
            .shared()
            .region_at(address.addr())
            .map(|it| (it.site.id, address.addr() - it.start()));
        BuildHasherDefault::<DefaultHasher>::new().hash_one(place)
    })
}
