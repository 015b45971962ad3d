//! Lets the simulator count what `Vec` and `Box` allocate.

use crate::heap::Heap;
use ironwarp_abi::Counter;
use ironwarp_sim as sim;
use std::{
    alloc::{GlobalAlloc, Layout},
    hint::black_box,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

static HAS_ALLOCATED: AtomicBool = AtomicBool::new(false);

/// A global allocator under which the simulator counts a kernel's `Vec`s and `Box`es, as a GPU does,
/// and reports those that it leaks.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: ironwarp::nrt::Counting<std::alloc::System> =
///     ironwarp::nrt::Counting(std::alloc::System);
/// ```
#[derive(Debug, Default)]
pub struct Counting<A>(pub A);

/// Whether a [`Counting`] is the global allocator.
pub fn is_counting() -> bool {
    drop(black_box(Box::new(0_u8)));
    HAS_ALLOCATED.load(Relaxed)
}

fn count(counter: Counter) {
    if let Some(heap) = Heap::current() {
        heap.count(counter);
    }
}

fn count_new(block: *mut u8, bytes: usize) -> *mut u8 {
    if !HAS_ALLOCATED.load(Relaxed) {
        HAS_ALLOCATED.store(true, Relaxed);
    }
    if !block.is_null() {
        count(Counter::Alloc);
        sim::allocated(block, bytes);
    }
    block
}

// SAFETY: the inner allocator does the work, and what the simulator allocates to count is not counted.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counting<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        count_new(unsafe { self.0.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        count_new(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(Counter::Free);
        sim::freeing(block);
        // SAFETY: the caller's promise.
        unsafe { self.0.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // First, as another thread may be given the address as soon as the block has moved.
        sim::freeing(block);
        // SAFETY: the caller's promise.
        let moved = count_new(unsafe { self.0.realloc(block, layout, bytes) }, bytes);
        if !moved.is_null() {
            count(Counter::Free);
        }
        moved
    }
}
