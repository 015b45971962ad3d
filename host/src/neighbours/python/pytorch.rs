//! PyTorch's tensors, which come through DLPack's table of C functions where PyTorch has one.

use super::{
    call::{blocking_stream, simulated},
    protocol::{Lent, borrow_on, borrow_waiting, device_of, lender},
};
use crate::{
    backend::MemoryKind,
    gpu::Gpu,
    locks::lock,
    neighbours::{
        dlpack::{self, Access, DLManagedTensorVersioned, Reuse, Trust},
        untyped::Device,
    },
};
use pyo3::{
    exceptions::PyValueError,
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{IntoPyDict, PyCapsule, PyTuple},
};
use std::{
    ffi::{c_int, c_void},
    ptr::{self, NonNull},
    sync::Mutex,
};

/// A `DLPackExchangeAPI`. Each function gives 0, or else sets an exception.
#[repr(C)]
struct Exchange {
    _version: [u32; 2],
    _older: usize,
    _allocate: usize,
    export: unsafe extern "C" fn(*mut c_void, *mut *mut DLManagedTensorVersioned) -> c_int,
    _import: usize,
    _describe: usize,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

pub(super) struct PyTorch {
    module: Py<PyModule>,
    exchange: Option<&'static Exchange>,
    /// Its object for each stream that has been seen, by the device and the handle.
    streams: Mutex<Vec<(Gpu, usize, Py<PyAny>)>>,
}

impl PyTorch {
    pub(super) fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static PYTORCH: PyOnceLock<PyTorch> = PyOnceLock::new();
        PYTORCH.get_or_try_init(py, || {
            let module = py.import("torch")?;
            let table = module.getattr("Tensor")?.getattr_opt("__dlpack_c_exchange_api__")?;
            let table = table.and_then(|it| {
                it.cast::<PyCapsule>().ok()?.pointer_checked(Some(c"dlpack_exchange_api")).ok()
            });
            // SAFETY: a capsule of this name holds such a table, for good. Every version starts with its number.
            let exchange = table
                .filter(|it| unsafe { it.cast::<u32>().read() } == 1)
                .map(|it| unsafe { it.cast().as_ref() });
            Ok(Self { module: module.unbind(), exchange, streams: Mutex::default() })
        })
    }

    pub(super) fn borrow(&self, object: &Bound<'_, PyAny>, is_new: bool) -> PyResult<Lent> {
        let py = object.py();
        // DLPack would give the elements without their sign.
        if !is_new && object.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
            return Err(PyValueError::new_err(
                "the tensor is negated lazily; pass its `resolve_neg()`",
            ));
        }
        let Some(exchange) = self.exchange else { return self.borrow_slowly(object) };
        let tensor = exchange.tensor(object)?;
        let gpu = tensor.gpu();
        if gpu.is_simulated() {
            return Ok((tensor, blocking_stream(gpu)?));
        }
        let handle = exchange.stream(py, gpu)?;
        // PyTorch never destroys a stream.
        let stream = lender(gpu, handle, || Ok(py.None()))?;
        // A new tensor was allocated on this stream.
        let is_ordered = is_new || self.record_stream(object, gpu, handle)?;
        Ok((
            tensor.on(&stream, if is_ordered { Reuse::InStreamOrder } else { Reuse::Freely })?,
            stream,
        ))
    }

    /// Has the allocator, if it can, keep the tensor's memory from other streams until the current one has done.
    fn record_stream(&self, object: &Bound<'_, PyAny>, gpu: Gpu, handle: usize) -> PyResult<bool> {
        let py = object.py();
        // Memory that came from another library has a fixed size, and the allocator ignores it.
        let storage = object.call_method0(intern!(py, "untyped_storage"))?;
        if !storage.call_method0(intern!(py, "resizable"))?.is_truthy()? {
            return Ok(false);
        }
        let known = lock(&self.streams)
            .iter()
            .find(|it| (it.0, it.1) == (gpu, handle))
            .map(|it| it.2.clone_ref(py));
        let stream = match known {
            Some(stream) => stream,
            None => {
                let stream = self.current_stream(py, gpu)?.unbind();
                lock(&self.streams).push((gpu, handle, stream.clone_ref(py)));
                stream
            }
        };
        object.call_method1(intern!(py, "record_stream"), (stream,)).map(|_| true)
    }

    fn current_stream<'py>(&self, py: Python<'py>, gpu: Gpu) -> PyResult<Bound<'py, PyAny>> {
        self.module.bind(py).getattr("cuda")?.call_method1("current_stream", (gpu.properties().id,))
    }

    /// For a PyTorch from before that table.
    fn borrow_slowly(&self, object: &Bound<'_, PyAny>) -> PyResult<Lent> {
        // `__dlpack__` refuses a tensor that needs a gradient.
        let (object, gpu) = (object.call_method0("detach")?, device_of(object)?);
        if !object.getattr("is_cuda")?.is_truthy()? {
            return borrow_waiting(&object);
        }
        let stream = self.current_stream(object.py(), gpu)?;
        borrow_on(&object, gpu, stream.getattr("cuda_stream")?.extract()?, stream)
    }

    pub(super) fn empty<'py>(
        &self,
        like: &Bound<'py, PyAny>,
        shape: Bound<'py, PyTuple>,
        element: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = like.py();
        let options = |name| [("dtype", self.module.bind(py).getattr(name)?)].into_py_dict(py);
        like.call_method(
            intern!(py, "new_empty"),
            (shape,),
            element.map(options).transpose()?.as_ref(),
        )
    }

    /// The same for a row-major tensor's own shape and type, which PyTorch does more quickly.
    pub(super) fn empty_like<'py>(&self, like: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.module.bind(like.py()).call_method1(intern!(like.py(), "empty_like"), (like,))
    }

    /// Tells autograd that the tensor will change, so that it refuses to use what it has saved of that.
    pub(super) fn prepare_write(&self, object: &Bound<'_, PyAny>) -> PyResult<Access> {
        if object.getattr("requires_grad")?.is_truthy()?
            && self.module.bind(object.py()).call_method0("is_grad_enabled")?.is_truthy()?
        {
            return Ok(Access::NeedsGradient);
        }
        let graph = self.module.bind(object.py()).getattr("autograd")?.getattr("graph")?;
        graph.call_method1("increment_version", (object,)).map(|_| Access::Write)
    }
}

impl Exchange {
    /// The tensor's work may be running on the current stream.
    fn tensor(&self, object: &Bound<'_, PyAny>) -> PyResult<dlpack::Tensor> {
        let mut managed = ptr::null_mut();
        // SAFETY: the object is one of PyTorch's tensors, and the call gives a new description of it.
        let status = unsafe { (self.export)(object.as_ptr().cast(), &mut managed) };
        let managed = NonNull::new(managed)
            .filter(|_| status == 0)
            .ok_or_else(|| PyErr::fetch(object.py()))?;
        // SAFETY: nothing else has it, and the caller orders our work with PyTorch's.
        Ok(unsafe { dlpack::Tensor::take_over(managed, simulated, Trust::Producer) }?)
    }

    fn stream(&self, py: Python<'_>, gpu: Gpu) -> PyResult<usize> {
        let (Device { kind, id }, mut stream) =
            (Device::new(gpu, MemoryKind::Device), ptr::null_mut());
        // SAFETY: the call writes the stream.
        let status = unsafe { (self.current_stream)(kind, id, &mut stream) };
        if status == 0 { Ok(stream.expose_provenance()) } else { Err(PyErr::fetch(py)) }
    }
}
