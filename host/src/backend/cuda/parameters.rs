//! Hands a launch's parameters to the driver.

use super::driver;
use cudarc::driver::sys::{CUfunction, CUresult};
use ironwarp_abi::LaunchContext;
use smallvec::SmallVec;
use std::{ffi::c_void, mem::MaybeUninit, ops::Range, ptr};

/// The most that a launch packs on its stack.
const PACKED_BYTES: usize = 1024;

/// Where the driver puts each of a kernel's parameters.
pub(super) struct Layout(Vec<Range<usize>>);

impl Layout {
    /// `None` if the driver is too old to say, which is before CUDA 12.4.
    pub(super) fn of(function: CUfunction) -> Option<Self> {
        type GetInfo = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> CUresult;
        // SAFETY: that is its signature.
        let get_info = unsafe { driver::optional::<GetInfo>(c"cuFuncGetParamInfo") }?;
        let mut places = Vec::new();
        loop {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the driver checks the handle and the index, and writes both outputs.
            match unsafe { get_info(function, places.len(), &mut offset, &mut size) } {
                CUresult::CUDA_SUCCESS => places.push(offset..offset + size),
                CUresult::CUDA_ERROR_INVALID_VALUE => return Some(Self(places)),
                _ => return None,
            }
        }
    }

    pub(super) fn sizes(&self) -> Vec<usize> {
        self.0.iter().map(Range::len).collect()
    }

    fn bytes(&self) -> usize {
        self.0.last().map_or(0, |place| place.end)
    }
}

/// The driver takes parameters faster in one buffer than through a pointer to each.
#[expect(clippy::large_enum_variant, reason = "a launch makes no heap allocation")]
pub(super) enum Parameters<'a> {
    Packed { rest: &'a [Range<usize>], bytes: usize, buffer: [MaybeUninit<u8>; PACKED_BYTES] },
    Scattered(SmallVec<[*const c_void; 32]>),
}

impl<'a> Parameters<'a> {
    #[inline(always)]
    pub(super) fn new(layout: Option<&'a Layout>) -> Self {
        match layout.filter(|layout| (1..=PACKED_BYTES).contains(&layout.bytes())) {
            Some(layout) => {
                let buffer = [MaybeUninit::uninit(); PACKED_BYTES];
                Self::Packed { rest: &layout.0, bytes: layout.bytes(), buffer }
            }
            None => Self::Scattered(SmallVec::new()),
        }
    }

    /// # Safety
    ///
    /// `value` must hold the kernel's next parameter, and last until the launch is queued.
    #[inline(always)]
    pub(super) unsafe fn push<T>(&mut self, value: *const T) {
        match self {
            Self::Packed { rest, buffer, .. } => {
                let place = rest.split_off_first().expect("the kernel has another parameter");
                let (from, to) = (value.cast(), &mut buffer[place.clone()]);
                // SAFETY: the caller's promise. Most are words, which need no call to `memcpy`.
                unsafe {
                    match to.len() {
                        8 => ptr::copy_nonoverlapping(from, to.as_mut_ptr(), 8),
                        bytes => ptr::copy_nonoverlapping(from, to.as_mut_ptr(), bytes),
                    }
                }
            }
            Self::Scattered(pointers) => pointers.push(value.cast()),
        }
    }

    /// # Safety
    ///
    /// The kernel's last parameters must be its words, and it must last until the launch is queued.
    #[inline(always)]
    pub(super) unsafe fn push_words(&mut self, context: &LaunchContext) {
        let words = ptr::from_ref(context).cast::<u64>();
        match self {
            Self::Packed { bytes, buffer, .. } => {
                let to = &mut buffer[*bytes - size_of::<LaunchContext>()..*bytes];
                // SAFETY: it has room, and words follow each other with no padding.
                unsafe { to.as_mut_ptr().cast::<LaunchContext>().write_unaligned(*context) };
            }
            Self::Scattered(pointers) => {
                pointers
                    .extend((0..LaunchContext::WORDS).map(|word| words.wrapping_add(word).cast()));
            }
        }
    }

    /// Calls `launch` with the last two arguments of `cuLaunchKernel`.
    #[inline(always)]
    pub(super) fn pass<R>(
        &mut self,
        launch: impl FnOnce(*mut *mut c_void, *mut *mut c_void) -> R,
    ) -> R {
        match self {
            Self::Packed { bytes, buffer, .. } => {
                // `CU_LAUNCH_PARAM_BUFFER_POINTER`, `_BUFFER_SIZE` and `_END`.
                let [pointer, size, end] = [1, 2, 0].map(ptr::without_provenance_mut);
                let (buffer, bytes) = (buffer.as_mut_ptr().cast(), ptr::from_mut(bytes).cast());
                launch(ptr::null_mut(), [pointer, buffer, size, bytes, end].as_mut_ptr())
            }
            Self::Scattered(pointers) => launch(pointers.as_mut_ptr().cast(), ptr::null_mut()),
        }
    }
}
