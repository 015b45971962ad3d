//! Work on cudarc's slices, on cudarc's stream, that the host does not wait for.

use super::Slice;
use crate::{
    backend::{Address, cuda::sys::PER_THREAD_STREAM},
    buffer::{View, ViewMut},
    device::gpus,
    error::{Error, Result},
    gpu::Gpu,
    memory::{Share, checked_bytes, element, foreign},
    neighbours::{lenders, loan::Loan},
    stream::Stream,
};
use ::cudarc::driver::{CudaStream, DevicePtrMut, SyncOnDrop, result, sys};
use ironwarp_device::Element;
use std::{cell::RefCell, marker::PhantomData, rc::Rc, sync::Arc};

/// Borrows slices until its [`scope`] ends. They must outlive `'env`.
pub struct Scope<'env> {
    theirs: &'env CudaStream,
    /// The same stream, or for the per-thread one a stand-in, as any thread may wait for a stream of ours.
    ours: Stream,
    is_captured: bool,
    /// The streams that are to follow our work once the scope ends.
    joined: RefCell<Vec<Arc<CudaStream>>>,
    /// Each stays where it is until the scope ends.
    borrowed: RefCell<Vec<Rc<Borrowed>>>,
    /// Each tells cudarc, as it is dropped, that the stream has used a slice.
    uses: RefCell<Vec<SyncOnDrop<'env>>>,
    invariant: PhantomData<fn(&'env ()) -> &'env ()>,
}

struct Borrowed {
    _loan: Loan,
    memory: Share,
}

/// Runs `body` with `stream` as this thread's default stream, and lets it borrow cudarc's slices.
///
/// It does not wait for the work that `body` queues, which is ordered with that stream and with each slice's
/// own. The slices can be dropped as soon as it returns, and the stream may be being captured.
///
/// If a kernel of an earlier scope has failed, it gives that error and does not run `body`. So do
/// [`synchronize`](crate::synchronize) and the like, which wait to find out.
pub fn scope<'env, R>(
    stream: &'env Arc<CudaStream>,
    body: impl FnOnce(&Scope<'env>) -> Result<R>,
) -> Result<R> {
    let scope = Scope::new(stream)?;
    scope.ours.scope(|| body(&scope))
}

fn is_per_thread(stream: &CudaStream) -> bool {
    stream.cu_stream().addr() == PER_THREAD_STREAM
}

fn device_of(stream: &CudaStream) -> Result<Gpu> {
    let is_it = |gpu: &Gpu| {
        gpu.properties().id as usize == stream.context().ordinal()
            && !gpu.is_simulated()
            && !gpu.is_emulated()
    };
    let reason = "ironwarp is using the simulator or the emulator";
    gpus()?.into_iter().find(is_it).ok_or(Error::ForeignStream { reason })
}

impl<'env> Scope<'env> {
    fn new(theirs: &'env Arc<CudaStream>) -> Result<Self> {
        let (gpu, context) = (device_of(theirs)?, theirs.context());
        if !context.is_primary() {
            return Err(Error::ForeignStream { reason: "it is not of a device's primary context" });
        }
        let ours = lenders::stream(gpu, theirs.cu_stream().cast(), || {
            if is_per_thread(theirs) { gpu.scope(Stream::new) } else { Stream::from_cudarc(theirs) }
        })?;
        let (joined, borrowed, uses) = Default::default();
        let is_captured =
            theirs.capture_status()? != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        if !is_captured {
            lenders::report_if_alarmed(&ours)?;
        } else if context.is_managing_stream_synchronization() {
            // Its waits for a slice's events would spoil the capture.
            let operation = "borrow slices without cudarc's `disable_event_tracking`";
            return Err(Error::Capture { operation });
        }
        let scope =
            Self { theirs, ours, is_captured, joined, borrowed, uses, invariant: PhantomData };
        scope.join(theirs).map(|()| scope)
    }

