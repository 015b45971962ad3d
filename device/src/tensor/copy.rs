//! `cp.async`: copies from a buffer to shared memory that go on while the thread does.
//!
//! A thread [`start`]s some, [`commit`]s them as a group, and later [`wait`]s for its groups. Other
//! threads need a barrier after that.

use crate::{
    Element, Slot,
    gpu::{self, on_gpu},
    ptx::ptx,
};
use ironwarp_sim::{self as sim, Elements, Engine};

/// Starts to copy 4, 8 or 16 bytes.
///
/// It is an ordinary copy unless `from` is in a buffer, `to` is in this block's shared memory, and both
/// are aligned to their size.
#[inline(always)]
#[track_caller]
pub fn start<T: Element, const N: usize>(from: &[T; N], to: &[Slot<T>; N]) {
    const { assert!(matches!(size_of::<[T; N]>(), 4 | 8 | 16), "it copies 4, 8 or 16 bytes") };
    let (source, destination) = (from.as_ptr().cast::<u8>(), to.as_ptr().cast::<u8>());
    let is_aligned = (source.addr() | destination.addr()).is_multiple_of(size_of::<[T; N]>());

    if on_gpu() && is_aligned && gpu::is_global(source) && gpu::is_shared(destination) {
        // SAFETY: both are as the instruction needs, and slots may change at any time.
        unsafe {
            ptx!(
                "{{ .reg .b64 from; cvta.to.global.u64 from, {1};",
                "cp.async.{3}.shared.global [{0}], [from], {2}; }}",
                in gpu::shared_address(destination),
                in source,
                const size_of::<[T; N]>(),
                str if size_of::<[T; N]>() == 16 { "cg" } else { "ca" },
                options(sm_80),
            );
        }
    } else if !on_gpu() && is_aligned && sim::is_shared(destination) {
        let (values, to) = (*from, &raw const *to);
        // SAFETY: the block's memory outlasts what it defers.
        sim::defer(Engine::Copies, Elements::of(to), move || write(values, unsafe { &*to }));
    } else {
        write(*from, to);
    }
}

#[inline(always)]
#[track_caller]
fn write<T: Element, const N: usize>(values: [T; N], to: &[Slot<T>; N]) {
    for i in 0..N {
        to[i].set(values[i]);
    }
}

/// Makes a group of the copies that this thread has started since the last.
#[inline(always)]
#[track_caller]
pub fn commit() {
    if on_gpu() {
        // SAFETY: it only counts.
        unsafe { ptx!("cp.async.commit_group;", options(sm_80)) }
    } else {
        sim::commit(Engine::Copies);
    }
}

/// Waits for all of this thread's groups but the latest `PENDING`.
#[inline(always)]
#[track_caller]
pub fn wait<const PENDING: u32>() {
    if on_gpu() {
        // SAFETY: it only waits.
        unsafe { ptx!("cp.async.wait_group {};", const PENDING, options(sm_80)) }
    } else {
        sim::complete(Engine::Copies, PENDING);
    }
}
