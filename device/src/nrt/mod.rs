//! The kernel's side of `ironwarp::nrt`.

mod array;
mod counting;

pub use array::Array;
pub use counting::{Counting, is_counting};
