//! Lets the lanes of a warp that happen to want the same thing ask for it once.

use crate::gpu::{self, on_gpu};

/// Some lanes of this warp, this one among them. Each must make the same calls.
///
/// On the simulator it is this thread alone.
#[derive(Clone, Copy)]
pub(crate) struct Peers(u32);

impl Peers {
    /// The lanes that are here with the same key.
    #[inline(always)]
    pub(crate) fn with_same(key: u32) -> Self {
        Self(if on_gpu() { gpu::match_any(gpu::active_mask(), key) } else { 1 })
    }

    #[inline(always)]
    pub(crate) fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// How many come before this one.
    #[inline(always)]
    pub(crate) fn rank(self) -> u32 {
        if on_gpu() { (self.0 & !u32::MAX.wrapping_shl(gpu::lane())).count_ones() } else { 0 }
    }

    /// Runs `action` in the first lane, after what each has done and before what each does next.
    #[inline(always)]
    pub(crate) fn once<const N: usize>(self, action: impl FnOnce() -> [u32; N]) -> [u32; N] {
        if !on_gpu() {
            return action();
        }
        gpu::warp_sync(self.0);
        let mut words = if self.rank() == 0 { action() } else { [0; N] };
        gpu::warp_sync(self.0);
        for word in &mut words {
            *word = gpu::shuffle(self.0, *word, self.0.trailing_zeros());
        }
        words
    }

    /// All but the first `count`.
    #[inline(always)]
    pub(crate) fn skip(self, count: u32) -> Self {
        Self(without_lowest(self.0.into(), count) as u32)
    }
}

/// `bits` with the lowest `count` of those that are set cleared.
#[inline(always)]
pub(crate) fn without_lowest(mut bits: u64, mut count: u32) -> u64 {
    while count != 0 {
        (bits, count) = (bits & bits.wrapping_sub(1), count.wrapping_sub(1));
    }
    bits
}
