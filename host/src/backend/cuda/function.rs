//! A kernel's PTX, compiled by the driver.

use super::{
    Cuda,
    driver::{self, Handle, check, output},
    parameters::{Layout, Parameters},
    queue::CudaQueue,
};
use crate::{Result, backend::Function, images, lock};
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUjit_option, CUresult};
use ironwarp_abi::{Geometry, Image, Record};
use std::{
    ffi::{CStr, CString, c_void},
    ptr,
    sync::{Mutex, OnceLock},
};

pub(super) struct CudaFunction {
    device: &'static Cuda,
    pub(super) record: &'static Record,
    handle: Handle<sys::CUfunction>,
    layout: Option<Layout>,
    /// Its index in the device's `kernels`.
    pub(super) number: u64,
    prints: bool,
    max_block_threads: u32,
    max_shared_bytes: u32,
    /// What a launch may ask for until the kernel opts in to more, which slows each launch.
    default_shared_bytes: u32,
    opted_in: OnceLock<()>,
    /// The latest answer of `best_block_threads`, with the shared bytes that it is for.
    best_block: Mutex<Option<(u32, u32)>>,
}

impl CudaFunction {
    /// The module is never unloaded, as faults point into its constants.
    pub(super) fn load(
        device: &'static Cuda,
        record: &'static Record,
        image: &Image,
    ) -> Result<Self> {
        let Some(variant) =
            image.variants.iter().rfind(|variant| variant.target <= device.properties.generation)
        else {
            let (needed, name) = (image.variants[0].target, &device.properties.name);
            let reason = format!(
                "it needs {needed} or later, and the {name} is {}",
                device.properties.generation
            );
            return Err(images::no_image(record, reason));
        };
        let operation = format!("load kernel `{}`", record.name);
        let symbol = CString::new(image.symbol).unwrap_or_default();
        // SAFETY: a context is current, and each call writes its output.
        let (handle, layout, sizes) = device.context.run(|| unsafe {
            let module = compile(&operation, variant.ptx)?;
            let handle =
                output(&operation, |it| sys::cuModuleGetFunction(it, module, symbol.as_ptr()))?;
            let get =
                |attribute| output(&operation, |it| sys::cuFuncGetAttribute(it, attribute, handle));
            let room = device.properties.limits.shared_bytes as i32
                - get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let default = get(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?;
            if image.resources.stack_bytes != 0 {
                let frame = get(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize;
                reserve_stack(record, frame + image.resources.stack_bytes)?;
            }
            let threads = get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
            Ok((Handle(handle), Layout::of(handle), [threads, room, default]))
        })?;
        let [max_block_threads, max_shared_bytes, default_shared_bytes] = sizes.map(|it| it as u32);
        let mut kernels = lock(&device.kernels);
        let number = kernels.len() as u64;
        kernels.push(record);
        let best_block = Mutex::default();
        Ok(Self {
            device,
            record,
            handle,
            number,
            prints: image.resources.prints,
            max_block_threads,
            max_shared_bytes,
            default_shared_bytes,
            opted_in: OnceLock::new(),
            layout,
            best_block,
        })
    }

    #[inline]
    fn allow_shared_bytes(&self, bytes: u32) -> Result<()> {
        if bytes <= self.default_shared_bytes || self.opted_in.get().is_some() {
            return Ok(());
        }
        let operation = format_args!("give `{}` {bytes} bytes of shared memory", self.record.name);
        let dynamic = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: a context is current.
        self.device.context.run(|| unsafe {
            let most = self.max_shared_bytes as i32;
            check(operation, sys::cuFuncSetAttribute(self.handle.0, dynamic, most))
        })?;
        _ = self.opted_in.set(());
        Ok(())
    }

    #[inline(always)]
    pub(super) fn parameters(&self) -> Parameters<'_> {
        Parameters::new(self.layout.as_ref())
    }

    /// # Safety
    ///
    /// The parameters must all be there, and fit for the kernel until it has run.
    #[inline(always)]
    pub(super) unsafe fn launch(
        &self,
        queue: &CudaQueue,
        Geometry { grid, block, shared_bytes }: Geometry,
        parameters: &mut Parameters<'_>,
    ) -> Result<()> {
        self.allow_shared_bytes(shared_bytes)?;
        queue.call(format_args!("launch `{}`", self.record.name), |stream| {
            // SAFETY: the caller's promise. The driver copies the parameters.
            parameters.pass(|scattered, packed| unsafe {
                sys::cuLaunchKernel(
                    self.handle.0,
                    grid.x,
                    grid.y,
                    grid.z,
                    block.x,
                    block.y,
                    block.z,
                    shared_bytes,
                    stream,
                    scattered,
                    packed,
                )
            })
        })
    }
}

/// Raises the stack of every thread in the current context to at least `bytes`.
fn reserve_stack(record: &Record, bytes: usize) -> Result<()> {
    static RAISING: Mutex<()> = Mutex::new(());
    let _only_raiser = lock(&RAISING);
    let operation = format_args!("give each thread of `{}` {bytes} bytes of stack", record.name);
    let limit = sys::CUlimit::CU_LIMIT_STACK_SIZE;
    // SAFETY: a context is current, and the first call writes its output.
    unsafe {
        if output(operation, |it| sys::cuCtxGetLimit(it, limit))? < bytes {
            check(operation, sys::cuCtxSetLimit(limit, bytes))?;
        }
    }
    Ok(())
}

/// A context must be current. A failure carries the driver's log and version.
fn compile(operation: &str, ptx: &str) -> Result<sys::CUmodule> {
    let ptx = CString::new(ptx).unwrap_or_default();
    let mut log = vec![0_u8; 16 * 1024];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values =
        [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
    let (mut module, mut version) = (ptr::null_mut(), 0);
    // SAFETY: the PTX ends in NUL, and the options describe the log.
    let result = unsafe {
        _ = sys::cuDriverGetVersion(&mut version);
        sys::cuModuleLoadDataEx(
            &mut module,
            ptx.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    };
    if result == CUresult::CUDA_SUCCESS {
        return Ok(module);
    }
    let mut error = driver::describe(operation, result);
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    error.description +=
        &format!("; it supports CUDA {}.{}\n{log}", version / 1000, version % 1000 / 10);
    Err(error.into())
}

impl Function for CudaFunction {
    fn max_block_threads(&self) -> u32 {
        self.max_block_threads
    }

    fn max_shared_bytes(&self) -> u32 {
        self.max_shared_bytes
    }

    fn best_block_threads(&self, shared_bytes: u32) -> Result<u32> {
        let mut best = lock(&self.best_block);
        if let Some((_, threads)) = best.filter(|(bytes, _)| *bytes == shared_bytes) {
            return Ok(threads);
        }
        self.allow_shared_bytes(shared_bytes)?;
        let operation = format_args!("choose a block size for `{}`", self.record.name);
        // SAFETY: a context is current, and the call writes both outputs.
        let threads = self.device.context.run(|| unsafe {
            output(operation, |threads| {
                sys::cuOccupancyMaxPotentialBlockSize(
                    &mut 0,
                    threads,
                    self.handle.0,
                    None,
                    shared_bytes as usize,
                    0,
                )
            })
        })?;
        Ok(best.insert((shared_bytes, threads.max(1) as u32)).1)
    }

    fn defers_output(&self) -> bool {
        self.prints
    }
}
