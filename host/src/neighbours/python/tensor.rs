//! The argument, and the result, of a Python function.

use super::{call::Call, framework::Framework};
use crate::{
    error::{Error, Result, TensorError},
    neighbours::dlpack::{self, Access, Scalar},
};
use pyo3::prelude::*;
use std::{
    convert::Infallible,
    fmt,
    ops::{Deref, DerefMut},
    rc::Rc,
};

/// A tensor of PyTorch, CuPy, JAX or NumPy, or any other object that has `__dlpack__`, with no copy.
///
/// It derefs to a [`dlpack::Tensor`], whose views a launch takes. For as long as a function has any, the first one's
/// device is current, and its framework's current stream is the default one. Tensors on the CPU go to the simulator.
pub struct Tensor<'py> {
    /// Before the call, which must outlast its loan.
    borrowed: dlpack::Tensor,
    object: Bound<'py, PyAny>,
    framework: Framework,
    /// Its framework has nothing to learn from a write.
    is_write_noted: bool,
    _call: Rc<Call>,
}

impl<'py> Tensor<'py> {
    fn new(object: Bound<'py, PyAny>, framework: Framework, is_new: bool) -> PyResult<Self> {
        let (borrowed, stream) = framework.borrow(&object, is_new)?;
        let _call = Call::join(object.py(), &stream)?;
        Ok(Self { borrowed, object, framework, is_write_noted: is_new, _call })
    }

    /// A new row-major tensor with the same framework, device, element type and shape. Its elements are unspecified.
    pub fn empty_like(&self) -> PyResult<Self> {
        match self.framework {
            Framework::PyTorch(pytorch) if self.is_row_major() => {
                Self::new(pytorch.empty_like(&self.object)?, self.framework, true)
            }
            _ => self.new_empty(self.shape()),
        }
    }

    /// The same with another shape.
    pub fn new_empty(&self, shape: &[usize]) -> PyResult<Self> {
        Self::new(self.framework.empty(&self.object, shape, None)?, self.framework, true)
    }

    /// The same with another element type too, which the framework must have.
    pub fn new_empty_of<T: Scalar>(&self, shape: &[usize]) -> PyResult<Self> {
        let element = dlpack::type_name::<T>();
        Self::new(self.framework.empty(&self.object, shape, Some(&element))?, self.framework, true)
    }

    /// Fails unless its shape is `expected`.
    pub fn check_shape(&self, expected: &[usize]) -> Result<()> {
        let mismatch =
            || TensorError::Shape { expected: expected.into(), found: self.shape().into() };
        if self.shape() == expected { Ok(()) } else { Err(mismatch().into()) }
    }

    #[doc(hidden)]
    pub fn name_of<T: Scalar>(&self) -> String {
        dlpack::type_name::<T>()
    }

    #[doc(hidden)]
    pub fn unlisted_type(&self, names: &[String]) -> Error {
        self.wrong_type(names)
    }
}

impl Deref for Tensor<'_> {
    type Target = dlpack::Tensor;

    fn deref(&self) -> &dlpack::Tensor {
        &self.borrowed
    }
}

impl DerefMut for Tensor<'_> {
    fn deref_mut(&mut self) -> &mut dlpack::Tensor {
        if let (Framework::PyTorch(pytorch), false) = (self.framework, self.is_write_noted) {
            self.borrowed
                .set_access(pytorch.prepare_write(&self.object).unwrap_or(Access::ReadOnly));
            self.is_write_noted = true;
        }
        &mut self.borrowed
    }
}

impl<'py> FromPyObject<'_, 'py> for Tensor<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Self::new(object.to_owned(), Framework::of(&object)?, false)
    }
}

impl<'py> IntoPyObject<'py> for Tensor<'py> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = Infallible;

    fn into_pyobject(self, _: Python<'py>) -> Result<Self::Output, Infallible> {
        Ok(self.object)
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.borrowed.fmt(f)
    }
}
