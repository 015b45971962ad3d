//! One stream, as both libraries have it.

use crate::{
    device::gpus,
    error::{Error, Result},
    locks::lock,
    stream::Stream,
};
use ::cudarc::driver::{CudaContext, CudaStream};
use std::{
    mem,
    sync::{Arc, Mutex},
};

impl Stream {
    /// The same stream, which must be of a device's primary context.
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        let mut refusal =
            Error::ForeignStream { reason: "ironwarp is using the simulator or the emulator" };
        for gpu in gpus()?.into_iter().filter(|gpu| !gpu.is_simulated() && !gpu.is_emulated()) {
            match gpu
                // SAFETY: the owner keeps it alive.
                .scope(|| unsafe { Self::from_raw(stream.cu_stream().cast(), Arc::clone(stream)) })
            {
                Ok(stream) => return Ok(stream),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    /// The same stream for cudarc, whose `context` must be this device's. It is then never destroyed.
    pub fn to_cudarc(&self, context: &Arc<CudaContext>) -> Result<Arc<CudaStream>> {
        if Self::from_cudarc(&context.default_stream())?.gpu() != self.gpu() {
            return Err(Error::ForeignStream { reason: "it is not of that cudarc context" });
        }
        // cudarc orders its slices' uses only while it has a stream of its own making.
        static KEPT: Mutex<Vec<Arc<CudaStream>>> = Mutex::new(Vec::new());
        let mut kept = lock(&KEPT);
        if !kept.iter().any(|it| Arc::ptr_eq(it.context(), context)) {
            kept.push(context.new_stream()?);
        }
        mem::forget(self.share());
        // SAFETY: it is of that context, and lasts for ever.
        Ok(unsafe { context.wrap_borrowed_stream(self.as_raw().cast()) })
    }
}
