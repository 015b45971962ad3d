//! A CUDA graph.

use super::{
    Cuda,
    driver::{Handle, check, output},
    queue::CudaQueue,
    sys,
};
#[cfg(feature = "emulator")]
use crate::backend::{Queue, downcast};
use crate::error::Result;
use std::ptr;

pub(super) struct Executable {
    device: &'static Cuda,
    handle: Handle<sys::CUgraphExec>,
}

impl Executable {
    /// What `enqueue` puts on the queue that it is given, which runs none of it.
    pub(super) fn capture(
        device: &'static Cuda,
        enqueue: impl FnOnce(&CudaQueue) -> Result<()>,
    ) -> Result<Self> {
        let queue = CudaQueue::new(device)?;
        // Any other mode would make other threads' allocations fail meanwhile.
        Self::capture_on(&queue, sys::CU_STREAM_CAPTURE_MODE_RELAXED, || enqueue(&queue))
    }

    fn capture_on(
        queue: &CudaQueue,
        mode: u32,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let (operation, device) = ("build a graph", queue.device);
        // SAFETY: the stream is live, and nothing else uses it.
        queue.call(operation, |stream| unsafe { sys::cuStreamBeginCapture_v2(stream, mode) })?;
        let enqueued = enqueue();
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is capturing.
        let ended = queue.call(operation, |it| unsafe { sys::cuStreamEndCapture(it, &mut graph) });
        // SAFETY: a context is current, and an executable does not need its graph.
        device.context.run(|| unsafe {
            let instantiate = |it| sys::cuGraphInstantiateWithFlags(it, graph, 0);
            let handle = enqueued.and(ended).and_then(|()| output(operation, instantiate));
            if !graph.is_null() {
                _ = sys::cuGraphDestroy(graph);
            }
            Ok(Self { device, handle: Handle(handle?) })
        })
    }

    /// # Safety
    ///
    /// What was captured must be safe to run.
    pub(super) unsafe fn launch(&self, queue: &CudaQueue) -> Result<()> {
        // SAFETY: the caller's promise.
        queue.call("launch a graph", |stream| unsafe { sys::cuGraphLaunch(self.handle.0, stream) })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: it is ours. The driver lets its launches finish.
        let destroy = || unsafe { sys::cuGraphExecDestroy(self.handle.0) };
        _ = self.device.context.run(|| check("destroy a graph", destroy()));
    }
}

/// A graph as another library would capture it: on the user's stream, and in the driver's strictest mode.
#[cfg(feature = "emulator")]
pub(crate) struct NeighboursGraph(Executable);

#[cfg(feature = "emulator")]
impl NeighboursGraph {
    pub(crate) fn capture(queue: &dyn Queue, enqueue: impl FnOnce() -> Result<()>) -> Result<Self> {
        const GLOBAL_MODE: u32 = 0;
        // That library would have had to ask for it.
        queue.as_raw();
        Executable::capture_on(downcast(queue), GLOBAL_MODE, enqueue).map(Self)
    }

    pub(crate) fn replay(&self, queue: &dyn Queue) -> Result<()> {
        // SAFETY: such a graph keeps the memory that its commands use.
        unsafe { self.0.launch(downcast(queue)) }
    }
}
