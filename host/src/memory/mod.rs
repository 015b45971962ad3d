//! Untyped memory: who owns it, and what has used it.

mod allocation;
pub(crate) mod foreign;
pub(crate) mod foreign_graph;
mod history;
mod pool;
mod reads;
mod segments;
mod small_map;
mod span;

pub(crate) use allocation::{Allocation, Origin, checked_bytes, element};
pub(crate) use history::{Mode, Written};
pub(crate) use reads::Use;
pub(crate) use segments::Segments;
pub(crate) use span::{Share, Span};
