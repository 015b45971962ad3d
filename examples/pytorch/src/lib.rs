//! A Python module whose kernel changes a tensor in place. `demo.py` says how to build and use it.

use ironwarp::{
    dlpack::{DLManagedTensor, DLManagedTensorVersioned, Managed, Tensor},
    prelude::*,
};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    ffi,
    prelude::*,
    types::PyDict,
};
use std::ptr::{self, NonNull};

#[kernel]
fn softplus_in_place(x: Out<f32>) {
    for (_, x) in x.each() {
        *x = x.max(0.0) + (-x.abs()).exp().ln_1p();
    }
}

fn raise(error: ironwarp::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Takes the tensor out of a capsule, and renames that so that it does not delete the tensor too.
fn consume<M: Managed>(capsule: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    // SAFETY: a capsule of this name holds such a tensor.
    unsafe {
        let managed = ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::CAPSULE.as_ptr());
        let managed =
            NonNull::new(managed.cast::<M>()).ok_or_else(|| PyErr::fetch(capsule.py()))?;
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::USED_CAPSULE.as_ptr());
        Tensor::from_raw(managed).map_err(raise)
    }
}

/// Has the producer order its own work before `stream`'s. DLPack calls CUDA's default stream 1.
fn borrow(object: &Bound<'_, PyAny>, stream: Option<usize>) -> PyResult<Tensor> {
    let options = PyDict::new(object.py());
    options.set_item("stream", stream.map(|it| it.max(1)))?;
    options.set_item("max_version", (1, 0))?;
    match object.call_method("__dlpack__", (), Some(&options)) {
        Err(error) if error.is_instance_of::<PyTypeError>(object.py()) => {
            options.del_item("max_version")?;
            consume::<DLManagedTensor>(&object.call_method("__dlpack__", (), Some(&options))?)
        }
        capsule => consume::<DLManagedTensorVersioned>(&capsule?),
    }
}

/// Replaces each element with its softplus, on the CUDA stream with this handle.
#[pyfunction]
#[pyo3(signature = (x, stream=None))]
fn softplus_(x: &Bound<'_, PyAny>, stream: Option<usize>) -> PyResult<()> {
    let mut tensor = borrow(x, stream)?;
    let mut run = || {
        let raw = ptr::with_exposed_provenance_mut(stream.unwrap_or(0));
        // SAFETY: PyTorch never destroys a stream.
        let stream = tensor.gpu().scope(|| unsafe { Stream::from_raw(raw, ()) })?;
        let mut x = tensor.view_mut::<f32>()?;
        softplus_in_place::forall(x.len()).stream(&stream).launch(&mut x)?;
        stream.synchronize()
    };
    run().map_err(raise)
}

/// A capsule of normal random numbers, for `torch.from_dlpack`.
#[pyfunction]
fn noise(py: Python<'_>, rows: usize, cols: usize, seed: u64) -> PyResult<Bound<'_, PyAny>> {
    type M = DLManagedTensor;
    unsafe extern "C" fn delete_if_unused(capsule: *mut ffi::PyObject) {
        // SAFETY: a capsule that still has this name still has its tensor.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, M::CAPSULE.as_ptr()) != 0 {
                let managed = ffi::PyCapsule_GetPointer(capsule, M::CAPSULE.as_ptr());
                drop(Tensor::from_raw(NonNull::new_unchecked(managed.cast::<M>())));
            }
        }
    }
    let mut values =
        ironwarp::random::normal::<f32>(rows.saturating_mul(cols), seed).map_err(raise)?;
    let managed =
        values.shaped_mut([rows, cols]).and_then(|mut it| it.to_dlpack::<M>()).map_err(raise)?;
    // SAFETY: the name is static, and the call gives a new reference or sets an error.
    unsafe {
        let capsule = ffi::PyCapsule_New(
            managed.as_ptr().cast(),
            M::CAPSULE.as_ptr(),
            Some(delete_if_unused),
        );
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}

#[pymodule]
fn warped(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(softplus_, module)?)?;
    module.add_function(wrap_pyfunction!(noise, module)?)
}