    /// Makes the second stream wait for the first, unless they are one. That works in a capture too.
    fn order(&self, first: sys::CUstream, second: sys::CUstream) -> Result<()> {
        if first != second {
            let event = self.theirs.context().new_event(None)?;
            let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
            // SAFETY: the event and both streams are live, and of the context that making the event has bound.
            unsafe {
                result::event::record(event.cu_event(), first)?;
                result::stream::wait_event(second, event.cu_event(), flags)?;
            }
        }
        Ok(())
    }

    /// Has our work follow what `stream` holds now, and `stream` follow ours once the scope ends.
    fn join(&self, stream: &Arc<CudaStream>) -> Result<()> {
        let mut joined = self.joined.borrow_mut();
        if joined.iter().any(|it| it.cu_stream() == stream.cu_stream()) {
            return Ok(());
        }
        self.order(joined.push_mut(Arc::clone(stream)).cu_stream(), self.ours.as_raw().cast())
    }

    /// A slice, or a view of one, to read.
    pub fn view<T: Element>(&self, slice: &'env impl Slice<T>) -> Result<View<'_, T>> {
        self.admit(slice.stream())?;
        // SAFETY: it is borrowed for longer than the scope.
        unsafe { self.borrow(slice.device_ptr(self.theirs), slice.len()) }
    }

    /// The same, to read and write.
    pub fn view_mut<T: Element>(
        &self,
        slice: &'env mut (impl Slice<T> + DevicePtrMut<T>),
    ) -> Result<ViewMut<'_, T>> {
        self.admit(slice.stream())?;
        let len = slice.len();
        // SAFETY: it is borrowed mutably for longer than the scope.
        unsafe { self.borrow(slice.device_ptr_mut(self.theirs), len) }.map(View::exclusive)
    }

    /// Prepares for a slice of this stream, which will free it. cudarc's own events do not cover every case.
    fn admit(&self, stream: &Arc<CudaStream>) -> Result<()> {
        if stream.context() == self.theirs.context() {
            // A graph cannot be ordered with a stream outside it.
            return if self.is_captured { Ok(()) } else { self.join(stream) };
        }
        match device_of(stream)? {
            found if found == self.ours.gpu() => {
                Err(Error::ForeignStream { reason: "a slice is of another context" })
            }
            found => Err(Error::WrongDevice { what: "a slice", expected: self.ours.gpu(), found }),
        }
    }

    /// # Safety
    ///
    /// The address must be of `len` elements that outlast the scope.
    unsafe fn borrow<T: Element>(
        &self,
        (start, usage): (sys::CUdeviceptr, SyncOnDrop<'env>),
        len: usize,
    ) -> Result<View<'_, T>> {
        self.uses.borrow_mut().push(usage);
        if self.theirs.context().is_managing_stream_synchronization() {
            // cudarc has just made its stream wait for the slice's other users.
            self.order(self.theirs.cu_stream(), self.ours.as_raw().cast())?;
        }
        let (start, bytes) = (Address(start as usize), checked_bytes(len, element::<T>())?);
        // SAFETY: the caller's promise. Its owner frees it in the stream's order, so after the loan's work.
        let (memory, _) =
            unsafe { foreign::adopt_unchecked(self.ours.gpu(), start, bytes, Box::new(())) }?;
        let mut borrowed = self.borrowed.borrow_mut();
        let _loan = Loan::start(memory.span(), &self.ours)?;
        let memory = &raw const borrowed.push_mut(Rc::new(Borrowed { _loan, memory })).memory;
        // SAFETY: it is neither changed nor dropped while `self` is borrowed.
        View::aligned(unsafe { &*memory }.span(), len)
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.borrowed.get_mut().clear();
        let follow = |it: &Arc<CudaStream>| self.order(self.ours.as_raw().cast(), it.cu_stream());
        if self.joined.borrow().iter().try_for_each(follow).is_err() {
            // This fails only if the context is lost, and then nothing is running.
            _ = self.ours.queue().synchronize();
        }
    }
}
