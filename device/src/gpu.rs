//! GPU instructions. The compiler gives each function here the body of the same name.
//!
//! On the host they are never called, and exist only so that kernels link.

use ironwarp_abi::{Dim3, Heap, LaunchContext, MemInfo, OperandList, Template};
use std::{mem::offset_of, process};

/// Whether this is the GPU's build of the code. Each build folds it, and so holds only its own side.
#[inline(always)]
pub fn on_gpu() -> bool {
    // rustc's own optimiser, whose output both builds share, cannot see through a pointer. LLVM can.
    const ASK: fn() -> bool = is_gpu_build;
    ASK()
}

/// The compiler makes each call of this `true`.
#[inline(always)]
fn is_gpu_build() -> bool {
    false
}

/// The launch's hidden argument. A field that is not used costs nothing.
#[inline(always)]
pub(crate) fn context() -> LaunchContext {
    macro_rules! read {
        ($($field:ident),*) => {
            LaunchContext { $($field: context_word(const { offset_of!(LaunchContext, $field) / 8 })),* }
        };
    }
    read!(threads, is_flat, faults, ticket, report, output)
}

/// Runs inline PTX. The first two arguments must be constants.
///
/// # Safety
///
/// The list must describe the operands, and the instructions must be sound.
#[inline(never)]
pub unsafe extern "C" fn assembly(_: &Template, _: Option<&OperandList>, _: *mut u8) {
    process::abort()
}

macro_rules! instructions {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$doc])*
        #[inline(never)]
        #[allow(unused_variables, non_snake_case)]
        pub(crate) extern "C" fn $name($($parameter: $type),*) $(-> $result)? {
            process::abort()
        }
    )*};
}

instructions! {
    fn thread_x() -> u32;
    fn thread_y() -> u32;
    fn thread_z() -> u32;
    fn block_x() -> u32;
    fn block_y() -> u32;
    fn block_z() -> u32;
    fn block_dim_x() -> u32;
    fn block_dim_y() -> u32;
    fn block_dim_z() -> u32;
    fn grid_dim_x() -> u32;
    fn grid_dim_y() -> u32;
    fn grid_dim_z() -> u32;
    fn lane() -> u32;

    fn barrier();
    fn barrier_count(vote: bool) -> u32;
    fn barrier_and(vote: bool) -> bool;
    fn barrier_or(vote: bool) -> bool;
    fn fence_block();
    fn fence_device();
    fn fence_system();

    fn nanosleep(nanoseconds: u32);
    fn active_mask() -> u32;
    fn warp_sync(mask: u32);
    fn shuffle(mask: u32, value: u32, lane: u32) -> u32;
    fn shuffle_up(mask: u32, value: u32, delta: u32) -> u32;
    fn shuffle_down(mask: u32, value: u32, delta: u32) -> u32;
    fn shuffle_xor(mask: u32, value: u32, bits: u32) -> u32;
    fn ballot(mask: u32, vote: bool) -> u32;
    fn match_any(mask: u32, value: u32) -> u32;

    /// Relaxed. Returns the previous value.
    fn atomic_add_f32(address: *mut f32, value: f32) -> f32;
    /// Relaxed. Returns the previous value.
    fn atomic_add_f64(address: *mut f64, value: f64) -> f64;
    /// The same, on the bits of an `f16`.
    #[cfg(feature = "half")]
    fn atomic_add_f16(address: *mut u16, value: u16) -> u16;
    /// The same, on the bits of a `bf16`.
    #[cfg(feature = "half")]
    fn atomic_add_bf16(address: *mut u16, value: u16) -> u16;

    /// A relaxed compare-and-swap at system scope. Returns the previous value.
    fn system_exchange_32(address: *mut u32, current: u32, new: u32) -> u32;
    fn system_exchange_64(address: *mut u64, current: u64, new: u64) -> u64;

    /// Makes the optimiser suppose that any call may read what this points to.
    fn escape(address: *mut u8);
    /// The same value, about which the optimiser knows nothing.
    fn opaque(value: usize) -> usize;
    /// The same value, which must fit an `i32`. LLVM cannot widen it back into the original.
    fn narrow(value: usize) -> u32;
    /// The same, of a value that is less than the number of the launch's threads.
    fn narrow_index(value: usize) -> u32;
    /// Pins the bytes at `address` to one value, even if they were never written or were raced on.
    fn freeze_8(address: *mut u8);
    fn freeze_16(address: *mut u8);
    fn freeze_32(address: *mut u8);
    fn freeze_64(address: *mut u8);

    /// The block's memory for the site with this `TypeId`. All arguments must fold to constants.
    fn static_shared(site_low: u64, site_high: u64, size: usize, align: usize) -> *mut u8;
    /// The start of the dynamic region. The argument must fold to a constant.
    fn dynamic_shared(align: usize) -> *mut u8;
    fn dynamic_shared_bytes() -> u32;
    /// Whether it is in this block's shared memory.
    fn is_shared(address: *const u8) -> bool;
    fn is_global(address: *const u8) -> bool;
    /// The short form of an address in this block's shared memory.
    fn shared_address(address: *const u8) -> u32;

    /// One word of the `LaunchContext`. The argument must fold to a constant.
    fn context_word(index: usize) -> u64;
    /// Whether this is the kernel's form for snug launches. It folds.
    fn is_snug() -> bool;
    /// Whether it is, and every launch of it is flat as well.
    fn is_always_flat() -> bool;
    /// Marks the kernel as one whose blocks must all run at once.
    fn cooperate();
    /// Marks the kernel as one that can tell a block's shape.
    fn see_block();
    /// Marks the kernel as one that can tell the grid's shape.
    fn see_grid();
    /// The target's, in tenths. It folds.
    fn generation() -> u32;
    /// The registers that each thread starts with if the kernel moves some, or 0 if its bounds do not fix that. It folds.
    fn first_registers() -> u32;
    /// Marks the innermost loop for unrolling: in full, if the constant is 0.
    fn unroll(times: u32);
    /// Has every thread call `hook` once before the kernel's body, whether or not it gets here.
    fn at_start(hook: extern "C" fn());
    /// Has every thread call `hook`, which must not fail, as it returns or exits.
    fn at_end(hook: extern "C" fn());

    fn heap() -> *const Heap;
    fn NRT_Allocate_aligned(bytes: usize, align: usize) -> *mut u8;
    fn NRT_Free(block: *mut u8);
    fn NRT_MemInfo_alloc_aligned(bytes: usize, align: u32) -> *mut MemInfo;
    fn NRT_incref(info: *mut MemInfo);
    fn NRT_decref(info: *mut MemInfo);

    /// Writes the pieces of a `fmt::Arguments` and returns true, if the compiler can see them.
    fn defer_formatting(log: *const u8, message: u32, template: *const u8, values: *const u8) -> bool;
    /// Writes this block's position, then this thread's.
    fn store_position(to: *mut [Dim3; 2]);
    fn stack_pointer() -> *const u8;
    /// The lowest that the stack pointer may be in a function that can recurse.
    fn stack_floor() -> *const u8;
    /// Ends this thread. Barriers stop waiting for it.
    fn exit() -> !;
}
