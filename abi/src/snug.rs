//! Snug launches, for which a small kernel has a second, faster form.
//!
//! In one, every count of threads and of elements fits an `i32`, and no thread has more than one
//! element of an output. So indices take one register, and `each()` needs no loop.

use crate::{Access, Geometry, Param};

/// What a snug launch's threads, and each buffer's elements and extents, are at most.
pub const MAX_SNUG: u64 = i32::MAX as u64;

/// The name of the entry for snug launches, in parts. It demangles as `app::saxpy<snug>`, since profilers
/// show and filter by the last part of a path.
pub fn snug_symbol(general: &str) -> [&str; 2] {
    [general.strip_suffix('E').unwrap_or(general), "I4snugEE"]
}

impl Param {
    /// Whether a buffer with these extents leaves a launch snug.
    #[inline(always)]
    pub fn is_snug(&self, extents: &[usize], geometry: &Geometry) -> bool {
        let Geometry { grid, block, .. } = *geometry;
        let covers = |blocks: u32, threads: u32, extent: usize| {
            extent as u64 <= u64::from(blocks) * u64::from(threads)
        };
        let is_small = match *extents {
            [len] => len as u64 <= MAX_SNUG,
            _ => {
                let len =
                    extents.iter().try_fold(1_usize, |len, &extent| len.checked_mul(extent.max(1)));
                len.is_some_and(|len| len as u64 <= MAX_SNUG)
            }
        };
        is_small
            && match (self.access, extents) {
                (Access::Dealt, &[len, ..]) => geometry.is_flat() && covers(grid.x, block.x, len),
                (Access::Tiled, &[rows, cols]) => {
                    let [down, across] = [rows.div_ceil(self.tile[0]), cols.div_ceil(self.tile[1])];
                    [grid.z, block.z] == [1; 2]
                        && covers(grid.y, block.y, down)
                        && covers(grid.x, block.x, across)
                }
                (Access::Tiled, &[planes, rows, cols]) => {
                    covers(grid.z, block.z, planes)
                        && covers(grid.y, block.y, rows)
                        && covers(grid.x, block.x, cols)
                }
                _ => true,
            }
    }
}
