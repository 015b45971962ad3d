//! Memory that devices can use: who owns it, who may see it, and in what order operations reach it.

mod allocation;
mod bounds;
mod buffer;
pub(crate) mod foreign;
mod host;
mod io;
pub(crate) mod methods;
mod ordering;
mod pool;
mod region;
mod shaped;
mod span;
mod tiles;
pub(crate) mod transfer;
mod view;

pub use allocation::MemoryKind;
pub use bounds::check_lengths;
pub use buffer::DeviceBuffer;
pub use host::{ManagedBuffer, PinnedBuffer};
pub use io::{BufferReader, BufferWriter};
pub use region::{Buffer, BufferMut};
pub use shaped::{Shaped, ShapedMut};
pub use tiles::{Tiles, TilesMut};
pub use view::{View, ViewMut};

pub(crate) use allocation::{Allocation, Origin, checked_bytes, element};
pub(crate) use ordering::{Mode, Operation, in_order, in_order_unaliased, submit};
pub(crate) use pool::Pool;
pub(crate) use region::{Place, Region, sealed::Sealed};
pub(crate) use span::{Share, Span};
