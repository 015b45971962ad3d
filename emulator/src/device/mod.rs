//! Contexts, streams, events and graphs, which behave as a driver's do.

mod context;
mod graph;
mod stream;
mod work;

pub use context::{Context, Options};
pub use graph::Graph;
pub use stream::{Event, Stream};

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
