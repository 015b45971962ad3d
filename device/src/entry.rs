//! What a kernel's entry does around its body.
//!
//! On a GPU it runs one thread. On the simulator it runs them in a loop until one waits, and keeps what it
//! can in registers, as any store of the kernel's might otherwise have changed it.

use crate::{gpu::on_gpu, param::Kind};
use ironwarp_abi::RawArgument;
use ironwarp_sim as sim;
use std::{mem::MaybeUninit, num::NonZero};

/// The threads that one call of an entry runs.
pub struct Threads {
    index: u64,
    count: NonZero<u64>,
}

impl Threads {
    /// At the entry's start.
    #[inline(always)]
    pub fn first() -> Self {
        match on_gpu() {
            true => Self { index: 0, count: NonZero::<u64>::MIN },
            false => Self { index: sim::index(), count: sim::count() },
        }
    }

    /// Before each thread's body.
    #[inline(always)]
    pub fn begin(&self) {
        if !on_gpu() {
            sim::begin(self.index, self.count);
        }
    }

    /// After it. It tells whether there is another.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        self.index = self.index.wrapping_add(1);
        !on_gpu() && sim::may_run(self.index)
    }
}

/// One argument, ready to be given to each thread.
pub struct Argument<K: Kind> {
    raw: RawArgument,
    /// Its data, if that [is copied](is_copied).
    copy: MaybeUninit<K::Data>,
}

#[inline(always)]
fn is_copied<K: Kind>() -> bool {
    !on_gpu() && size_of::<K::Data>() <= size_of::<[usize; 4]>()
}

// These are not methods, as rustc would report a bad parameter type once more, as a missing method.

/// Reads argument number `index`.
///
/// # Safety
///
/// It must be of kind `K`.
#[inline(always)]
pub unsafe fn argument<K: Kind>(arguments: *const RawArgument, index: usize) -> Argument<K> {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = arguments.add(index).read();
        let data = raw.data.cast::<MaybeUninit<K::Data>>();
        Argument { raw, copy: if is_copied::<K>() { data.read() } else { MaybeUninit::uninit() } }
    }
}

/// Builds the parameter for one thread.
///
/// # Safety
///
/// See [`Kind::assemble`].
#[inline(always)]
pub unsafe fn unpack<'a, K: Kind>(argument: &Argument<K>, scope: &'a ()) -> K::InKernel<'a> {
    let Argument { raw, copy } = argument;
    let data = if is_copied::<K>() { copy.as_ptr() } else { raw.data.cast() };
    // SAFETY: the caller's promise.
    unsafe { K::assemble(scope, raw.address, data) }
}
