//! Operations among the 32 lanes of a warp.
//!
//! The functions span the whole warp; [`Lanes`] has them for part of one. Every lane that is named
//! must make the same call, unless it has ended or lies beyond the end of the block. A shuffle that
//! reads a lane which takes no part gives an unspecified value. The simulator reports that, and a lane
//! that has ended unless the operation is a whole warp's vote or reduction.
//!
//! Every function here panics when it is called outside a kernel.

use crate::{
    gpu::{self, on_gpu},
    thread,
};
use bytemuck::Pod;
use ironwarp_sim::{self as sim, WarpOp};
use std::{mem::MaybeUninit, ops::Add};

/// Lanes in a warp.
pub const SIZE: u32 = ironwarp_abi::WARP_SIZE;

/// This thread's number in its warp.
#[inline(always)]
#[track_caller]
pub fn lane() -> u32 {
    if on_gpu() { gpu::lane() } else { thread::number_in_block() % SIZE }
}

/// This warp's number in its block.
#[inline(always)]
#[track_caller]
pub fn index() -> u32 {
    thread::number_in_block() / SIZE
}

/// Some lanes of a warp, with bit `i` standing for lane `i`.
///
/// Its methods panic if the calling lane is not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes(pub u32);

impl Lanes {
    /// The whole warp.
    pub const ALL: Self = Self(u32::MAX);

    #[inline(always)]
    #[track_caller]
    fn mask(self) -> u32 {
        let included = self.0 == u32::MAX || self.0.wrapping_shr(lane()) & 1 == 1;
        assert!(included, "a warp operation's lanes must include the calling lane");
        self.0
    }

    /// Moves `value` a word at a time, with `instruction` on the GPU and from `source` elsewhere.
    #[inline(always)]
    #[track_caller]
    fn exchange<T: Pod>(
        self,
        value: T,
        instruction: impl Fn(u32, u32) -> u32,
        source: Source,
    ) -> T {
        let mask = self.mask();
        let mut result = MaybeUninit::<T>::uninit();
        for at in 0..const { size_of::<T>().div_ceil(4) } {
            let value = word(&value, at);
            let moved = if on_gpu() {
                instruction(mask, value)
            } else {
                sim::warp(mask, source.operation(value))
            };
            let (offset, len) = word_span::<T>(at);
            // SAFETY: `word_span` stays within a `T` and within a word.
            unsafe {
                let bytes = result.as_mut_ptr().cast::<u8>().add(offset);
                bytes.copy_from_nonoverlapping((&raw const moved).cast(), len);
            }
        }
        // SAFETY: every byte was written, and any bytes are a `Pod` value.
        unsafe { result.assume_init() }
    }
}

/// The lane that a shuffle reads.
#[derive(Clone, Copy)]
enum Source {
    Lane(u32),
    Xor(u32),
    Offset(i32),
}

impl Source {
    #[track_caller]
    fn operation(self, value: u32) -> WarpOp {
        let (source, needs_source) = match self {
            Self::Lane(source) => (source % SIZE, true),
            Self::Xor(bits) => (lane() ^ bits, true),
            Self::Offset(by) => (lane().wrapping_add_signed(by), false),
        };
        WarpOp::Shuffle { value, source: if source < SIZE { source } else { lane() }, needs_source }
    }
}

/// The offset and length in bytes of a `T`'s word number `at`. The last may be short.
#[inline(always)]
fn word_span<T>(at: usize) -> (usize, usize) {
    let offset = at.wrapping_mul(4).min(size_of::<T>());
    (offset, size_of::<T>().wrapping_sub(offset).min(4))
}

#[inline(always)]
fn word<T: Pod>(value: &T, at: usize) -> u32 {
    let (offset, len) = word_span::<T>(at);
    let mut word = 0_u32;
    // SAFETY: `word_span` stays within a `T` and within a word, and a `Pod` has no padding.
    unsafe {
        let bytes = (value as *const T).cast::<u8>().add(offset);
        (&raw mut word).cast::<u8>().copy_from_nonoverlapping(bytes, len);
    }
    word
}

/// Defines each operation as a method of [`Lanes`] and as a function over the whole warp.
macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $([$($generics:tt)*])? ($lanes:ident $(, $parameter:ident: $type:ty)*)
        $(-> $result:ty)? $body:block
    )*) => {
        impl Lanes {$(
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $name $(<$($generics)*>)? ($lanes $(, $parameter: $type)*) $(-> $result)? $body
        )*}
        $(
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $name $(<$($generics)*>)? ($($parameter: $type),*) $(-> $result)? {
                Lanes::ALL.$name($($parameter),*)
            }
        )*
    };
}

