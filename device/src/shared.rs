//! What `shared!` expands to.

use crate::{
    Element, MAX_ALIGN, Slot,
    gpu::{self, on_gpu},
    hint,
    ptx::ptx,
    thread,
};
use ironwarp_abi::TypeBits;
use ironwarp_sim as sim;
use std::{
    alloc::Layout,
    ops::Deref,
    ptr::{self, NonNull},
};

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

/// A type that `shared!(type ..)` can declare.
///
/// # Safety
///
/// Any bytes must be a valid value once `start` has run, which allows shared mutation.
#[diagnostic::on_unimplemented(
    message = "`shared!(type ..)` cannot declare a `{Self}`",
    note = "it takes the tiles and barriers of `ironwarp::tensor`, and arrays of them"
)]
pub unsafe trait BlockLocal {
    /// Whether `start` does anything.
    const HAS_START: bool = false;
    /// Whether `end` does.
    const HAS_END: bool = false;
    /// Whether the cluster's other blocks reach it, so that all must wait for `start`.
    const SPANS_CLUSTER: bool = false;

    /// # Safety
    ///
    /// One thread must call it, before any other use.
    #[inline(always)]
    unsafe fn start(&self) {}

    /// What each GPU thread does as it ends, even by a panic. It must not fail.
    #[inline(always)]
    fn end(&self) {}
}

// SAFETY: an array adds nothing to its elements.
unsafe impl<L: BlockLocal, const N: usize> BlockLocal for [L; N] {
    const HAS_START: bool = L::HAS_START;
    const HAS_END: bool = L::HAS_END;
    const SPANS_CLUSTER: bool = L::SPANS_CLUSTER;

    #[inline(always)]
    unsafe fn start(&self) {
        for element in self {
            // SAFETY: the caller's promise.
            unsafe { element.start() };
        }
    }

    #[inline(always)]
    fn end(&self) {
        for element in self {
            // There is a copy of this wherever a thread can fail.
            hint::unroll::<1>();
            element.end();
        }
    }
}

/// The GPU block's allocation for `Site`.
#[inline(always)]
pub(crate) fn site<S, Site>() -> *mut S {
    let TypeBits([low, high]) = typeid::of::<Site>().into();
    gpu::static_shared(low, high, size_of::<S>(), align_of::<S>()).cast()
}

/// The block's allocation for `Site`, a closure type, of which each instantiation has its own.
///
/// # Safety
///
/// The result must not outlive the thread, and each `Site` must be used with only one `S`.
#[inline(always)]
#[track_caller]
pub unsafe fn fixed<S: Slots, Site>(_: Site) -> Shared<S> {
    Shared(if on_gpu() {
        site::<S, Site>()
    } else {
        sim::static_shared(typeid::of::<Site>(), Layout::new::<S>(), |_| {}).as_ptr().cast()
    })
}

/// The same for a type that must be set up, which a GPU does before the kernel's body.
///
/// # Safety
///
/// As for [`fixed`].
#[inline(always)]
#[track_caller]
pub unsafe fn typed<L: BlockLocal, Site>(_: Site) -> Shared<L> {
    #[inline]
    extern "C" fn start<L: BlockLocal, Site>() {
        if thread::number_in_block() == 0 {
            // SAFETY: the barrier comes before any other use.
            unsafe { (*site::<L, Site>()).start() };
        }
        if const { L::SPANS_CLUSTER } {
            // SAFETY: it only orders and waits.
            unsafe {
                ptx!(
                    "fence.mbarrier_init.release.cluster; barrier.cluster.arrive; barrier.cluster.wait;",
                    options(sm_90, ptx_8_0)
                )
            };
        } else {
            gpu::barrier();
        }
    }
    #[inline]
    extern "C" fn end<L: BlockLocal, Site>() {
        // SAFETY: it has been set up.
        unsafe { &*site::<L, Site>() }.end();
    }
    if !on_gpu() {
        // SAFETY: the simulator calls it on the new allocation.
        let start = |it: NonNull<u8>| unsafe { it.cast::<L>().as_ref().start() };
        return Shared(
            sim::static_shared(typeid::of::<Site>(), Layout::new::<L>(), start).as_ptr().cast(),
        );
    }
    if L::HAS_START {
        gpu::at_start(start::<L, Site>);
    }
    if L::HAS_END {
        gpu::at_end(end::<L, Site>);
    }
    Shared(site::<L, Site>())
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
