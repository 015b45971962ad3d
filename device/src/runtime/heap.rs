//! The global allocator, on the driver's `malloc`.

use crate::gpu;
use std::ptr;

/// What `malloc` gives. A stricter block is cut from a larger one, whose address stands before it.
const MALLOC_ALIGN: usize = 16;

#[inline]
pub(super) unsafe fn alloc(size: usize, align: usize) -> *mut u8 {
    if align <= MALLOC_ALIGN {
        return gpu::malloc(size);
    }
    // A layout's size and alignment add up to no more than `usize::MAX`.
    let whole = gpu::malloc(size.wrapping_add(align));
    if whole.is_null() {
        return whole;
    }
    let block = whole.map_addr(|address| (address | align.wrapping_sub(1)).wrapping_add(1));
    // SAFETY: the block starts from 16 to `align` bytes into the whole.
    unsafe { block.cast::<*mut u8>().sub(1).write(whole) };
    block
}

#[inline]
pub(super) unsafe fn dealloc(block: *mut u8, _: usize, align: usize) {
    if align <= MALLOC_ALIGN {
        return gpu::free(block);
    }
    // SAFETY: `alloc` made the block with this alignment.
    gpu::free(unsafe { block.cast::<*mut u8>().sub(1).read() });
}

#[inline]
pub(super) unsafe fn alloc_zeroed(size: usize, align: usize) -> *mut u8 {
    // SAFETY: the caller passes a layout, and a block has its size.
    unsafe {
        let block = alloc(size, align);
        if !block.is_null() {
            block.write_bytes(0, size);
        }
        block
    }
}

#[inline]
pub(super) unsafe fn realloc(old: *mut u8, size: usize, align: usize, new_size: usize) -> *mut u8 {
    // SAFETY: the caller passes a live block and its layout, and the new block is another.
    unsafe {
        let new = alloc(new_size, align);
        if !new.is_null() {
            ptr::copy_nonoverlapping(old, new, size.min(new_size));
            dealloc(old, size, align);
        }
        new
    }
}
