//! What `shared!` expands to.

use crate::{
    Element, MAX_ALIGN, Slot,
    gpu::{self, on_gpu},
};
use ironwarp_abi::TypeBits;
use ironwarp_sim as sim;
use std::{alloc::Layout, ops::Deref, ptr};

/// A slot, or arrays of slots to any depth.
///
/// # Safety
///
/// Any bytes must be a valid value, which allows shared mutation.
pub unsafe trait Slots {}

// SAFETY: a slot is a cell that may hold any bytes.
unsafe impl<T: Element> Slots for Slot<T> {}
// SAFETY: an array adds nothing to its elements.
unsafe impl<S: Slots, const N: usize> Slots for [S; N] {}

/// Shared memory, borrowed through a temporary so that the borrow cannot outlive the thread.
pub struct Shared<S: ?Sized>(*const S);

impl<S: ?Sized> Deref for Shared<S> {
    type Target = S;

    #[inline(always)]
    fn deref(&self) -> &S {
        // SAFETY: the memory lasts as long as the block, which the constructors' callers do too.
        unsafe { &*self.0 }
    }
}

/// The block's allocation for `Site`, a closure type, of which each instantiation has its own.
///
/// # Safety
///
/// The result must not outlive the thread, and each `Site` must be used with only one `S`.
#[inline(always)]
#[track_caller]
pub unsafe fn fixed<S: Slots, Site>(_: Site) -> Shared<S> {
    let site = typeid::of::<Site>();
    Shared(if on_gpu() {
        let TypeBits([low, high]) = site.into();
        gpu::static_shared(low, high, size_of::<S>(), align_of::<S>()).cast()
    } else {
        sim::static_shared(site, Layout::new::<S>()).as_ptr().cast()
    })
}

/// As many whole elements as fit in the launch's dynamic region.
///
/// # Safety
///
/// The result must not outlive the thread.
#[inline(always)]
#[track_caller]
pub unsafe fn dynamic<S: Slots>() -> Shared<[S]> {
    const { assert!(align_of::<S>() <= MAX_ALIGN, "an element may be aligned to at most 256") };
    let (start, bytes) = if on_gpu() {
        (gpu::dynamic_shared(align_of::<S>()), gpu::dynamic_shared_bytes() as usize)
    } else {
        let region = sim::dynamic_shared();
        (region.as_ptr().cast(), region.len())
    };
    Shared(ptr::slice_from_raw_parts(start.cast(), bytes.checked_div(size_of::<S>()).unwrap_or(0)))
}
