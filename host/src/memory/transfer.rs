//! Copies. One that touches host memory has ended by the time that it returns.

use super::{Mode, Operation, Place, Region, Span, ordering, submit};
use crate::{Error, Result, backend::Route, lane::Lane, stream};
use std::{mem::MaybeUninit, ptr, sync::Arc};

/// # Safety
///
/// The route must join the spans, or the one span and as many bytes of host memory.
unsafe fn enqueue(lane: &Arc<Lane>, spans: &[(Span<'_>, Mode)], route: Route) -> Result<()> {
    let bytes = spans[0].0.bytes;
    // SAFETY: the spans are of one size, their allocations wait for their uses, and the caller's promise.
    let copy = |_| if bytes == 0 { Ok(()) } else { unsafe { lane.queue.copy(route, bytes) } };
    let ticket = submit(lane, Operation::Copy, spans, copy)?;
    if matches!(route, Route::Within { .. }) { Ok(()) } else { lane.wait(ticket) }
}

/// # Safety
///
/// `from` must hold as many bytes as `to`.
pub(crate) unsafe fn upload(lane: &Arc<Lane>, from: *const u8, to: Span<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { enqueue(lane, &[(to, Mode::Write)], Route::Upload { from, to: to.address() }) }
}

/// Reports a fault of `lane` or of the data first, and then leaves `to` as it was.
///
/// # Safety
///
/// `to` must have room for as many bytes as `from`.
pub(crate) unsafe fn download(lane: &Arc<Lane>, from: Span<'_>, to: *mut u8) -> Result<()> {
    lane.check_all()?;
    ordering::check_lineage(from)?;
    // SAFETY: the caller's promise.
    unsafe { enqueue(lane, &[(from, Mode::Read)], Route::Download { from: from.address(), to }) }
}

pub(super) fn zero(lane: &Arc<Lane>, span: Span<'_>) -> Result<()> {
    // SAFETY: the allocation waits for its uses.
    let zero = |_| unsafe { lane.queue.zero(span.address(), span.bytes) };
    submit(lane, Operation::Copy, &[(span, Mode::Write)], zero).map(drop)
}

/// A vector with room for `len` elements.
pub(super) fn host_room<T>(len: usize) -> Result<Vec<T>> {
    let mut room = Vec::new();
    room.try_reserve_exact(len)
        .map_err(|_| Error::OutOfHostMemory { requested: len * size_of::<T>() })?;
    Ok(room)
}

/// # Safety
///
/// The regions must have one element type, and `to` must have been borrowed mutably.
pub(super) unsafe fn copy(lane: &Arc<Lane>, from: Region<'_>, to: Region<'_>) -> Result<()> {
    if from.len != to.len {
        return Err(Error::LengthMismatch { from: from.len, to: to.len });
    }
    // SAFETY: the regions are of one size, and the borrows keep them apart.
    unsafe {
        match (from.place, to.place) {
            (Place::Host(from, _), Place::Device(to)) => upload(lane, from, to),
            (Place::Device(from), Place::Host(to, _)) => download(lane, from, to),
            (Place::Device(from), Place::Device(to))
                if from.allocation.gpu == to.allocation.gpu =>
            {
                let route = Route::Within { from: from.address(), to: to.address() };
                enqueue(lane, &[(from, Mode::Read), (to, Mode::Write)], route)
            }
            (Place::Device(from), Place::Device(to)) => {
                let mut staging = host_room::<MaybeUninit<u8>>(from.bytes)?;
                download(
                    &stream::default_lane(from.allocation.gpu)?,
                    from,
                    staging.as_mut_ptr().cast(),
                )?;
                upload(&stream::default_lane(to.allocation.gpu)?, staging.as_ptr().cast(), to)
            }
            (Place::Host(source, _), Place::Host(destination, _)) => {
                ptr::copy_nonoverlapping(source, destination, from.len * from.element.size());
                Ok(())
            }
        }
    }
}
