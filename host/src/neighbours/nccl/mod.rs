//! Operations among GPUs in any number of processes and machines, through NCCL.
//!
//! Each process is a *rank*, and has a [`Communicator`]. Its calls are queued on a stream, in order with their
//! buffers' other uses. If one rank fails, all get an error, and what they were to receive is poisoned.

mod communicator;
mod connection;
mod fate;
mod group;
mod hub;
mod id;
mod job;
mod library;
mod member;
#[cfg(test)]
mod tests;
mod transfer;
mod wire;

pub use communicator::Communicator;
pub use group::Group;
pub use id::Id;
pub use transfer::{Number, Reduction};
