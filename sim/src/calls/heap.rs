//! The device's heap, and what a kernel has allocated.

use crate::{
    Cause, HeapAccess,
    check::{Actor, Allocation, Allocations},
    current,
};
use std::panic::Location;

/// The heap, if this is a thread of a kernel that has one.
#[inline]
pub fn heap() -> Option<HeapAccess> {
    current::try_thread()?.0.launch.job.heap
}

/// Fails the thread, for which the heap has no room.
pub fn out_of_heap(bytes: usize) -> ! {
    current::unwind(Cause::OutOfHeap(bytes))
}

fn with_allocations(body: impl FnOnce(&Allocations, Actor<'_>)) {
    if let Some(checker) =
        current::try_thread().and_then(|(block, _)| block.launch.checker.as_ref())
    {
        current::as_simulator(|actor| body(&checker.allocations, actor));
    }
}

/// Notes a block, of the heap or of the global allocator, that the launch must free. A second call for one
/// replaces the first.
pub fn allocated(start: *const u8, bytes: usize, location: Option<&'static Location<'static>>) {
    with_allocations(|allocations, Actor { block, thread, .. }| {
        if block.launch.job.owns_its_allocations || block.launch.is_on_heap(start.addr()) {
            allocations
                .insert(start.addr(), Allocation { block: block.number, thread, bytes, location });
        }
    });
}

/// Notes a block that is about to be freed.
pub fn freeing(start: *const u8) {
    with_allocations(|allocations, _| allocations.remove(start.addr()));
}
