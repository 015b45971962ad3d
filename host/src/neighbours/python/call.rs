//! What the tensors of one call share: the device and the stream that its launches go to.

use crate::{
    device::{Current, gpus, simulator},
    error::{Error, Result},
    gpu::Gpu,
    locks::lock,
    neighbours::{dlpack::retention, lenders},
    stream::{Chosen, Stream},
};
use pyo3::prelude::*;
use std::{
    cell::RefCell,
    ptr,
    rc::{Rc, Weak},
    sync::Mutex,
};

thread_local! {
    static CURRENT: RefCell<Weak<Call>> = const { RefCell::new(Weak::new()) };
}

static USED: Mutex<Vec<Gpu>> = Mutex::new(Vec::new());

/// Keeps its first tensor's stream as this thread's default one.
pub(super) struct Call {
    _scope: (Chosen, Current),
}

impl Call {
    /// That of this thread's other tensors, or else a new one on `stream`.
    pub(super) fn join(py: Python<'_>, stream: &Stream) -> PyResult<Rc<Self>> {
        if let Some(call) = CURRENT.with_borrow(Weak::upgrade) {
            return Ok(call);
        }
        note_use(py, stream.gpu())?;
        lenders::report_if_alarmed(stream)?;
        let call = Rc::new(Self { _scope: stream.enter() });
        CURRENT.set(Rc::downgrade(&call));
        Ok(call)
    }
}

pub(super) fn used_gpus() -> Vec<Gpu> {
    lock(&USED).clone()
}

fn note_use(py: Python<'_>, gpu: Gpu) -> PyResult<()> {
    /// A deleter cannot run on our thread once Python has begun to end.
    #[pyfunction]
    fn release_tensors(py: Python<'_>) {
        py.detach(|| used_gpus().into_iter().for_each(retention::drain));
    }
    let mut used = lock(&USED);
    if used.contains(&gpu) {
        return Ok(());
    }
    used.push(gpu);
    drop(used);
    py.import("atexit")?
        .call_method1("register", (wrap_pyfunction!(release_tensors, py)?,))
        .map(drop)
}

/// The device for tensors on the CPU.
pub(super) fn simulated() -> Result<Gpu> {
    let first = gpus()?[0];
    if first.is_emulated() {
        // The simulator in its place would pass a test that was meant for the PTX.
        return Err(Error::Unsupported {
            what: "Python's tensors on the emulator, which has memory of its own",
        });
    }
    if first.is_simulated() { Ok(first) } else { simulator() }
}

/// The stream for a framework that has none to offer. Each launch on it waits, and gives its own failure.
pub(super) fn blocking_stream(gpu: Gpu) -> Result<Stream> {
    // No stream has this handle.
    lenders::stream(gpu, ptr::without_provenance_mut(usize::MAX), || {
        Ok(gpu.scope(Stream::new)?.blocking())
    })
}
