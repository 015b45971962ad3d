//! A CUDA event.

use super::{
    Cuda,
    driver::{Handle, check, output},
    sys::{self, CUresult},
};
use crate::{
    backend::{Marker, Purpose, downcast},
    error::Result,
};

pub(super) struct CudaEvent {
    device: &'static Cuda,
    pub(super) handle: Handle<sys::CUevent>,
}

impl CudaEvent {
    /// It counts as reached until a queue records it.
    pub(super) fn new(device: &'static Cuda, purpose: Purpose) -> Result<Self> {
        let flags = match purpose {
            Purpose::Ordering => sys::CU_EVENT_DISABLE_TIMING,
            Purpose::Timing => sys::CU_EVENT_DEFAULT,
            Purpose::Sleeping => sys::CU_EVENT_DISABLE_TIMING | sys::CU_EVENT_BLOCKING_SYNC,
        };
        // SAFETY: a context is current, and the call writes the event.
        let create = || unsafe { output("create an event", |it| sys::cuEventCreate(it, flags)) };
        Ok(Self { device, handle: Handle(device.context.run(create)?) })
    }

    fn call(&self, operation: &str, call: unsafe fn(sys::CUevent) -> CUresult) -> Result<()> {
        // SAFETY: the event is live, and the calls below need no more.
        self.device.context.run(|| check(operation, unsafe { call(self.handle.0) }))
    }
}

impl Marker for CudaEvent {
    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.device.context.run(|| match unsafe { sys::cuEventQuery(self.handle.0) } {
            CUresult::NOT_READY => Ok(false),
            result => check("query an event", result).map(|()| true),
        })
    }

    fn wait(&self) -> Result<()> {
        self.call("wait for an event", sys::cuEventSynchronize)
    }

    fn seconds_since(&self, earlier: &dyn Marker) -> Result<f64> {
        let (start, end) = (downcast::<Self>(earlier).handle.0, self.handle.0);
        // SAFETY: both events are live, and the call writes the time.
        let milliseconds = self.device.context.run(|| unsafe {
            output("time two events", |it| sys::cuEventElapsedTime(it, start, end))
        })?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl Drop for CudaEvent {
    /// The driver keeps it for as long as a stream waits for it.
    fn drop(&mut self) {
        _ = self.call("destroy an event", sys::cuEventDestroy_v2);
    }
}
