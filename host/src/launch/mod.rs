//! Launches.

mod argument;
mod builder;
mod geometry;

pub use argument::{Argument, Pointer, PointerMut};
pub use builder::{Config, Count, Dims, Grid, Kernel, Launch, forall, grid};

use crate::{
    Gpu, Result,
    lane::Lane,
    memory::{self, Allocation, Mode, Operation, Place, Span},
    stream,
};
use argument::Payload;
use ironwarp_abi::{Access, RawArgument, Record};
use smallvec::SmallVec;
use std::{ptr, sync::Arc};

/// A launch with no more arguments than this makes no heap allocation.
const INLINE_ARGUMENTS: usize = 16;

/// A device copy of an argument that is in host memory.
struct Staged {
    copy: Allocation,
    host: *mut u8,
    mode: Mode,
}

/// Queues a kernel.
///
/// # Safety
///
/// There must be one argument for each of the record's parameters, of its kind and type. If the
/// kernel is unsafe, they must be what it requires.
pub unsafe fn launch(
    record: &'static Record,
    config: &Config,
    arguments: &[Argument<'_>],
) -> Result<()> {
    let lane = match &config.stream {
        Some(stream) => stream.lane(),
        None => stream::default_lane(Gpu::current()?)?,
    };
    let function = lane.gpu.function(record)?;
    let mut parameters = record.params.iter().zip(arguments);
    let has_output =
        parameters.any(|(param, it)| param.access == Access::Exclusive && !it.is_empty());
    let Some(geometry) = geometry::resolve(record.name, config, function, has_output)? else {
        return Ok(());
    };

    let staged = stage(&lane, arguments)?;
    let mut copies = staged.iter().map(|staged| staged.copy.span());
    let mut spans = SmallVec::<[(Span<'_>, Mode); INLINE_ARGUMENTS]>::new();
    let mut raw = SmallVec::<[RawArgument; INLINE_ARGUMENTS]>::new();
    for argument in arguments {
        let address = match argument.payload {
            Payload::None => ptr::null_mut(),
            Payload::Address(address) => address,
            Payload::Elements(region, mode) => {
                let span = match region.place {
                    Place::Device(span) => span,
                    Place::Host(..) => copies.next().expect("each host argument was staged"),
                };
                spans.push((span, mode));
                span.address().as_pointer()
            }
        };
        raw.push(RawArgument { address, data: argument.data() });
    }
    memory::submit(&lane, Operation::Launch, &spans, |ticket| {
        // SAFETY: the caller's promise, and each allocation waits for its uses.
        lane.with_launcher(|launcher| unsafe { launcher.launch(function, geometry, &raw, ticket) })
    })?;

    for Staged { copy, host, .. } in staged.iter().filter(|staged| staged.mode == Mode::Write) {
        // SAFETY: the host elements are borrowed mutably, and the copy has their size.
        unsafe { memory::download(&lane, copy.span(), *host) }?;
    }
    Ok(())
}

fn stage(lane: &Arc<Lane>, arguments: &[Argument<'_>]) -> Result<Vec<Staged>> {
    let mut staged = Vec::new();
    for argument in arguments {
        if let Payload::Elements(region, mode) = argument.payload
            && let Place::Host(host, _) = region.place
        {
            let copy = Allocation::new(lane.gpu, region.len, region.element)?;
            // SAFETY: the copy has the size of the host elements.
            unsafe { memory::upload(lane, host, copy.span()) }?;
            staged.push(Staged { copy, host, mode });
        }
    }
    Ok(staged)
}
