//! A CUDA stream, and launches on it.

use super::{
    Cuda,
    driver::{Handle, check, output},
    faults::FaultChannel,
    function::CudaFunction,
    output::OutputLog,
};
use crate::{
    KernelFault, Result,
    backend::{Address, Function, Launcher, Queue, Route, downcast},
    lane::Ticket,
    lock,
};
use cudarc::driver::sys::{self, CUresult};
use ironwarp_abi::{Access, Geometry, LaunchContext, RawArgument};
use smallvec::SmallVec;
use std::{ffi::c_void, ops::RangeInclusive, ptr, sync::Arc};

pub(super) struct CudaQueue {
    pub(super) device: &'static Cuda,
    stream: Handle<sys::CUstream>,
}

impl CudaQueue {
    pub(super) fn new(device: &'static Cuda) -> Result<Self> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: a context is current, and the call writes the stream.
        let stream = device
            .bound(|| unsafe { output("create a stream", |it| sys::cuStreamCreate(it, flags)) })?;
        Ok(Self { device, stream: Handle(stream) })
    }

    fn call(
        &self,
        operation: impl std::fmt::Display,
        call: impl FnOnce(sys::CUstream) -> CUresult,
    ) -> Result<()> {
        self.device.bound(|| check(operation, call(self.stream.0)))
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        // SAFETY: it is ours. The driver lets queued work finish.
        _ = self.call("destroy a stream", |stream| unsafe { sys::cuStreamDestroy_v2(stream) });
    }
}

impl Queue for CudaQueue {
    unsafe fn copy(&self, route: Route, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(format_args!("copy {bytes} bytes"), |stream| unsafe {
            match route {
                Route::Upload { from, to } => {
                    sys::cuMemcpyHtoDAsync_v2(to.0 as u64, from.cast(), bytes, stream)
                }
                Route::Download { from, to } => {
                    sys::cuMemcpyDtoHAsync_v2(to.cast(), from.0 as u64, bytes, stream)
                }
                Route::Within { from, to } => {
                    sys::cuMemcpyDtoDAsync_v2(to.0 as u64, from.0 as u64, bytes, stream)
                }
            }
        })
    }

    unsafe fn zero(&self, start: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call("zero memory", |stream| unsafe {
            sys::cuMemsetD8Async(start.0 as u64, 0, bytes, stream)
        })
    }

    fn follow(&self, other: &dyn Queue) -> Result<()> {
        let operation = "order two streams";
        let other = downcast::<Self>(other).stream;
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: a context is current, and the driver keeps a destroyed event while it is awaited.
        self.device.bound(|| unsafe {
            let event = output(operation, |event| sys::cuEventCreate(event, flags))?;
            let ordered = check(operation, sys::cuEventRecord(event, other.0))
                .and_then(|()| check(operation, sys::cuStreamWaitEvent(self.stream.0, event, 0)));
            _ = sys::cuEventDestroy_v2(event);
            ordered
        })
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.call("finish a stream's work", |stream| unsafe { sys::cuStreamSynchronize(stream) })
    }

    fn is_idle(&self) -> bool {
        // SAFETY: the stream is live.
        let query = || Ok(unsafe { sys::cuStreamQuery(self.stream.0) });
        matches!(self.device.bound(query), Ok(CUresult::CUDA_SUCCESS))
    }

    fn launcher(self: Arc<Self>) -> Result<Box<dyn Launcher>> {
        let spare = lock(&self.device.spare_fault_channels).pop();
        let faults = spare.map_or_else(|| FaultChannel::new(&self), Ok)?;
        Ok(Box::new(CudaLauncher { queue: self, faults, output: None }))
    }
}

struct CudaLauncher {
    queue: Arc<CudaQueue>,
    faults: FaultChannel,
    /// Made for the first kernel that prints.
    output: Option<OutputLog>,
}

impl Launcher for CudaLauncher {
    unsafe fn launch(
        &mut self,
        function: &'static dyn Function,
        geometry: Geometry,
        arguments: &[RawArgument],
        ticket: Ticket,
    ) -> Result<()> {
        let function = downcast::<CudaFunction>(function);
        let Geometry { grid, block, shared_bytes } = geometry;
        if function.prints {
            let log = self.output.take().map_or_else(|| OutputLog::new(&self.queue), Ok)?;
            self.output.insert(log).is_written = true;
        }
        let context = LaunchContext {
            output: self.output.as_ref().map_or(0, |log| log.address().0 as u64),
            threads: geometry.threads(),
            is_flat: ([grid.y, grid.z, block.y, block.z] == [1; 4]).into(),
            faults: self.faults.address(),
            ticket: ticket.0,
            kernel: function.number,
        };
        let mut parameters = SmallVec::<[*const c_void; 32]>::new();
        for (param, argument) in function.record.params.iter().zip(arguments) {
            parameters.extend(
                (param.access != Access::Value).then_some((&raw const argument.address).cast()),
            );
            parameters.extend((param.size != 0).then_some(argument.data.cast()));
        }
        let words = (&raw const context).cast::<u64>();
        parameters.extend((0..LaunchContext::WORDS).map(|word| words.wrapping_add(word).cast()));
        // SAFETY: these are the entry's parameters, which the driver copies; and the caller's promise.
        self.queue.call(format_args!("launch `{}`", function.record.name), |stream| unsafe {
            let (handle, parameters) = (function.handle.0, parameters.as_mut_ptr().cast());
            sys::cuLaunchKernel(
                handle,
                grid.x,
                grid.y,
                grid.z,
                block.x,
                block.y,
                block.z,
                shared_bytes,
                stream,
                parameters,
                ptr::null_mut(),
            )
        })
    }

    fn flush_output(&mut self) -> Result<()> {
        self.output.as_mut().map_or(Ok(()), |log| log.flush(&self.queue))
    }

    fn failed(&self) -> Option<RangeInclusive<Ticket>> {
        self.faults.failed()
    }

    fn fault(&self) -> Result<Option<KernelFault>> {
        self.failed().map(|_| self.faults.describe(self.queue.device)).transpose()
    }

    fn clear_fault(&mut self) {
        self.faults.clear();
    }
}

impl Drop for CudaLauncher {
    fn drop(&mut self) {
        // A channel that a launch may still write is never used again.
        if self.queue.synchronize().is_ok() {
            _ = self.flush_output();
            self.faults.clear();
            lock(&self.queue.device.spare_fault_channels).push(self.faults);
        }
    }
}
