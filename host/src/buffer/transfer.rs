//! Copies and fills. One that touches ordinary host memory has ended by the time that it returns.

use super::{Place, Region};
use crate::{
    backend::{Command, Route},
    capture,
    error::{Error, Result},
    memory::{Mode, Span},
    stream,
    submit::{Effect, Operation, submit},
    track::Track,
};
use ironwarp_abi::Resources;
use ironwarp_device::Plain;
use std::{arch::asm, borrow::Cow, ptr, slice, sync::Arc};

/// Makes every byte of `value` readable, padding included.
pub(super) fn frozen_bytes<T: Plain>(value: &mut T) -> &[u8] {
    let start = ptr::from_mut(value).cast::<u8>();
    // SAFETY: for all that the compiler knows, this writes every byte, and leaves the value as it was.
    unsafe {
        asm!("/* {} */", in(reg) start, options(nostack, preserves_flags));
        slice::from_raw_parts(start, size_of::<T>())
    }
}

/// # Safety
///
/// The span must be of elements of `T`, and borrowed mutably.
pub(crate) unsafe fn fill<T: Plain>(
    track: &Arc<Track>,
    span: Span<'_>,
    mut value: T,
) -> Result<()> {
    let (start, pattern) = (span.address(), frozen_bytes(&mut value).into());
    // SAFETY: the pattern's length divides the span's.
    unsafe {
        submit(
            track,
            &[(span, Mode::Write)],
            &[],
            Command::Fill { start, pattern, bytes: span.bytes },
        )
    }
    .map(drop)
}

/// Orders this thread's default stream after what a new allocation's last owner left running, and
/// fills it with a `pattern`, unless that is empty. A graph of ours that is being captured does not put that off.
///
/// # Safety
///
/// The pattern's length must divide the span's.
pub(super) unsafe fn prepare(span: Span<'_>, pattern: &[u8]) -> Result<()> {
    let bytes = if pattern.is_empty() { 0 } else { span.bytes };
    if bytes == 0 && span.allocation.history.is_clear_for(Mode::Write) {
        return Ok(());
    }
    let track = stream::default_track(span.allocation.gpu)?;
    let fill = Command::Fill { start: span.address(), pattern: Cow::Borrowed(pattern), bytes };
    if track.queue.is_captured()? {
        // SAFETY: the caller's promise.
        let add = || unsafe { submit(&track, &[(span, Mode::Write)], &[], fill) }.map(drop);
        return if bytes == 0 { Ok(()) } else { add() };
    }
    let operation =
        Operation { track: &track, needs: Resources::default(), effect: Effect::Nothing };
    // SAFETY: the bytes are within the span, whose allocation waits for its uses.
    let enqueue = |_| unsafe { fill.transfer(&*track.queue) }.map(|()| None);
    operation.queue_uncaptured(&[(span, Mode::Write)], enqueue).map(drop)
}

/// A vector of the span's elements.
///
/// # Safety
///
/// It must hold `len` of `T`.
pub(crate) unsafe fn to_vec<T: Plain>(span: Span<'_>, len: usize) -> Result<Vec<T>> {
    let mut elements = Vec::<T>::new();
    elements
        .try_reserve_exact(len)
        .map_err(|_| Error::OutOfHostMemory { requested: span.bytes })?;
    // SAFETY: the vector has room, and the copy fills it with valid elements.
    unsafe {
        download(
            &*stream::default_track(span.allocation.gpu)?,
            span,
            elements.as_mut_ptr().cast(),
        )?;
        elements.set_len(len);
    }
    Ok(elements)
}

/// # Safety
///
/// The route must join the span and as many bytes of host memory.
unsafe fn with_host(track: &Arc<Track>, used: (Span<'_>, Mode), route: Route) -> Result<()> {
    // SAFETY: the caller's promise, and the host memory outlasts the wait.
    let queued =
        unsafe { submit(track, &[used], &[], Command::Copy { route, bytes: used.0.bytes }) };
    // Even after an error, as a part may have been queued.
    queued.and(track.wait_all())
}

/// If the data is poisoned, it fails and leaves `to` as it was.
///
/// # Safety
///
/// `to` must have room for as many bytes as `from`.
unsafe fn download(track: &Arc<Track>, from: Span<'_>, to: *mut u8) -> Result<()> {
    capture::forbid("copy to the host")?;
    // A launch there may have been given its bare address.
    track.wait_all()?;
    from.settle(Mode::Read)?;
    // SAFETY: the caller's promise.
    unsafe { with_host(track, (from, Mode::Read), Route::Download { from: from.address(), to }) }?;
    // Another thread may have replayed a graph meanwhile.
    if from.allocation.is_aliased() { from.settle(Mode::Read) } else { Ok(()) }
}

/// # Safety
///
/// The spans must be of one size, and `to` must have been borrowed mutably.
pub(crate) unsafe fn copy_spans(track: &Arc<Track>, from: Span<'_>, to: Span<'_>) -> Result<()> {
    if from.overlaps(to) {
        return Err(Error::Overlap { written: "destination", other: "source" });
    }
    for end in [from, to].iter().filter(|end| !end.allocation.is_usable_on(track.gpu)) {
        track.gpu.backend().connect(end.allocation.gpu.backend())?;
    }
    let route = Route::Direct { from: from.address(), to: to.address() };
    let spans = [(from, Mode::Read), (to, Mode::Write)];
    // SAFETY: the caller's promise.
    unsafe { submit(track, &spans, &[], Command::Copy { route, bytes: from.bytes }) }.map(drop)
}

/// # Safety
///
/// The regions must have one element type, and `to` must have been borrowed mutably.
pub(crate) unsafe fn copy(track: &Arc<Track>, from: Region<'_>, to: Region<'_>) -> Result<()> {
    use Place::{Device, Host, Pinned};
    if from.len != to.len {
        return Err(Error::LengthMismatch { from: from.len, to: to.len });
    }
    // SAFETY: the regions are of one size, and the borrows keep host memory apart.
    unsafe {
        match (from.place, to.place) {
            (Host(from, _), Device(to) | Pinned(to)) => {
                with_host(track, (to, Mode::Write), Route::Upload { from, to: to.address() })
            }
            (Device(from) | Pinned(from), Host(to, _)) => download(track, from, to),
            (Device(from) | Pinned(from), Device(to) | Pinned(to)) => copy_spans(track, from, to),
            (Host(..), Host(..)) => unreachable!("one end of each copy is a buffer of ours"),
        }
    }
}
