//! The device's heap against CUDA's `malloc`. Each thread allocates, writes, reads and frees a block.

use crate::{Bench, Outcome};
use cudarc::driver::sys;
use ironwarp::{
    foreign::{Code, ForeignArgument as Argument, Module},
    prelude::*,
};
use std::hint::black_box;

const THREADS: usize = 65_536;

/// For each side. Every block fits at once.
const HEAP_BYTES: usize = 256 << 20;

const TWIN: &str = r#"
    extern "C" __global__ void allocate(const unsigned *sizes, unsigned *out) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        volatile unsigned *block = (unsigned *)malloc(sizes[i]);
        if (!block) return;
        *block = i;
        out[i] = *block;
        free((void *)block);
    }"#;

/// A thread's bytes, from a random number.
type Size = fn(u32) -> u32;

#[kernel]
fn allocate(sizes: &[u32], out: Out<u32>) {
    for (i, out) in out.each() {
        let mut block = Vec::with_capacity(sizes[i] as usize / 4);
        block.push(i as u32);
        *out = black_box(&block)[0];
    }
}

impl Bench {
    pub(crate) fn heap(&self) -> Outcome {
        nrt::set_heap_size(HEAP_BYTES)?;
        // SAFETY: a context is current.
        unsafe { sys::cuCtxSetLimit(sys::CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, HEAP_BYTES) }
            .result()?;
        let twin = Module::load(&Code::cuda(TWIN))?.kernel("allocate")?;
        let twin = twin.grid(THREADS / 256).block(256).stream(&self.stream);
        let cases: [(_, Size); 3] = [
            ("heap, 64 bytes", |_| 64),
            ("heap, powers of 2 to 4 KiB", |random| 8 << (random % 10)),
            ("heap, any size to 4 KiB", |random| 8 + random % 4089),
        ];
        for (name, size) in cases {
            let sizes: Vec<_> =
                (0..THREADS as u32).map(|i| size(i.wrapping_mul(0x9e37_79b9) >> 12)).collect();
            let sizes = DeviceBuffer::from_slice(&sizes)?;
            let (mut ours, mut theirs) =
                (DeviceBuffer::zeroed(THREADS)?, DeviceBuffer::<u32>::zeroed(THREADS)?);
            self.compare(
                name,
                (9, 1, true),
                || launch!(allocate[THREADS / 256, 256, self.stream](&sizes, &mut ours)),
                // SAFETY: those are its parameters.
                || unsafe {
                    twin.launch(&[Argument::pointer(&sizes), Argument::pointer_mut(&mut theirs)])
                },
            )?;
            let expected = Vec::from_iter(0..THREADS as u32);
            if ours.to_vec()? != expected || theirs.to_vec()? != expected {
                return Err("an allocation failed".into());
            }
        }
        Ok(())
    }
}
