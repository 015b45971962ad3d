//! The suite's allocator, which lets a test see what the host allocates.

use ironwarp::nrt::Counting;
use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

struct Tally;

#[global_allocator]
static ALLOCATOR: Counting<Tally> = Counting(Tally);

static LIVE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static REQUESTED: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Tally {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTED.set(REQUESTED.get().wrapping_add(layout.size()));
        LIVE.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// What `body` gives, and the bytes that it asked for on this thread.
pub(crate) fn requested<T>(body: impl FnOnce() -> T) -> (T, usize) {
    let before = REQUESTED.get();
    (body(), REQUESTED.get().wrapping_sub(before))
}

/// The bytes that the whole process holds.
pub(crate) fn live() -> usize {
    LIVE.load(Relaxed)
}
