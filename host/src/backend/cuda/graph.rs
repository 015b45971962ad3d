//! A CUDA graph.

use super::{
    Cuda,
    driver::{Handle, check, output},
    queue::CudaQueue,
    sys,
};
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

/// Plays another library, which captures `queue` in the driver's strictest mode. The result queues a replay.
#[cfg(feature = "emulator")]
pub(crate) fn capture_as_neighbour(
    queue: &dyn crate::backend::Queue,
    enqueue: impl FnOnce() -> Result<()>,
) -> Result<Box<dyn Fn(&dyn crate::backend::Queue) -> Result<()>>> {
    const GLOBAL_MODE: u32 = 0;
    queue.as_raw();
    let executable = Executable::capture_on(crate::backend::downcast(queue), GLOBAL_MODE, enqueue)?;
    // SAFETY: a graph keeps the memory that its commands use.
    Ok(Box::new(move |queue| unsafe { executable.launch(crate::backend::downcast(queue)) }))
}
