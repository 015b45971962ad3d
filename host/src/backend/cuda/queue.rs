//! A CUDA stream.

use super::{
    Cuda,
    driver::{Handle, check, output},
    event::CudaEvent,
    guest::CudaGuest,
    launcher::CudaLauncher,
    sys::{self, CUresult, CUstream},
};
use crate::{
    backend::{
        Address, CaptureId, Guest, Launcher, Marker, Owner, Purpose, Queue, Route, doublings,
    },
    error::{Error, Result},
};
use std::{
    any::Any,
    ffi::c_void,
    fmt::Display,
    ptr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

pub(super) struct CudaQueue {
    pub(super) device: &'static Cuda,
    stream: Handle<CUstream>,
    /// `None` if the stream is ours to destroy.
    owner: Option<Owner>,
    /// Whether another library may have it.
    is_shared: AtomicBool,
}

impl CudaQueue {
    pub(super) fn new(device: &'static Cuda) -> Result<Self> {
        let flags = sys::CU_STREAM_NON_BLOCKING;
        // SAFETY: a context is current, and the call writes the stream.
        let create = || unsafe { output("create a stream", |it| sys::cuStreamCreate(it, flags)) };
        Ok(Self {
            device,
            stream: Handle(device.context.run(create)?),
            owner: None,
            is_shared: false.into(),
        })
    }

    /// # Safety
    ///
    /// The stream must last as long as `owner`.
    pub(super) unsafe fn adopt(
        device: &'static Cuda,
        stream: CUstream,
        owner: Owner,
    ) -> Result<Self> {
        if stream.addr() == sys::PER_THREAD_STREAM {
            let reason = "the per-thread stream is another stream in each thread";
            return Err(Error::ForeignStream { reason });
        }
        // SAFETY: the caller's promise, and the call writes the context.
        let find = || unsafe { output("examine a stream", |it| sys::cuStreamGetCtx(stream, it)) };
        if device.context.run(find)? != device.context.handle()? {
            let reason = "it is not of the current device's primary context";
            return Err(Error::ForeignStream { reason });
        }
        Ok(Self { device, stream: Handle(stream), owner: Some(owner), is_shared: true.into() })
    }

    #[inline(always)]
    pub(super) fn call(
        &self,
        operation: impl Display,
        call: impl FnOnce(CUstream) -> CUresult,
    ) -> Result<()> {
        self.device.context.run_capturable(|| check(operation, call(self.stream.0)))
    }

    pub(super) fn record(&self, event: &CudaEvent) -> Result<()> {
        // SAFETY: both are live.
        self.call("record an event", |stream| unsafe { sys::cuEventRecord(event.handle.0, stream) })
    }

    fn event(&self, purpose: Purpose) -> Result<CudaEvent> {
        self.check_not_captured("record an event")?;
        let event = CudaEvent::new(self.device, purpose)?;
        self.record(&event).map(|()| event)
    }

    #[inline(never)]
    fn ask_if_captured(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is live, and the call writes the status.
        self.call("examine a stream", |it| unsafe { sys::cuStreamIsCapturing(it, &mut status) })?;
        Ok(status != sys::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// The capture that it is in, and the graph that this is building.
    pub(super) fn capture_and_graph(&self) -> Result<Option<(CaptureId, sys::CUgraph)>> {
        let (mut status, mut id, mut graph) = (0, 0, ptr::null_mut());
        // SAFETY: the stream is live, and the call writes each output that is not null.
        self.call("examine a stream", |stream| unsafe {
            let (nodes, count) = (ptr::null_mut(), ptr::null_mut());
            sys::cuStreamGetCaptureInfo_v2(stream, &mut status, &mut id, &mut graph, nodes, count)
        })?;
        match status {
            sys::CU_STREAM_CAPTURE_STATUS_NONE => Ok(None),
            sys::CU_STREAM_CAPTURE_STATUS_ACTIVE => Ok(Some((CaptureId(id), graph))),
            _ => Err(Error::ForeignStream { reason: "it is being captured, and that has failed" }),
        }
    }

    /// The driver tells host, device and peer memory apart by address.
    ///
    /// # Safety
    ///
    /// As for [`Queue::copy`].
    pub(super) unsafe fn copy_between(
        &self,
        from: Address,
        to: Address,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(format_args!("copy {bytes} bytes"), |stream| unsafe {
            sys::cuMemcpyAsync(to.0 as u64, from.0 as u64, bytes, stream)
        })
    }

    /// Writes `count` copies of a word of 1, 2 or 4 bytes.
    ///
    /// # Safety
    ///
    /// `start` must be aligned for them, and hold them until they have been written.
    unsafe fn set(&self, start: Address, word: &[u8], count: usize) -> Result<()> {
        let start = start.0 as u64;
        // SAFETY: the caller's promise.
        self.call("fill memory", |stream| unsafe {
            match *word {
                [a, b, c, d] => {
                    sys::cuMemsetD32Async(start, u32::from_le_bytes([a, b, c, d]), count, stream)
                }
                [a, b] => sys::cuMemsetD16Async(start, u16::from_le_bytes([a, b]), count, stream),
                _ => sys::cuMemsetD8Async(start, word[0], count, stream),
            }
        })
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        if self.owner.is_none() {
            // SAFETY: it is ours. The driver lets queued work finish.
            _ = self.call("destroy a stream", |stream| unsafe { sys::cuStreamDestroy_v2(stream) });
        }
    }
}

impl Queue for CudaQueue {
    unsafe fn copy(&self, route: Route, bytes: usize) -> Result<()> {
        let (from, to) = match route {
            Route::Upload { from, to } => (Address::of(from), to),
            Route::Download { from, to } => (from, Address::of(to)),
            Route::Direct { from, to } => (from, to),
        };
        // SAFETY: the caller's promise.
        unsafe {
            let staged = self.device.staging.copy(self, route, bytes);
            staged.unwrap_or_else(|| self.copy_between(from, to, bytes))
        }
    }

    /// It reads no host memory once it has returned, so that a graph can hold it.
    unsafe fn fill(&self, start: Address, pattern: &[u8], bytes: usize) -> Result<()> {
        let width = 1 << (start.0 | pattern.len() | 4).trailing_zeros();
        let words = pattern.chunks(width);
        // SAFETY: the caller's promise. The start and the pattern are whole words.
        unsafe {
            if words.clone().all(|word| *word == pattern[..width]) {
                return self.set(start, &pattern[..width], bytes / width);
            }
            for (i, word) in words.enumerate() {
                self.set(start.offset(i * width), word, 1)?;
            }
            doublings(pattern.len(), bytes)
                .try_for_each(|(filled, more)| self.copy_between(start, start.offset(filled), more))
        }
    }

    fn follow(&self, other: &dyn Queue) -> Result<()> {
        match (other as &dyn Any).downcast_ref::<Self>() {
            Some(other) => self.follow_marker(&other.event(Purpose::Ordering)?),
            None => other.synchronize(),
        }
    }

    fn mark(&self, purpose: Purpose) -> Result<Box<dyn Marker>> {
        Ok(Box::new(self.event(purpose)?))
    }

    fn follow_marker(&self, marker: &dyn Marker) -> Result<()> {
        let Some(event) = (marker as &dyn Any).downcast_ref::<CudaEvent>() else {
            return marker.wait();
        };
        self.check_not_captured("wait for another stream")?;
        // SAFETY: both are live.
        self.call("order two streams", |stream| unsafe {
            sys::cuStreamWaitEvent(stream, event.handle.0, 0)
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.check_not_captured("wait")?;
        // SAFETY: the stream is live.
        let wait = || unsafe { sys::cuStreamSynchronize(self.stream.0) };
        self.device.context.run(|| check("finish a stream's work", wait()))
    }

    fn is_idle(&self) -> bool {
        // SAFETY: the stream is live.
        let query = || Ok(unsafe { sys::cuStreamQuery(self.stream.0) });
        matches!(self.is_captured(), Ok(false))
            && matches!(self.device.context.run(query), Ok(CUresult::SUCCESS))
    }

    fn is_captured(&self) -> Result<bool> {
        if self.is_shared.load(Relaxed) { self.ask_if_captured() } else { Ok(false) }
    }

    fn capture(&self) -> Result<Option<CaptureId>> {
        Ok(self.capture_and_graph()?.map(|it| it.0))
    }

    fn join_capture(self: Arc<Self>) -> Result<Box<dyn Guest>> {
        Ok(Box::new(CudaGuest::join(self)?))
    }

    fn as_raw(&self) -> *mut c_void {
        self.is_shared.store(true, Relaxed);
        self.stream.0.cast()
    }

    fn launcher(self: Arc<Self>) -> Result<Box<dyn Launcher>> {
        Ok(Box::new(CudaLauncher::new(self)?))
    }
}
