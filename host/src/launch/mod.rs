//! Launches.

mod argument;
mod builder;
mod fitting;
mod foreign;
mod geometry;
mod needs;
mod sizing;

pub use argument::{Arguments, Pointer, PointerMut};
pub use builder::{Config, Count, Dims, Grid, Kernel, Launch, auto, forall, grid};
pub use foreign::{ForeignArgument, ForeignKernel, ForeignLaunch, Module};

pub(crate) use argument::{Argument, Misfit, Zeros};

use crate::{
    backend::{Address, Call, Command, Function, MemoryKind},
    buffer::{Place, Region, transfer},
    capture,
    error::{Error, Result},
    gpu::Gpu,
    kernels::Loaded,
    memory::{Allocation, Mode, Span, foreign::reach_of},
    submit::{Operation, submit},
    track::Track,
};
use argument::{INLINE_ARGUMENTS, Payload};
use builder::Size;
use ironwarp_abi::{Geometry, Param, Record};
use needs::Needs;
use smallvec::SmallVec;
use std::{mem::MaybeUninit, sync::Arc};

/// A device copy of an argument that is in host memory.
struct Staged<'a> {
    index: usize,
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
    Arguments { list, misfit }: &Arguments<'_>,
) -> Result<()> {
    let track = config.track()?;
    let kernel = track.gpu.kernel(record)?;
    if let Some((index, misfit)) = *misfit {
        let (parameter, kernel) = (kernel.params[index].name, record.name);
        return Err(match misfit {
            Misfit::NotOneElement(len) => Error::NotOneElement { kernel, parameter, len },
            Misfit::NotRowMajor => Error::NotRowMajor { kernel, parameter },
        });
    }
    // SAFETY: the caller's promise.
    unsafe { queue(&track, kernel, kernel.params, config, list) }
}

/// The most blocks of this size that the current device can run at once.
pub fn max_resident_blocks(
    record: &'static Record,
    block: impl Dims,
    shared_bytes: impl Count,
) -> Result<u32> {
    let gpu = Gpu::current()?;
    let function = &gpu.kernel(record)?.function;
    let geometry = one_block(gpu, function, block, shared_bytes)?;
    function.entry.resident_blocks(geometry.block_threads(), geometry.shared_bytes)
}

/// The smallest launch with such blocks, if the kernel can have them.
pub(crate) fn one_block(
    gpu: Gpu,
    function: &Function,
    block: impl Dims,
    shared_bytes: impl Count,
) -> Result<Geometry> {
    let config = Config::one_cluster(function.cluster, block, shared_bytes);
    Ok(geometry::resolve(&config, gpu, function, || false)?
        .expect("it has a block, and a block has a thread"))
}

/// # Safety
///
/// As for [`launch`]. The function must be of the track's device, and have these parameters.
#[inline(always)]
unsafe fn queue<'a>(
    track: &Arc<Track>,
    kernel: &'static Loaded,
    params: &[Param],
    config: &Config,
    arguments: &[Argument<'a>],
) -> Result<()> {
    let function = &kernel.function;
    let is_output = |(param, it): (&Param, &Argument<'_>)| {
        param.division.is_some() && it.len().is_some_and(|len| len != 0)
    };
    let has_output = || params.iter().zip(arguments).any(is_output);
    let Some(mut geometry) = geometry::resolve(config, track.gpu, function, has_output)? else {
        return Ok(());
    };
    if !matches!(config.size, Size::Given { .. }) {
        // SAFETY: the caller's promise.
        let needs = unsafe { Needs::of(params, arguments) };
        let Some(shaped) = shape(geometry, config.size, needs, kernel, track.gpu)? else {
            return Ok(());
        };
        geometry = shaped;
    }
    let check_grid = |longest| {
        if let Size::Given { .. } = config.size {
            kernel.warnings.check_grid(&geometry, longest);
        }
    };
    let mut raw = [const { MaybeUninit::uninit() }; INLINE_ARGUMENTS];
    let mut spans = [const { MaybeUninit::uninit() }; INLINE_ARGUMENTS];
    let (mut span_count, mut longest) = (0, 0);
    let is_usual = arguments.len() <= INLINE_ARGUMENTS
        && !capture::is_capturing()
        && arguments.iter().zip(&mut raw).all(|(argument, raw)| {
            let note = |span: Span<'a>, mode, len| {
                longest = longest.max(len);
                if span.bytes != 0 {
                    spans[span_count].write((span, mode));
                    span_count += 1;
                }
            };
            argument.ordinary_on(track.gpu, note).map(|it| raw.write(it)).is_some()
        })
        && !track.queue.is_captured()?;
    if !is_usual {
        check_grid(arguments.iter().filter_map(Argument::len).max().unwrap_or(0));
        // SAFETY: the caller's promise.
        return unsafe { queue_unusual(track, kernel, geometry, params, arguments) };
    }
    check_grid(longest);
    // SAFETY: that many of each have been written.
    let (raw, spans) = unsafe {
        (raw[..arguments.len()].assume_init_ref(), spans[..span_count].assume_init_ref())
    };
    let call = Call { function, geometry, params: params.into(), arguments: raw.into() };
    // SAFETY: the caller's promise, and each allocation waits for its uses.
    let launch = |ticket| track.with_launcher(|launcher| unsafe { launcher.launch(&call, ticket) });
    track.gpu.with_room(|| Operation::queue_usual_launch(track, function.needs, spans, launch))
}

