//! Mismatches with other libraries' arrays.

use super::Error;

/// How an array differs from what is needed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its fields")]
pub enum TensorError {
    #[error("the element type is {found}, and must be {expected}")]
    #[non_exhaustive]
    Type { expected: String, found: String },

    #[error("the data is on {found}, and must be on {expected}")]
    #[non_exhaustive]
    Device { expected: String, found: String },

    #[error("the data is at {address:#x}, and must be aligned to {align} bytes")]
    #[non_exhaustive]
    Alignment { address: usize, align: usize },

    #[error(
        "the strides are {strides:?}, and must be row-major with no gaps for the shape {shape:?}"
    )]
    #[non_exhaustive]
    Strides { shape: Vec<usize>, strides: Vec<i64> },

    #[error("the number of axes is {found}, and must be {expected}")]
    #[non_exhaustive]
    Rank { expected: usize, found: usize },

    #[error("the shape is {found:?}, and must be {expected:?}")]
    #[non_exhaustive]
    Shape { expected: Vec<usize>, found: Vec<usize> },

    #[error("the data is read-only")]
    #[non_exhaustive]
    ReadOnly,

    #[error(
        "the tensor needs a gradient, which a write in place would make wrong; write to its `detach()`, or use `torch.no_grad()`"
    )]
    #[non_exhaustive]
    NeedsGradient,

    /// It breaks its format's rules, or uses a part of the format that is not supported.
    #[error("{reason}")]
    #[non_exhaustive]
    Malformed { reason: String },
}

impl From<TensorError> for Error {
    fn from(error: TensorError) -> Self {
        Self::Tensor(Box::new(error))
    }
}
