//! Kernels that several modules use.

use ironwarp::{Result, prelude::*};

#[kernel]
pub(crate) fn fill<T: Element>(value: T, out: Out<T>) {
    for (_, out) in out.each() {
        *out = value;
    }
}

#[kernel]
pub(crate) fn gather(values: &[u32], indices: &[usize], out: Out<u32>) {
    for (i, out) in out.each() {
        *out = values[indices[i]];
    }
}

/// The line of `gather` that indexes.
pub(crate) const GATHER_LINE: u32 = line!() - 5;

#[kernel]
pub(crate) fn generate<T: Element, F: Fn(usize) -> T>(f: F, out: Out<T>) {
    for (i, out) in out.each() {
        *out = f(i);
    }
}

/// What `f` gives in each thread of a launch.
pub(crate) fn in_threads<T: Element>(
    blocks: usize,
    threads: usize,
    f: impl Fn(usize) -> T + Copy + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let mut out = DeviceBuffer::zeroed(blocks * threads)?;
    launch!(generate[blocks, threads](f, &mut out))?;
    out.to_vec()
}
