//! Typed memory: buffers, their views, and copies between them.

mod bounds;
mod device;
mod host;
mod io;
pub(crate) mod layout;
pub(crate) mod methods;
mod region;
mod shaped;
mod strided;
mod tiles;
pub(crate) mod transfer;
mod view;

pub use bounds::check_lengths;
pub use device::{DeviceBuffer, assume_written, filled};
pub use host::{ManagedBuffer, PinnedBuffer};
pub use io::{BufferReader, BufferWriter};
pub use layout::Layout;
pub use region::{
    Buffer, BufferMut, Region,
    sealed::{Sealed, Writable},
};
pub use shaped::{Shaped, ShapedMut};
pub use strided::{StridedView, StridedViewMut};
pub use tiles::{Tiles, TilesMut};
pub use view::{View, ViewMut};

pub(crate) use region::Place;
