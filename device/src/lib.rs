//! What kernels call. Use it through the `ironwarp` crate.
//!
//! Each operation here is `if on_gpu() { an instruction } else { a call to the simulator }`. The
//! compiler folds the test, so the simulator's side never reaches the GPU.
//!
//! All of it is `#[inline]`, so that its code is in the bitcode of the crate that holds the kernel.
//! Arithmetic that cannot overflow is written as wrapping, or a dev build would check it.

pub mod arch;
pub mod atomic;
pub mod block;
pub mod cluster;
pub mod collective;
pub mod cuda_std;
pub mod entry;
pub mod foreign;
mod gpu;
mod heap;
pub mod hint;
mod input;
pub mod nrt;
mod output;
pub mod param;
mod part;
mod peers;
pub mod ptx;
pub mod random;
pub mod runtime;
pub mod shared;
mod slot;
mod snug;
mod strided;
pub mod tensor;
pub mod thread;
pub mod warp;

pub use heap::Heap;
pub use input::{In2, In3};
pub use output::{Out, Out2, Out3, OutRows, OutTiles};
pub use part::OutPart;
pub use slot::Slot;
pub use strided::{Strided, StridedMut};

/// A type that buffers and shared memory can hold.
///
/// Every [`AnyBitPattern`](bytemuck::AnyBitPattern) type that is `Send` and `Sync` is one: numbers,
/// arrays of elements, and structs that derive `AnyBitPattern` or `Pod`, with or without padding.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of a GPU buffer",
    note = "an element is valid for any bits: derive `bytemuck::AnyBitPattern` for a struct, \
            and use an integer for a `bool`, a `char` or an enum",
    note = "write `#[derive(Clone, Copy, ironwarp::bytemuck::AnyBitPattern)]`, \
            then `#[bytemuck(crate = \"ironwarp::bytemuck\")]`"
)]
pub trait Element: bytemuck::AnyBitPattern + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: bytemuck::AnyBitPattern + Send + Sync> Element for T {}

/// The strictest alignment that an element may have: that of a device allocation.
pub const MAX_ALIGN: usize = 256;
