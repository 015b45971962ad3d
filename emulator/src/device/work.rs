//! What a stream can be asked to do: launches, copies and fills.

use super::Stream;
use crate::{
    error::{Result, failure, require},
    memory::Allocation,
    module::Kernel,
    position::{Geometry, volume},
    run::{self, Launch},
};
use std::{ptr, slice, sync::Arc};

/// The allocation that holds all of these bytes, or `None` if they are the host's ordinary memory.
fn holder(start: u64, bytes: usize) -> Result<Option<Arc<Allocation>>> {
    let allocation = Allocation::at(start);
    let fits = allocation.as_ref().is_none_or(|it| it.addresses().end - start >= bytes as u64);
    require!(fits, Argument, "{bytes} bytes from {start:#x} run past the end of their allocation");
    Ok(allocation)
}

/// The same for memory that must be an allocation's. It lasts as long as the result.
fn hold(start: u64, bytes: usize) -> Result<Arc<Allocation>> {
    holder(start, bytes)?.ok_or_else(|| {
        failure!(Stray, "a copy or a fill uses {start:#x}, which is in no allocation")
    })
}

fn pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Stream {
    /// Queues a launch. If it is cooperative, all of its blocks must fit on the device at once.
    pub fn launch(
        self: &Arc<Self>,
        kernel: &Arc<Kernel>,
        geometry: Geometry,
        parameters: Vec<u8>,
        is_cooperative: bool,
    ) -> Result {
        let (resident_blocks, expected) =
            (kernel.resident_blocks(geometry)?, kernel.parameter_bytes());
        require!(parameters.len() == expected, Argument, "its parameters take {expected} bytes");
        let fits = !is_cooperative || volume(geometry.grid) <= resident_blocks;
        require!(fits, Argument, "the device holds only {resident_blocks} of its blocks");
        let (context, kernel) = (Arc::clone(&self.context), Arc::clone(kernel));
        let (seed, time_limit) = (context.options.seed, context.options.time_limit);
        let launch = Launch { kernel, geometry, parameters, resident_blocks, seed, time_limit };
        self.push(Arc::new(move || run::run(&launch, context.owners())))
    }

    /// Queues a copy. It has finished with the host's ordinary memory by the time that it returns.
    ///
    /// # Safety
    ///
    /// A side that is in no allocation must be valid for the call. Nothing else may write the source
    /// or use the destination while the copy runs.
    pub unsafe fn copy(self: &Arc<Self>, from: u64, to: u64, bytes: usize) -> Result {
        if bytes == 0 {
            return self.context.check();
        }
        let (is_from_host, is_to_host) =
            (holder(from, bytes)?.is_none(), holder(to, bytes)?.is_none());
        require!(
            !(is_to_host && self.capture().is_some()),
            Argument,
            "a graph cannot write ordinary memory"
        );
        // SAFETY: the caller's promise.
        let staged =
            is_from_host.then(|| unsafe { slice::from_raw_parts(pointer(from), bytes) }.to_vec());
        self.push(Arc::new(move || {
            let _source = staged.is_none().then(|| hold(from, bytes)).transpose()?;
            let _destination = (!is_to_host).then(|| hold(to, bytes)).transpose()?;
            let from = staged.as_ref().map_or(pointer(from).cast_const(), Vec::as_ptr);
            // SAFETY: each side is held, or is the caller's, who waits.
            unsafe { pointer(to).copy_from(from, bytes) };
            Ok(())
        }))?;
        if is_to_host { self.synchronize() } else { Ok(()) }
    }

    /// Queues the writing of `count` copies of a word.
    ///
    /// # Safety
    ///
    /// Nothing else may use the memory while that runs.
    pub unsafe fn fill<T: Copy + Send + Sync + 'static>(
        self: &Arc<Self>,
        start: u64,
        word: T,
        count: usize,
    ) -> Result {
        let bytes = count.saturating_mul(size_of::<T>());
        if bytes == 0 {
            return self.context.check();
        }
        let is_sound = pointer(start).cast::<T>().is_aligned() && holder(start, bytes)?.is_some();
        require!(is_sound, Argument, "{start:#x} is misaligned, or in no allocation");
        self.push(Arc::new(move || {
            let _held = hold(start, bytes)?;
            // SAFETY: the caller's promise, and the words are aligned and held.
            unsafe { slice::from_raw_parts_mut(pointer(start).cast(), count) }.fill(word);
            Ok(())
        }))
    }
}
