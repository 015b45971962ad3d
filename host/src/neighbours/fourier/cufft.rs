//! Transforms by cuFFT, and the plans that it has made for them.

use super::{Complex, Signals};
use crate::{
    buffer::{DeviceBuffer, View},
    error::{Error, Result},
    gpu::Gpu,
    locks::lock,
    memory::Mode,
    neighbours::library::{self, Library},
};
use cudarc::cufft::{
    result::{self, CufftError},
    sys::{self, cufftType},
};
use ironwarp_device::Element;
use std::{
    ffi::c_void,
    ptr,
    sync::{LazyLock, Mutex},
};

static CUFFT: Library = Library {
    name: "cuFFT",
    package: "nvidia-cufft",
    // SAFETY: NVIDIA's library is safe to initialise.
    is_present: LazyLock::new(|| unsafe { sys::is_culib_present() }),
};

/// The most that are kept. Each takes milliseconds to make.
const MAX_PLANS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Forward,
    Inverse,
    RealForward,
    /// It overwrites its input.
    RealInverse,
}

#[derive(PartialEq)]
struct Key {
    gpu: Gpu,
    types: cufftType,
    signals: Signals,
}

/// It has no memory to work in, so that several streams can run it at once.
struct Plan {
    key: Key,
    handle: sys::cufftHandle,
    work_bytes: usize,
}

fn failure(CufftError(status): CufftError) -> Error {
    Error::Neighbour { library: CUFFT.name, description: format!("{status:?}") }
}

impl Plan {
    fn new(key: Key) -> Result<Self> {
        let (backend, count, none) = (key.gpu.backend(), key.signals.count as i64, ptr::null_mut());
        let mut shape = Vec::from_iter(key.signals.shape.iter().map(|&extent| extent as i64));
        let mut handle = 0;
        backend.with_context(&mut || result::create().map(|it| handle = it).map_err(failure))?;
        let (mut plan, rank) = (Self { key, handle, work_bytes: 0 }, shape.len() as i32);
        // SAFETY: the handle is live, and the shape has that many axes.
        backend.with_context(&mut || unsafe {
            result::set_auto_allocation(handle, false).map_err(failure)?;
            let made = result::make_plan_many64(
                handle,
                rank,
                shape.as_mut_ptr(),
                none,
                1,
                0,
                none,
                1,
                0,
                plan.key.types,
                count,
            );
            made.map(|bytes| plan.work_bytes = bytes).map_err(failure)
        })?;
        Ok(plan)
    }

    /// # Safety
    ///
    /// The addresses must be of memory that suits the plan, and lasts until the work has run.
    unsafe fn queue(
        &self,
        kind: Kind,
        stream: *mut c_void,
        [from, to, work]: [*mut c_void; 3],
    ) -> Result<(), CufftError> {
        let (plan, direction) = (self.handle, if kind == Kind::Inverse { 1 } else { -1 });
        // SAFETY: the caller's promise.
        unsafe {
            result::set_stream(plan, stream.cast())?;
            if self.work_bytes != 0 {
                result::set_work_area(plan, work)?;
            }
            match self.key.types {
                cufftType::CUFFT_C2C => result::exec_c2c(plan, from.cast(), to.cast(), direction),
                cufftType::CUFFT_Z2Z => result::exec_z2z(plan, from.cast(), to.cast(), direction),
                cufftType::CUFFT_R2C => result::exec_r2c(plan, from.cast(), to.cast()),
                cufftType::CUFFT_D2Z => result::exec_d2z(plan, from.cast(), to.cast()),
                cufftType::CUFFT_C2R => result::exec_c2r(plan, from.cast(), to.cast()),
                cufftType::CUFFT_Z2D => result::exec_z2d(plan, from.cast(), to.cast()),
            }
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: it has no more uses. cuFFT waits for the device before it frees the plan's tables.
        _ = self
            .key
            .gpu
            .backend()
            .with_context(&mut || unsafe { result::destroy(self.handle) }.map_err(failure));
    }
}

/// The `len` results of a transform in `F`, on the current device. The types and the lengths must be those of its kind.
pub(super) fn into_new<F, From: Element, To: Element>(
    signals: &Signals,
    kind: Kind,
    x: View<'_, From>,
    len: usize,
) -> Result<DeviceBuffer<To>> {
    CUFFT.check_present()?;
    if !x.span().address().0.is_multiple_of(size_of::<Complex<F>>()) {
        return into_new::<F, _, _>(signals, kind, x.try_clone()?.slice(..), len);
    }
    let [single, double] = match kind {
        Kind::Forward | Kind::Inverse => [cufftType::CUFFT_C2C, cufftType::CUFFT_Z2Z],
        Kind::RealForward => [cufftType::CUFFT_R2C, cufftType::CUFFT_D2Z],
        Kind::RealInverse => [cufftType::CUFFT_C2R, cufftType::CUFFT_Z2D],
    };
    let types = if size_of::<F>() == size_of::<f32>() { single } else { double };
    let key = Key { gpu: Gpu::current()?, types, signals: signals.clone() };

    /// From the least recently used.
    static PLANS: Mutex<Vec<Plan>> = Mutex::new(Vec::new());
    let mut plans = lock(&PLANS);
    let plan = match plans.iter().position(|plan| plan.key == key) {
        Some(at) => plans.remove(at),
        None => Plan::new(key)?,
    };
    if plans.len() == MAX_PLANS {
        plans.remove(0);
    }
    let plan = plans.push_mut(plan);
    let (out, work) =
        (DeviceBuffer::unspecified(len)?, DeviceBuffer::<u8>::unspecified(plan.work_bytes)?);
    let input = if kind == Kind::RealInverse { Mode::Write } else { Mode::Read };
    let spans = [(x.span(), input), (out.span(), Mode::Write), (work.span(), Mode::Write)];
    let addresses = spans.map(|(span, _)| span.address().as_pointer());
    library::compute(&spans, |stream| {
        // SAFETY: the spans suit the plan, and each allocation waits for its uses.
        unsafe { plan.queue(kind, stream, addresses) }.map_err(failure)
    })?;
    Ok(out)
}
