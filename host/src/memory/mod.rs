//! Device memory: who owns it, who may see it, and in what order operations reach it.

mod allocation;
mod buffer;
mod ordering;
mod region;
mod shaped;
mod transfer;
mod view;

pub use buffer::DeviceBuffer;
pub use region::{Buffer, BufferMut};
pub use shaped::{Shaped, ShapedMut};
pub use view::{View, ViewMut};

pub(crate) use allocation::{Allocation, Span};
pub(crate) use ordering::{Mode, Operation, submit};
pub(crate) use region::{Place, Region};
pub(crate) use transfer::{download, upload};
