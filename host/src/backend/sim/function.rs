//! The host's build of a kernel.

use super::LIMITS;
use crate::{
    CodeError, Result,
    backend::{Entry, Function, Kernel},
    code,
};
use ironwarp_abi::{Resources, WARP_SIZE};

const FORALL_BLOCK_THREADS: u32 = 256;

/// An H100's.
const MULTIPROCESSOR_BLOCKS: u32 = 32;

pub(super) struct HostEntry {
    pub(super) kernel: Kernel,
    max_block_threads: u32,
    static_shared_bytes: u32,
}

pub(super) fn load(kernel: Kernel) -> Result<Function> {
    let Kernel { record, image, heap, .. } = kernel;
    let mut foreign = code::declarations(image.map_or(&[], |image| image.foreign));
    if let Some((_, function)) = foreign.find(|(_, function)| !function.has_stand_in) {
        return Err(CodeError::NoStandIn { kernel: record.name, function: function.symbol }.into());
    }
    let resources = image.map(|image| image.resources).unwrap_or_default();
    let static_shared_bytes = resources.static_shared_bytes as u32;
    let max_block_threads = match record.options.max_threads {
        0 => LIMITS.block_threads,
        bound => bound,
    };
    Ok(Function {
        name: record.name,
        max_block_threads,
        cluster: record.options.cluster.max(1),
        max_shared_bytes: LIMITS.shared_bytes - static_shared_bytes,
        needs: Resources { prints: false, uses_heap: heap.is_some(), ..resources },
        entry: Box::new(HostEntry { kernel, max_block_threads, static_shared_bytes }),
    })
}

impl Entry for HostEntry {
    fn best_block_threads(&self, _: u32) -> Result<u32> {
        Ok(self.max_block_threads.min(FORALL_BLOCK_THREADS))
    }

    fn resident_blocks(&self, block_threads: u32, shared_bytes: u32) -> Result<u32> {
        let by_threads = LIMITS.multiprocessor_threads / block_threads.next_multiple_of(WARP_SIZE);
        let by_memory = LIMITS.shared_bytes / (self.static_shared_bytes + shared_bytes).max(1);
        let on_a_gpu =
            LIMITS.multiprocessors * MULTIPROCESSOR_BLOCKS.min(by_threads).min(by_memory);
        let affordable = ironwarp_sim::max_waiting_threads() / block_threads as usize;
        Ok(affordable.min(on_a_gpu as usize) as u32)
    }

    fn parameter_sizes(&self) -> Option<Vec<usize>> {
        None
    }
}
