//! Shared memory of fixed size that is too large for PTX to declare, and so starts the dynamic region.

use core::fmt;

/// The most shared memory that any GPU gives a block.
pub const MAX_SHARED_BYTES: usize = 227 << 10;

const NOTE: &str = "// Bytes that each launch adds to its dynamic shared memory: ";

/// How many bytes of it a form of a kernel has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placed(pub u32);

impl Placed {
    /// For the first lines of the PTX.
    pub fn comment(self) -> impl fmt::Display {
        fmt::from_fn(move |f| if self.0 == 0 { Ok(()) } else { writeln!(f, "{NOTE}{}", self.0) })
    }

    /// What the PTX's [`comment`](Self::comment) says.
    pub fn of(ptx: &str) -> Self {
        let mut header = ptx.lines().take_while(|line| line.starts_with("//"));
        Self(header.find_map(|line| line.strip_prefix(NOTE)?.parse().ok()).unwrap_or(0))
    }
}
