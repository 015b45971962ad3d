//! Tensors of PyTorch, CuPy, JAX and NumPy as the arguments of a PyO3 function.
//!
//! The manual's page on Python has an example, and says when a kernel's panic is raised.

mod call;
mod errors;
mod framework;
mod protocol;
mod pytorch;
mod tensor;

pub use errors::KernelError;
pub use tensor::Tensor;

use crate::{error::Result, stream, track::lent};
use pyo3::prelude::*;

/// Waits for the devices that operators have used, and raises `KernelError` if one of their kernels has failed.
#[pyfunction]
fn synchronize(py: Python<'_>) -> Result<()> {
    py.detach(|| {
        for gpu in call::used_gpus() {
            // A graph may be being replayed on any stream, but this wait would spoil a capture.
            lent::on(Some(gpu))
                .iter()
                .try_for_each(|track| track.queue.check_not_captured("wait"))?;
            gpu.backend().synchronize()?;
        }
        stream::synchronize()
    })
}

/// Adds the function `synchronize` and the exception [`KernelError`] to a Python module.
pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(synchronize, module)?)?;
    module.add("KernelError", module.py().get_type::<KernelError>())
}

/// Evaluates an expression with a name for a tensor's element type, which must be one of those listed.
///
/// `dispatch!(x, T in [f32, f64] => launch!(scale::<T>(..)))` is the launch's result, or a type error.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    ($tensor:expr, $name:ident in [$($type:ty),+ $(,)?] => $body:expr) => {
        $(if $tensor.holds::<$type>() {
            type $name = $type;
            $body
        } else)+ {
            Err($tensor.unlisted_type(&[$($tensor.name_of::<$type>()),+]).into())
        }
    };
}

#[doc(inline)]
pub use __dispatch as dispatch;
