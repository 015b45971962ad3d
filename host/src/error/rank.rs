//! Failures among the processes of a job.

use super::Error;
use std::time::Duration;

/// Why the ranks of a communicator cannot go on. After any of these, it is of no more use on any rank.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its fields")]
pub enum RankError {
    #[error("rank {rank} has been lost: its process has ended, or cannot be reached")]
    #[non_exhaustive]
    Lost { rank: u32 },

    #[error("rank {rank} has failed: {reason}")]
    #[non_exhaustive]
    Failed { rank: u32, reason: String },

    #[error("rank {rank} has dropped its communicator without making a call that this rank has")]
    #[non_exhaustive]
    Left { rank: u32 },

    #[error("the other ranks have not answered in {limit:?}; IRONWARP_NCCL_TIMEOUT sets that")]
    #[non_exhaustive]
    Timeout { limit: Duration },

    #[error("the ranks cannot reach each other: {reason}")]
    #[non_exhaustive]
    Connection { reason: String },
}

impl From<RankError> for Error {
    fn from(error: RankError) -> Self {
        Self::Rank(Box::new(error))
    }
}
