//! Why a tuner has no winner.

use super::Error;

/// Why a tuner could not choose. Its outputs are as they were.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its fields")]
pub enum TuningError {
    #[error("the tuner `{tuner}` was given no candidates")]
    NoCandidates { tuner: &'static str },

    #[error(
        "the candidates {first} and {other} of the tuner `{tuner}` disagree at element {element} of output {output}"
    )]
    Disagreement {
        tuner: &'static str,
        first: String,
        other: String,
        output: usize,
        element: usize,
    },
}

impl From<TuningError> for Error {
    fn from(error: TuningError) -> Self {
        Self::Tuning(Box::new(error))
    }
}
