//! The re-exports that have examples.
//!
//! The crates that define these items cannot depend on this one, so their examples stand here, where
//! they can run. rustdoc shows a re-export's text and then the item's own, so each ends with a heading
//! for that.

mod host;
mod macros;
mod parameters;

pub use host::*;
pub use macros::*;
pub use parameters::*;
