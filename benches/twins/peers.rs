//! Builds and runs the twins in CUDA C++ and in Numba.

use crate::{
    Outcome,
    kernels::{SHA_ROUNDS, SHA_START},
    measure::{Array, Case},
};
use cudarc::driver::{CudaContext, result, sys};
use ironwarp::{
    Gpu,
    foreign::{Code, Cubin, ForeignArgument, Module},
};
use std::{
    ffi::CString,
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
};

fn listed<T: ToString>(numbers: &[T]) -> String {
    numbers.iter().map(T::to_string).collect::<Vec<_>>().join(",")
}

pub(crate) struct Nvcc {
    cubin: Vec<u8>,
    module: Module,
}

impl Nvcc {
    pub(crate) fn build(gpu: Gpu) -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        let constants = format!(
            "#define SHA_START {}\n#define SHA_ROUNDS {}\n",
            listed(&SHA_START),
            listed(&SHA_ROUNDS)
        );
        fs::write(folder.path().join("twins.cu"), constants + include_str!("twins.cu"))?;
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-O3", "-cubin", &format!("-arch={}", gpu.compute_capability()), "twins.cu"]);
        if !nvcc.current_dir(&folder).status().map_err(|error| format!("nvcc: {error}"))?.success()
        {
            return Err("nvcc failed".into());
        }
        let cubin = fs::read(folder.path().join("twins.cubin"))?;
        Ok(Self { module: Module::load(&Code::cubin(&*cubin))?, cubin })
    }

    pub(crate) fn launch(&self, case: &Case, arrays: &[Array]) -> ironwarp::Result<()> {
        let size = case.size as i32;
        let addresses = arrays.iter().map(|array| ForeignArgument::value(&array.address));
        let arguments: Vec<_> = addresses.chain([ForeignArgument::value(&size)]).collect();
        // SAFETY: those are every twin's parameters, and each case sizes its arrays for its twin.
        unsafe {
            self.module.kernel(case.name)?.grid(case.grid).block(case.block).launch(&arguments)
        }
    }

    /// Those of a kernel of ours, then of its twin.
    pub(crate) fn registers(&self, ptx: &str, twin: &str) -> Outcome<[i32; 2]> {
        let context = CudaContext::new(self.module.gpu().ordinal())?;
        context.bind_to_thread()?;
        let count = |cubin: &[u8], symbol: &str| -> Outcome<i32> {
            // SAFETY: it is a whole cubin.
            unsafe {
                let module = result::module::load_data(cubin.as_ptr().cast())?;
                let function = result::module::get_function(module, CString::new(symbol)?)?;
                let registers = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS;
                Ok(result::function::get_function_attribute(function, registers)?)
            }
        };
        // Every launch here is snug, and so runs that form.
        let mut variants = ironwarp::__private::all_images().flat_map(|image| image.variants);
        let ptx = variants.find(|it| it.ptx == ptx).and_then(|it| it.snug_ptx).unwrap_or(ptx);
        let symbol = ptx
            .split(".entry ")
            .nth(1)
            .and_then(|rest| rest.split('(').next())
            .ok_or("no entry")?;
        Ok([count(Cubin::link(&[Code::ptx(ptx)])?.as_bytes(), symbol)?, count(&self.cubin, twin)?])
    }
}

/// A Python process, which works on our own buffers.
pub(crate) struct Numba(Child);

impl Numba {
    pub(crate) fn start() -> Outcome<Self> {
        let script = format!(
            "SHA_START, SHA_ROUNDS = {SHA_START:?}, {SHA_ROUNDS:?}\n{}",
            include_str!("twins.py")
        );
        let mut python = Command::new("python3");
        Ok(Self(python.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    /// The seconds that each of `count` launches took.
    pub(crate) fn run(&mut self, case: &Case, arrays: &[Array], count: usize) -> Outcome<f64> {
        let [grid, block] = [case.grid, case.block].map(|size| listed(&[size.0, size.1, size.2]));
        let mut request = format!("{} {count} {grid} {block}", case.name);
        for Array { handle, element, shape, .. } in arrays {
            let handle: String =
                handle.to_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
            request += &format!(" {handle}:{element}:{}", listed(shape));
        }
        writeln!(self.0.stdin.as_ref().ok_or("no input")?, "{request}")?;
        let answer = BufReader::new(self.0.stdout.as_mut().ok_or("no output")?).lines().next();
        Ok(answer.ok_or("Numba has failed")??.parse()?)
    }
}

impl Drop for Numba {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.0.wait();
    }
}
