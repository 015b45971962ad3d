//! Mistakes in the shapes of arrays.

use super::Error;

/// Why arrays' shapes do not suit an operation. It has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its fields")]
pub enum ArrayError {
    #[error("the shapes {left:?} and {right:?} do not broadcast to one shape")]
    Mismatch { left: Vec<usize>, right: Vec<usize> },

    #[error("the shape {from:?} does not broadcast to {to:?}")]
    Broadcast { from: Vec<usize>, to: Vec<usize> },

    #[error("the shape {shape:?} has no axis {axis}")]
    Axis { axis: usize, shape: Vec<usize> },

    #[error("axis {axis} of the shape {shape:?} has no indices {start}..{end}")]
    Range { axis: usize, start: usize, end: usize, shape: Vec<usize> },

    #[error("the steps {steps:?} through the shape {shape:?} must not be 0")]
    Step { steps: Vec<usize>, shape: Vec<usize> },

    #[error("{axes:?} does not name each axis of the shape {shape:?} once")]
    Permutation { axes: Vec<usize>, shape: Vec<usize> },

    #[error("the shapes {from:?} and {to:?} have different numbers of elements")]
    Reshape { from: Vec<usize>, to: Vec<usize> },

    #[error(
        "the shape {from:?} with strides {strides:?} cannot be seen as {to:?}; copy it first, with `eval`"
    )]
    NeedsCopy { from: Vec<usize>, strides: Vec<isize>, to: Vec<usize> },

    #[error(
        "the destination of shape {destination:?} shares memory with its source of shape {origin:?}; copy that first, with `eval`"
    )]
    Overlap { destination: Vec<usize>, origin: Vec<usize> },

    #[error(
        "the shape {shape:?} with strides {strides:?} cannot be written, as positions may share an element"
    )]
    SelfOverlap { shape: Vec<usize>, strides: Vec<isize> },

    #[error("cannot take the {operation} of no elements, along an empty axis of {shape:?}")]
    Empty { operation: &'static str, shape: Vec<usize> },

    #[error("the shape {shape:?} is too large: {reason}")]
    TooLarge { shape: Vec<usize>, reason: &'static str },

    #[error("cannot multiply matrices of the shapes {left:?} and {right:?}")]
    Product { left: Vec<usize>, right: Vec<usize> },

    #[error("a spectrum of shape {spectrum:?} is not that of real numbers of shape {signal:?}")]
    Spectrum { spectrum: Vec<usize>, signal: Vec<usize> },
}

impl From<ArrayError> for Error {
    fn from(error: ArrayError) -> Self {
        Self::Array(Box::new(error))
    }
}
