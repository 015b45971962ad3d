//! The settings of a launch. Nothing is checked until the launch itself.

use crate::Stream;
use ironwarp_abi::Dim3;
use std::{marker::PhantomData, ops::Deref};

mod sealed {
    pub trait Count {
        fn widen(self) -> i128;
    }

    pub trait Dims {
        fn axes(self) -> [i128; 3];
    }
}

/// An integer that gives a size: `u32`, `usize`, `u64`, or `i32` so that bare literals work.
pub trait Count: sealed::Count {}

/// The size of a grid or a block: a [`Count`], a pair or triple of them in the order `x`, `y`, `z`,
/// or a [`Dim3`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the size of a grid or a block",
    note = "pass an integer, a pair or a triple"
)]
pub trait Dims: sealed::Dims {}

impl<C: sealed::Count> Count for C {}

#[diagnostic::do_not_recommend]
impl<D: sealed::Dims> Dims for D {}

macro_rules! counts {
    ($($type:ty),*) => {$(
        impl sealed::Count for $type {
            fn widen(self) -> i128 {
                self as i128
            }
        }

        impl sealed::Dims for $type {
            fn axes(self) -> [i128; 3] {
                [self as i128, 1, 1]
            }
        }
    )*};
}

counts!(u32, usize, u64, i32);

impl<X: Count, Y: Count> sealed::Dims for (X, Y) {
    fn axes(self) -> [i128; 3] {
        [self.0.widen(), self.1.widen(), 1]
    }
}

impl<X: Count, Y: Count, Z: Count> sealed::Dims for (X, Y, Z) {
    fn axes(self) -> [i128; 3] {
        [self.0.widen(), self.1.widen(), self.2.widen()]
    }
}

impl sealed::Dims for Dim3 {
    fn axes(self) -> [i128; 3] {
        (self.x, self.y, self.z).axes()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Size {
    Given { grid: [i128; 3], block: [i128; 3] },
    Forall { threads: i128 },
}

/// A launch's settings.
pub struct Config {
    pub(super) size: Size,
    pub(super) stream: Option<Stream>,
    pub(super) shared_bytes: i128,
}

/// The type that `#[kernel]` makes of a function. It holds the settings so that it can have the
/// `launch` method, whose signature is the kernel's own.
pub trait Kernel {
    /// A launch with these settings.
    fn configured(config: Config) -> Self;
    /// The settings.
    fn into_config(self) -> Config;
}

/// A launch of kernel `K` that still needs its block size.
#[must_use = "give it a block size, then launch it"]
pub struct Grid<K> {
    blocks: [i128; 3],
    stream: Option<Stream>,
    shared_bytes: i128,
    kernel: PhantomData<K>,
}

/// A launch of kernel `K` that is ready. It derefs to `K`, which has the `launch` method, and can be
/// used any number of times.
#[must_use = "nothing runs until `launch` is called"]
pub struct Launch<K>(K);

/// Starts a launch with a grid of `blocks`.
pub fn grid<K>(blocks: impl Dims) -> Grid<K> {
    Grid { blocks: blocks.axes(), stream: None, shared_bytes: 0, kernel: PhantomData }
}

/// Starts a launch of at least `threads` threads.
pub fn forall<K: Kernel>(threads: impl Count) -> Launch<K> {
    let size = Size::Forall { threads: threads.widen() };
    Launch(K::configured(Config { size, stream: None, shared_bytes: 0 }))
}

impl<K: Kernel> Grid<K> {
    /// Sets the threads in each block.
    pub fn block(self, threads: impl Dims) -> Launch<K> {
        let size = Size::Given { grid: self.blocks, block: threads.axes() };
        Launch(K::configured(Config { size, stream: self.stream, shared_bytes: self.shared_bytes }))
    }

    /// See [`Launch::stream`].
    pub fn stream(self, stream: &Stream) -> Self {
        Self { stream: Some(stream.share()), ..self }
    }

    /// See [`Launch::shared_bytes`].
    pub fn shared_bytes(self, bytes: impl Count) -> Self {
        Self { shared_bytes: bytes.widen(), ..self }
    }
}

impl<K: Kernel> Launch<K> {
    /// Launches on `stream` and its device, rather than on this thread's default stream.
    pub fn stream(self, stream: &Stream) -> Self {
        Self(K::configured(Config { stream: Some(stream.share()), ..self.0.into_config() }))
    }

    /// Sets the size of each block's `shared!([T])` region.
    pub fn shared_bytes(self, bytes: impl Count) -> Self {
        Self(K::configured(Config { shared_bytes: bytes.widen(), ..self.0.into_config() }))
    }
}

impl<K> Deref for Launch<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.0
    }
}
