//! How a foreign function's declaration shows in the name of its host body.

use crate::Origin;
use core::fmt;

const PREFIX: &str = "__ironwarp_foreign_";

/// A function that is linked in at run time. It displays as an identifier.
#[derive(Clone, Copy)]
pub struct ForeignName<'a> {
    /// Its declaration.
    pub origin: Origin,
    /// Whether the code that defines it calls the `NRT_*` functions.
    pub uses_heap: bool,
    /// Its name in that code.
    pub symbol: &'a str,
}

impl<'a> ForeignName<'a> {
    /// Reads one from the end of a path.
    pub fn parse(path: &'a str) -> Option<Self> {
        let (origin, rest) =
            path.rsplit([':', '.']).next()?.strip_prefix(PREFIX)?.split_once('_')?;
        let (uses_heap, symbol) = rest.split_once('_')?;
        let origin = Origin(u64::from_str_radix(origin, 16).ok()?);
        Some(Self { origin, uses_heap: uses_heap.parse().ok()?, symbol })
    }
}

impl fmt::Display for ForeignName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{:x}_{}_{}", self.origin.0, self.uses_heap, self.symbol)
    }
}
