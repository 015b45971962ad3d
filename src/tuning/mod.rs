//! Times work on a device, and chooses the fastest of several ways to do it.

mod results;
mod timer;
mod tuner;

pub use results::Results;
pub use timer::{Timer, Timing, time};
pub use tuner::Tuner;
