//! Our errors as Python's exceptions.

use crate::error::{Error, TensorError};
use pyo3::{
    PyErr,
    exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError},
};

pyo3::create_exception!(
    ironwarp,
    KernelError,
    PyRuntimeError,
    "A kernel has failed, as by a panic."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Kernel(_) => KernelError::new_err(message),
            Error::OutOfMemory { .. } | Error::OutOfHostMemory { .. } => {
                PyMemoryError::new_err(message)
            }
            Error::Tensor(it) if matches!(*it, TensorError::Type { .. }) => {
                PyTypeError::new_err(message)
            }
            Error::Array(_)
            | Error::Cast { .. }
            | Error::ForeignMemory { .. }
            | Error::LengthMismatch { .. }
            | Error::Limit { .. }
            | Error::NotOneElement { .. }
            | Error::NotRowMajor { .. }
            | Error::OutOfRange { .. }
            | Error::Overlap { .. }
            | Error::Shape { .. }
            | Error::SizeOverflow { .. }
            | Error::Strides { .. }
            | Error::Tensor(_)
            | Error::UnequalLengths { .. }
            | Error::Unmappable { .. }
            | Error::WrongDevice { .. } => PyValueError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        }
    }
}