operations! {
    /// Waits for the lanes. What they wrote before it is visible to all of them after it.
    fn sync(self) {
        if on_gpu() {
            gpu::warp_sync(self.mask());
        } else {
            sim::warp(self.mask(), WarpOp::Sync);
        }
    }

    /// The `value` of lane `source % 32`.
    fn shuffle[T: Pod](self, value: T, source: u32) -> T {
        self.exchange(value, |mask, word| gpu::shuffle(mask, word, source), Source::Lane(source))
    }

    /// The `value` of the lane `delta` below this one, or this lane's own if there is none.
    fn shuffle_up[T: Pod](self, value: T, delta: u32) -> T {
        // The instruction reads only five bits of its operand.
        let delta = if delta < SIZE { delta } else { 0 };
        let instruction = |mask, word| gpu::shuffle_up(mask, word, delta);
        self.exchange(value, instruction, Source::Offset((delta as i32).wrapping_neg()))
    }

    /// The `value` of the lane `delta` above this one, or this lane's own if that is past lane 31.
    fn shuffle_down[T: Pod](self, value: T, delta: u32) -> T {
        let delta = if delta < SIZE { delta } else { 0 };
        let instruction = |mask, word| gpu::shuffle_down(mask, word, delta);
        self.exchange(value, instruction, Source::Offset(delta as i32))
    }

    /// The `value` of lane `lane() ^ bits`, or this lane's own if that is past lane 31.
    fn shuffle_xor[T: Pod](self, value: T, bits: u32) -> T {
        let bits = if bits < SIZE { bits } else { 0 };
        let instruction = |mask, word| gpu::shuffle_xor(mask, word, bits);
        self.exchange(value, instruction, Source::Xor(bits))
    }

    /// The lanes whose `vote` is true, as a mask.
    fn ballot(self, vote: bool) -> u32 {
        let mask = self.mask();
        if on_gpu() { gpu::ballot(mask, vote) } else { sim::warp(mask, WarpOp::Ballot(vote)) }
    }

    /// Whether every lane's `vote` is true.
    fn all(self, vote: bool) -> bool {
        self.ballot(!vote) == 0
    }

    /// Whether some lane's `vote` is true.
    fn any(self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }

    /// The lanes whose `value` has the same bits as this lane's, as a mask.
    fn match_any[T: Pod](self, value: T) -> u32 {
        let mask = self.mask();
        let mut equal = u32::MAX;
        for at in 0..const { size_of::<T>().saturating_sub(1) / 4 + 1 } {
            let word = word(&value, at);
            equal &= if on_gpu() {
                gpu::match_any(mask, word)
            } else {
                sim::warp(mask, WarpOp::Match(word))
            };
        }
        equal
    }

    /// Whether every lane's `value` has the same bits.
    fn match_all[T: Pod](self, value: T) -> bool {
        self.match_any(value) == self.ballot(true)
    }

    /// Combines the lanes' values in lane order, and gives every lane the result.
    ///
    /// `combine` must be associative. Lanes that have ended or do not exist are left out.
    fn reduce[T: Pod](self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let present = self.ballot(true);
        if present != u32::MAX {
            // A GPU is faster with a constant mask, and the simulator would report the absent lanes.
            let lanes = if on_gpu() { self } else { Self(present) };
            let mut total = lanes.shuffle(value, present.trailing_zeros());
            let mut rest = present & present.wrapping_sub(1);
            while rest != 0 {
                total = combine(total, lanes.shuffle(value, rest.trailing_zeros()));
                rest &= rest.wrapping_sub(1);
            }
            return total;
        }
        // A tree with lane 0 at its root. Other lanes keep out, as `combine` may panic on overflow.
        let mut total = value;
        for step in 0..SIZE.ilog2() {
            let distance = 1_u32.wrapping_shl(step);
            let above = self.shuffle_down(total, distance);
            if lane() & distance.wrapping_shl(1).wrapping_sub(1) == 0 {
                total = combine(total, above);
            }
        }
        self.shuffle(total, 0)
    }

    /// The sum of the lanes' values.
    fn sum[T: Pod + Add<Output = T>](self, value: T) -> T {
        self.reduce(value, T::add)
    }

    /// The least of the lanes' values. Use [`reduce`] with `f32::min` to skip NaNs.
    fn min[T: Pod + PartialOrd](self, value: T) -> T {
        self.reduce(value, |a, b| if b < a { b } else { a })
    }

    /// The greatest of the lanes' values. Use [`reduce`] with `f32::max` to skip NaNs.
    fn max[T: Pod + PartialOrd](self, value: T) -> T {
        self.reduce(value, |a, b| if b > a { b } else { a })
    }
}
