//! Borrows a tensor through `__dlpack__`, which every framework has.

use super::call::{blocking_stream, simulated};
use crate::{
    backend::cuda::sys::PER_THREAD_STREAM,
    gpu::Gpu,
    neighbours::{
        dlpack::{self, DLManagedTensor, DLManagedTensorVersioned, Managed, Reuse, Trust},
        lenders,
        untyped::Device,
    },
    stream::Stream,
};
use pyo3::{exceptions::PyTypeError, ffi, intern, prelude::*, types::PyDict};
use std::ptr::{self, NonNull};

/// DLPack's number for CUDA's default stream, for which CUDA itself also takes 0.
const LEGACY_STREAM: usize = 1;

/// A tensor, and the stream for our work on it.
pub(super) type Lent = (dlpack::Tensor, Stream);

pub(super) fn device_of(object: &Bound<'_, PyAny>) -> PyResult<Gpu> {
    let (kind, id) = object.call_method0(intern!(object.py(), "__dlpack_device__"))?.extract()?;
    Ok(if kind == Device::CPU { simulated() } else { Device { kind, id }.find() }?)
}

/// Ours for a framework's stream, which `owner` keeps alive.
pub(super) fn lender(
    gpu: Gpu,
    handle: usize,
    owner: impl FnOnce() -> PyResult<Py<PyAny>>,
) -> PyResult<Stream> {
    let handle = ptr::with_exposed_provenance_mut(handle);
    lenders::stream(gpu, handle, || {
        let owner = owner()?;
        // SAFETY: the framework has said that it is a stream, which lasts as long as its object.
        Ok(gpu.scope(|| unsafe { Stream::from_raw(handle, owner) })?)
    })
}

/// Borrows a tensor that its framework uses on `stream`, whose handle that is.
pub(super) fn borrow_on(
    object: &Bound<'_, PyAny>,
    gpu: Gpu,
    handle: usize,
    stream: Bound<'_, PyAny>,
) -> PyResult<Lent> {
    if handle == PER_THREAD_STREAM {
        return borrow_waiting(object);
    }
    let stream = lender(gpu, handle, || Ok(stream.unbind()))?;
    let tensor = consume(object, Some(handle.max(LEGACY_STREAM)))?;
    Ok((tensor.on(&stream, Reuse::Freely)?, stream))
}

/// Borrows a tensor whose framework cannot be made to wait for our work, so that the call must.
pub(super) fn borrow_waiting(object: &Bound<'_, PyAny>) -> PyResult<Lent> {
    let stream = blocking_stream(device_of(object)?)?;
    let handle = (!stream.gpu().is_simulated()).then(|| stream.as_raw().expose_provenance());
    Ok((consume(object, handle)?.after(&stream)?, stream))
}

/// Takes a tensor through `__dlpack__`, which orders the framework's work on it before the stream's.
fn consume(object: &Bound<'_, PyAny>, stream: Option<usize>) -> PyResult<dlpack::Tensor> {
    let (py, options) = (object.py(), PyDict::new(object.py()));
    options.set_item(intern!(py, "stream"), stream)?;
    options.set_item(intern!(py, "max_version"), (1, 0))?;
    let ask = || object.call_method(intern!(py, "__dlpack__"), (), Some(&options));
    let capsule = match ask() {
        // So the protocol tells a producer from before version 1.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            options.del_item("max_version").and_then(|()| ask())
        }
        capsule => capsule,
    }?;
    open::<DLManagedTensorVersioned>(&capsule)
        .or_else(|| open::<DLManagedTensor>(&capsule))
        .unwrap_or_else(|| Err(PyTypeError::new_err("`__dlpack__` gave no DLPack capsule")))
}

/// `None` unless it is a capsule of that kind.
fn open<M: Managed>(capsule: &Bound<'_, PyAny>) -> Option<PyResult<dlpack::Tensor>> {
    let (capsule, name) = (capsule.as_ptr(), M::CAPSULE.as_ptr());
    // SAFETY: a capsule of this name holds such a tensor. Once it is renamed, it does not delete that.
    unsafe {
        let managed = (ffi::PyCapsule_IsValid(capsule, name) != 0)
            .then(|| ffi::PyCapsule_GetPointer(capsule, name));
        let managed = NonNull::new(managed?.cast::<M>())?;
        ffi::PyCapsule_SetName(capsule, M::USED_CAPSULE.as_ptr());
        Some(dlpack::Tensor::take_over(managed, simulated, Trust::AskDriver).map_err(PyErr::from))
    }
}
