//! The check that memory is where a library for GPUs can use it.

use crate::{
    buffer::{Place, Region},
    error::{Result, TensorError},
    memory::Span,
};

/// The memory, if a GPU can address it.
pub(super) fn on_gpu(region: Region<'_>) -> Result<Span<'_>> {
    let found = match region.place {
        Place::Device(span) if span.allocation.gpu.is_simulated() => "the simulator",
        Place::Device(span) if span.allocation.gpu.is_emulated() => "the emulator",
        Place::Device(span) => return Ok(span),
        _ => "the host",
    };
    Err(TensorError::Device { expected: "a GPU".into(), found: found.into() }.into())
}
