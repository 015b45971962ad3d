//! Builds and launches the C++ twins.

use cudarc::driver::{CudaContext, result, sys};
use std::{env, error::Error, ffi::CString, fs, process::Command, ptr, sync::Arc};

pub(crate) struct Twins {
    context: Arc<CudaContext>,
    module: sys::CUmodule,
}

/// Every twin takes an input, an output and one size.
pub(crate) struct Twin {
    pub(crate) name: &'static str,
    pub(crate) grid: (u32, u32),
    pub(crate) block: (u32, u32),
    pub(crate) size: usize,
}

impl Twins {
    pub(crate) fn build(ordinal: usize) -> Result<Self, Box<dyn Error>> {
        let context = CudaContext::new(ordinal)?;
        let (major, minor) = context.compute_capability()?;
        let directory = env::temp_dir().join(format!("ironwarp-twins-{}", std::process::id()));
        fs::create_dir_all(&directory)?;
        fs::write(directory.join("twins.cu"), include_str!("twins.cu"))?;
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-O3", "-cubin", &format!("-arch=sm_{major}{minor}"), "twins.cu"]);
        if !nvcc
            .current_dir(&directory)
            .status()
            .map_err(|error| format!("nvcc: {error}"))?
            .success()
        {
            return Err("nvcc failed".into());
        }
        let cubin = fs::read(directory.join("twins.cubin"))?;
        fs::remove_dir_all(directory)?;
        // SAFETY: it is a whole cubin.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) }?;
        Ok(Self { context, module })
    }

    /// Launches a twin `count` times, and waits.
    ///
    /// # Safety
    ///
    /// The addresses must be of idle device buffers that are as large as the twin expects.
    pub(crate) unsafe fn run<T>(
        &self,
        twin: &Twin,
        mut input: *const T,
        mut output: *mut T,
        count: usize,
    ) -> Result<(), Box<dyn Error>> {
        let Twin { name, grid, block, mut size } = *twin;
        let mut parameters =
            [(&raw mut input).cast(), (&raw mut output).cast(), (&raw mut size).cast()];
        // SAFETY: those are every twin's parameters, and the caller's promise.
        unsafe {
            let function = result::module::get_function(self.module, CString::new(name)?)?;
            let (grid, block) = ((grid.0, grid.1, 1), (block.0, block.1, 1));
            for _ in 0..count {
                result::launch_kernel(function, grid, block, 0, ptr::null_mut(), &mut parameters)?;
            }
        }
        Ok(self.context.synchronize()?)
    }
}
