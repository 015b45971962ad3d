//! Streams, events and graphs.

use super::{
    answer::{Failure, Outcome, functions, handle, release},
    devices::Context,
};
use crate::backend::cuda::{driver::Handle, sys::*};
use ironwarp_emulator::{Event, Graph, Stream};
use std::{ffi::c_void, sync::Arc};

/// `CU_STREAM_LEGACY`, which is the default stream as null is.
const LEGACY_STREAM: usize = 1;

/// # Safety
///
/// The handle must be live during `'a`.
pub(super) unsafe fn stream_of<'a>(handle: CUstream) -> Outcome<&'a Arc<Stream>> {
    if handle.addr() <= LEGACY_STREAM {
        return Ok(&Context::current()?.default_stream);
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { &*handle.cast() })
}

/// What a `CUuserObject` points to. It has one reference.
struct UserObject {
    data: Handle<*mut c_void>,
    destroy: Option<unsafe extern "C" fn(*mut c_void)>,
}

impl Drop for UserObject {
    fn drop(&mut self) {
        // SAFETY: its maker asked for this call.
        self.destroy.inspect(|destroy| unsafe { destroy(self.data.0) });
    }
}

fn ready(is_ready: bool) -> Outcome {
    if is_ready {
        Ok(())
    } else {
        Err(Failure(CUresult::NOT_READY, "the work has not ended".into()))
    }
}

functions! {
    fn cuStreamCreate(stream: *mut CUstream, _flags: u32) {
        *stream = handle(Context::current()?.emulated.stream());
    }

    fn cuStreamDestroy_v2(stream: CUstream) {
        release::<Arc<Stream>, _>(stream);
    }

    fn cuStreamGetCtx(stream: CUstream, context: *mut CUcontext) {
        *context = Context::handle(Context::of(stream_of(stream)?.context().owner()));
    }

    fn cuStreamQuery(stream: CUstream) {
        ready(stream_of(stream)?.is_idle()?)?;
    }

    fn cuStreamSynchronize(stream: CUstream) {
        stream_of(stream)?.synchronize()?;
    }

    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32) {
        match stream_of(stream)?.capture().filter(|_| flags == CU_EVENT_WAIT_EXTERNAL) {
            Some(graph) => graph.follow(&*event.cast()),
            None => stream_of(stream)?.follow(&*event.cast())?,
        }
    }

    fn cuEventCreate(event: *mut CUevent, _flags: u32) {
        *event = handle(Event::new(Arc::clone(&Context::current()?.emulated)));
    }

    fn cuEventDestroy_v2(event: CUevent) {
        release::<Event, _>(event);
    }

    fn cuEventRecord(event: CUevent, stream: CUstream) {
        stream_of(stream)?.record(&*event.cast())?;
    }

    fn cuEventRecordWithFlags(event: CUevent, stream: CUstream, flags: u32) {
        match stream_of(stream)?.capture().filter(|_| flags == CU_EVENT_RECORD_EXTERNAL) {
            Some(graph) => graph.record(&*event.cast()),
            None => stream_of(stream)?.record(&*event.cast())?,
        }
    }

    fn cuEventQuery(event: CUevent) {
        ready(Event::is_reached(&*event.cast())?)?;
    }

    fn cuEventSynchronize(event: CUevent) {
        Event::wait(&*event.cast())?;
    }

    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent) {
        let seconds = Event::seconds_since(&*end.cast(), &*start.cast());
        ready(seconds.is_some())?;
        *milliseconds = seconds.unwrap_or_default() as f32 * 1e3;
    }

    fn cuStreamBeginCapture_v2(stream: CUstream, _mode: u32) {
        stream_of(stream)?.begin_capture();
    }

    fn cuStreamIsCapturing(stream: CUstream, status: *mut u32) {
        *status = stream_of(stream)?.capture().is_some().into();
    }

    fn cuStreamGetCaptureInfo_v2(
        stream: CUstream, status: *mut u32, id: *mut u64, graph: *mut CUgraph,
        _last_nodes: *mut *const CUgraphNode, _count: *mut usize
    ) {
        let capture = stream_of(stream)?.capture();
        *status = capture.is_some().into();
        if let Some(capture) = capture {
            (*id, *graph) = (capture.id(), stream.cast());
        }
    }

    fn cuUserObjectCreate(
        object: *mut CUuserObject, data: *mut c_void, destroy: Option<unsafe extern "C" fn(*mut c_void)>,
        _references: u32, _flags: u32
    ) {
        *object = handle(UserObject { data: Handle(data), destroy });
    }

    // It takes only a graph that is being captured, whose handle is its stream's.
    fn cuGraphRetainUserObject(graph: CUgraph, object: CUuserObject, _references: u32, _flags: u32) {
        let capture = stream_of(graph.cast())?.capture().ok_or_else(|| Failure::invalid("its capture has ended"))?;
        capture.keep(Box::from_raw(object.cast::<UserObject>()));
    }

    // Every capture is relaxed.
    fn cuThreadExchangeStreamCaptureMode(_mode: *mut u32) {}

    fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph) {
        *graph = handle(stream_of(stream)?.end_capture()?);
    }

    fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, _flags: u64) {
        *executable = handle(Graph::clone(&*graph.cast()));
    }

    fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream) {
        Graph::replay(&*executable.cast(), stream_of(stream)?)?;
    }

    fn cuGraphDestroy(graph: CUgraph) {
        release::<Graph, _>(graph);
    }

    fn cuGraphExecDestroy(executable: CUgraphExec) {
        release::<Graph, _>(executable);
    }
}
