//! cudarc's slices and streams, in both directions and with no copy.
//!
//! Each side's work is ordered after the other's. cudarc knows nothing of poison, so a buffer is checked for
//! that before it is lent.

mod borrow;
mod lend;
mod scope;
mod streams;

pub use borrow::{Slice, with_view, with_view_mut};
pub use lend::{Lent, LentMut, lend, lend_mut};
pub use scope::{Scope, scope};

use crate::error::Error;
use ::cudarc::driver::DriverError;

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Neighbour { library: "cudarc", description: error.to_string() }
    }
}
