//! Launches.

mod argument;
mod builder;
mod geometry;

pub use argument::{Argument, Pointer, PointerMut};
pub use builder::{Config, Count, Dims, Grid, Kernel, Launch, forall, grid};

use crate::{
    Error, Gpu, MemoryKind, Result,
    backend::Command,
    memory::{self, Allocation, Mode, Place, Region, Span, transfer},
    stream::{self, Lane},
};
use argument::Payload;
use ironwarp_abi::{Access, RawArgument, Record};
use smallvec::SmallVec;
use std::{ptr, sync::Arc};

/// A launch with no more arguments than this makes no heap allocation.
const INLINE_ARGUMENTS: usize = 16;

/// A device copy of an argument that is in host memory.
struct Staged<'a> {
    original: Region<'a>,
    copy: Arc<Allocation>,
    mode: Mode,
}

impl Staged<'_> {
    fn region(&self) -> Region<'_> {
        Region { place: Place::Device(self.copy.span()), ..self.original }
    }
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
    let limits = &lane.gpu.backend().properties().limits;
    let Some(geometry) = geometry::resolve(record.name, config, limits, function, has_output)?
    else {
        return Ok(());
    };

    let staged = if arguments.iter().all(Argument::is_plain) {
        Vec::new()
    } else {
        check_overlap(record, arguments)?;
        stage(&lane, arguments)?
    };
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
                    _ => copies.next().expect("each host argument was staged"),
                };
                spans.push((span, mode));
                span.address().as_pointer()
            }
        };
        raw.push(RawArgument { address, data: argument.data() });
    }
    let command = Command::Launch { record, function, geometry, arguments: raw[..].into() };
    // SAFETY: the caller's promise.
    unsafe { memory::submit(&lane, &spans, command) }?;

    for staged in staged.iter().filter(|staged| staged.mode == Mode::Write) {
        // SAFETY: the original is borrowed mutably.
        unsafe { transfer::copy(&lane, staged.region(), staged.original) }?;
    }
    Ok(())
}

/// Borrows rule overlap out, except where memory has been reached by its address.
#[inline(never)]
fn check_overlap(record: &Record, arguments: &[Argument<'_>]) -> Result<()> {
    let spans = record.params.iter().zip(arguments).enumerate().filter_map(|(i, (param, it))| {
        let Payload::Elements(region, mode) = it.payload else { return None };
        let (Place::Device(span) | Place::Pinned(span)) = region.place else { return None };
        Some((i, param.name, span, mode))
    });
    for (i, written, span, _) in spans.clone().filter(|it| it.3 == Mode::Write) {
        if let Some((_, other, ..)) = spans.clone().find(|it| it.0 != i && it.2.overlaps(span)) {
            return Err(Error::Overlap { written, other });
        }
    }
    Ok(())
}

#[inline(never)]
fn stage<'a>(lane: &Arc<Lane>, arguments: &[Argument<'a>]) -> Result<Vec<Staged<'a>>> {
    let mut all = Vec::new();
    for argument in arguments {
        if let Payload::Elements(original, mode) = argument.payload
            && !matches!(original.place, Place::Device(_))
        {
            let (copy, _) = Allocation::new(lane.gpu, MemoryKind::Device, original.bytes())?;
            let staged = all.push_mut(Staged { original, copy, mode });
            // SAFETY: nothing else has the copy.
            unsafe { transfer::copy(lane, original, staged.region()) }?;
        }
    }
    Ok(all)
}
