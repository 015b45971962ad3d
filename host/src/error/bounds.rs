//! The bounds that a launch or a copy can exceed.

use std::fmt;

/// A launch setting that has a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The grid's size along the axis `'x'`, `'y'` or `'z'`.
    GridAxis(char),
    /// The block's size along the axis `'x'`, `'y'` or `'z'`.
    BlockAxis(char),
    /// The threads in a block.
    BlockThreads,
    /// The threads in the whole launch.
    Threads,
    /// The bytes of dynamic shared memory.
    SharedBytes,
    /// The bytes of shared memory whose size the kernel fixes.
    FixedSharedBytes,
    /// The blocks of a kernel that synchronises its grid, which must all run at once.
    ResidentBlocks,
    /// The bytes of local variables in each thread.
    LocalBytes,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GridAxis(axis) => write!(f, "the grid's {axis} size"),
            Self::BlockAxis(axis) => write!(f, "the block's {axis} size"),
            Self::BlockThreads => f.write_str("the number of threads in a block"),
            Self::Threads => f.write_str("the number of threads"),
            Self::SharedBytes => f.write_str("the dynamic shared memory in bytes"),
            Self::FixedSharedBytes => f.write_str("the shared memory of fixed size in bytes"),
            Self::LocalBytes => f.write_str("the size of each thread's local variables in bytes"),
            Self::ResidentBlocks => {
                f.write_str("the number of blocks, which must all run at once,")
            }
        }
    }
}

/// A bound that a copy must keep to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CopyBound {
    /// The position must be no more than the length.
    Position,
    /// The length of a source on a device.
    DeviceSource,
    /// The length of a source on the host.
    HostSource,
    /// The room in a destination on a device.
    DeviceDestination,
    /// The room in a destination on the host.
    HostDestination,
}

impl fmt::Display for CopyBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Position => "position argument is out-of-range",
            Self::DeviceSource => "requested more to copy than available from device buffer",
            Self::HostSource => "requested more to copy than available from host buffer",
            Self::DeviceDestination => "requested more to copy than available in device buffer",
            Self::HostDestination => "requested copy does not fit into host buffer",
        })
    }
}