/// The shape of a launch that was not given one, in place of the `flat` one, or `None` if there is nothing to run.
fn shape(
    flat: Geometry,
    size: Size,
    needs: Option<Needs>,
    kernel: &Loaded,
    gpu: Gpu,
) -> Result<Option<Geometry>> {
    match (size, needs) {
        (Size::Auto, None) => Err(Error::NoSize { kernel: kernel.function.name }),
        (Size::Auto, Some(needs)) => sizing::choose(flat, needs, kernel, &gpu.limits()),
        (Size::Forall { threads }, Some(needs)) if needs.suit_tiles(threads as u64) => {
            let fitted = fitting::fit(flat, threads as u64, needs.space, kernel, gpu.limits());
            Ok(Some(fitted.unwrap_or_else(|| {
                kernel.warnings.note_flat_launch();
                flat
            })))
        }
        _ => Ok(Some(flat)),
    }
}

/// The rest of [`queue`], for a graph, or arguments that may overlap, be elsewhere or be bare addresses.
///
/// # Safety
///
/// As for [`queue`].
#[cold]
unsafe fn queue_unusual(
    track: &Arc<Track>,
    Loaded { function, warnings, .. }: &'static Loaded,
    geometry: Geometry,
    params: &[Param],
    arguments: &[Argument<'_>],
) -> Result<()> {
    type List<T> = SmallVec<[T; INLINE_ARGUMENTS]>;
    check_overlap(params, arguments)?;
    let staged = stage(track, arguments)?;
    if let Some(largest) = staged.iter().max_by_key(|it| it.original.bytes()) {
        warnings.count_staging(&params[largest.index]);
    }
    let mut arguments = List::from_slice(arguments);
    for staged in &staged {
        arguments[staged.index].payload = Payload::Elements(staged.region(), staged.mode);
    }
    let spans: List<_> = arguments.iter().filter_map(Argument::span).collect();
    let raw: List<_> = arguments.iter().map(Argument::raw).collect();
    let call = Call { function, geometry, params: params.into(), arguments: raw[..].into() };
    let reach = |argument: &Argument<'_>| match argument.payload {
        Payload::Address(address, mode) => Some((reach_of(Address::of(address))?, mode)),
        _ => None,
    };
    let reached: List<_> = arguments.iter().filter_map(reach).collect();
    let unordered: List<_> = reached.iter().map(|(share, mode)| (share.span(), *mode)).collect();
    // SAFETY: the caller's promise.
    let results = unsafe { submit(track, &spans, &unordered, Command::Launch(call)) }?;
    let outputs = staged.iter().filter(|staged| staged.mode == Mode::Write);
    // Its failure is the caller's error, if no read of an output could give it.
    if let Some(results) = results
        && (arguments.iter().any(Argument::hides_poison)
            || outputs.clone().any(|it| it.original.len == 0))
    {
        track.wait_all()?;
        // SAFETY: the launch has ended.
        unsafe { results.poison() }.check()?;
    }
    for staged in outputs {
        // SAFETY: the original is borrowed mutably.
        unsafe { transfer::copy(track, staged.region(), staged.original) }?;
    }
    Ok(())
}

/// Borrows rule overlap out, except where memory has been reached by its address.
fn check_overlap(params: &[Param], arguments: &[Argument<'_>]) -> Result<()> {
    let spans = params.iter().zip(arguments).enumerate().filter_map(|(i, (param, it))| {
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

fn stage<'a>(track: &Arc<Track>, arguments: &[Argument<'a>]) -> Result<Vec<Staged<'a>>> {
    let mut all = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        if let Payload::Elements(original, mode) = argument.payload
            && !matches!(original.place, Place::Device(_))
        {
            let (copy, _) = Allocation::new(track.gpu, MemoryKind::Device, original.bytes())?;
            let staged = all.push_mut(Staged { index, original, copy, mode });
            // SAFETY: nothing else has the copy.
            unsafe { transfer::copy(track, original, staged.region()) }?;
        }
    }
    Ok(all)
}
