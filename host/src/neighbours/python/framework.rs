//! How each framework lends a tensor, and makes a new one.

use super::{
    protocol::{Lent, borrow_on, borrow_waiting, device_of},
    pytorch::PyTorch,
};
use crate::{locks::lock, neighbours::dlpack::Access};
use pyo3::{
    exceptions::PyTypeError,
    intern,
    prelude::*,
    types::{IntoPyDict, PyTuple, PyType},
};
use std::sync::Mutex;

#[derive(Clone, Copy)]
pub(super) enum Framework {
    PyTorch(&'static PyTorch),
    CuPy,
    Jax,
    /// NumPy, or any other that has `__dlpack__`.
    Other,
}

impl Framework {
    pub(super) fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        static KNOWN: Mutex<Vec<(Py<PyType>, Framework)>> = Mutex::new(Vec::new());
        let class = object.get_type();
        if let Some(known) = lock(&KNOWN).iter().find(|it| it.0.is(&class)) {
            return Ok(known.1);
        }
        let framework = Self::identify(&class)?;
        lock(&KNOWN).push((class.unbind(), framework));
        Ok(framework)
    }

    fn identify(class: &Bound<'_, PyType>) -> PyResult<Self> {
        if !class.hasattr("__dlpack__")? {
            let found = class.name()?;
            return Err(PyTypeError::new_err(format!(
                "expected a tensor, but `{found}` has no `__dlpack__`"
            )));
        }
        for base in class.mro() {
            match base.getattr("__module__")?.extract::<String>()?.split('.').next() {
                Some("torch") => return PyTorch::get(class.py()).map(Self::PyTorch),
                Some("cupy") => return Ok(Self::CuPy),
                Some("jax" | "jaxlib") => return Ok(Self::Jax),
                _ => {}
            }
        }
        Ok(Self::Other)
    }

    /// `is_new` says that we have just made it.
    pub(super) fn borrow(self, object: &Bound<'_, PyAny>, is_new: bool) -> PyResult<Lent> {
        match self {
            Self::PyTorch(pytorch) => pytorch.borrow(object, is_new),
            Self::CuPy => {
                let gpu = device_of(object)?;
                let get = object.py().import("cupy.cuda")?.getattr("get_current_stream")?;
                let stream = get.call1((gpu.properties().id,))?;
                borrow_on(
                    object,
                    gpu,
                    stream.getattr(intern!(object.py(), "ptr"))?.extract()?,
                    stream,
                )
            }
            Self::Jax => {
                let (mut tensor, stream) = borrow_waiting(object)?;
                // Its arrays never change, but nothing has seen a new one yet.
                tensor.set_access(if is_new { Access::Write } else { Access::ReadOnly });
                Ok((tensor, stream))
            }
            Self::Other => borrow_waiting(object),
        }
    }

    /// A row-major tensor on the device of `like`, with its type unless another is named.
    pub(super) fn empty<'py>(
        self,
        like: &Bound<'py, PyAny>,
        shape: &[usize],
        element: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, shape) = (like.py(), PyTuple::new(like.py(), shape)?);
        let namespace = match self {
            Self::PyTorch(pytorch) => return pytorch.empty(like, shape, element),
            Self::CuPy => py.import("cupy")?.into_any(),
            _ => like.call_method0("__array_namespace__")?,
        };
        let element =
            element.map_or_else(|| like.getattr("dtype"), |name| namespace.getattr(name))?;
        let (options, device) = ([("dtype", element)].into_py_dict(py)?, like.getattr("device")?);
        if !matches!(self, Self::CuPy) {
            options.set_item("device", device)?;
            return namespace.call_method("empty", (shape,), Some(&options));
        }
        device.call_method0("__enter__")?;
        let made = namespace.call_method("empty", (shape,), Some(&options));
        device.call_method1("__exit__", (py.None(), py.None(), py.None())).and(made)
    }
}
