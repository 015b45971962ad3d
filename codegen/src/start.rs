//! Binds an LLVM, and checks that its back end reads our IR and writes PTX as we expect.

use crate::{
    adapt,
    compilation::{Compilation, Findings, Job},
    error::Result,
    kernel::{Form, KernelSpec, Param},
    llvm::{Context, Llvm, TargetMachine, Unfit},
    passes::Phase,
};
use ironwarp_abi::{Access, Options, Target, Targets};
use libloading::Library;

/// A thread that copies the magnitude of a shared word into a buffer.
const SAMPLE: &str = "
declare ptr @ironwarp.late.static_shared(i64, i64, i64, i64)
define void @thread(ptr %arguments) {
  %buffer = load ptr, ptr %arguments
  %shared = call ptr @ironwarp.late.static_shared(i64 0, i64 0, i64 4, i64 4)
  %word = load atomic i32, ptr %shared acquire, align 4
  %magnitude = call i32 @llvm.abs.i32(i32 %word, i1 true)
  %old = atomicrmw add ptr %buffer, i32 %magnitude monotonic
  ret void
}";

/// What its PTX must say. LLVM would ignore an attribute or a scope whose name it had changed.
const EXPECTED: [&str; 9] = [
    ".version 8.0",
    ".target sm_90",
    ".entry sample(",
    ".maxntid 64",
    ".maxnreg 40",
    ".reqnctapercluster 2",
    "ld.acquire.gpu.shared",
    "%flipped",
    "red.global.add.u32",
];

/// Makes `library` the LLVM that this process uses, if it is fit. Call it once.
pub fn start(library: Library) -> std::result::Result<Llvm, Unfit> {
    let llvm = Llvm::bind(library)?;
    let changed = |what| Unfit::Changed(llvm.version(), what);
    let ptx = compile_sample(&Context::new(llvm)).map_err(|error| changed(error.to_string()))?;
    match EXPECTED.iter().find(|text| !ptx.contains(**text)) {
        Some(text) => Err(changed(format!("its PTX for a sample lacks `{text}`"))),
        None => Ok(llvm),
    }
}

fn compile_sample(context: &Context) -> Result<String> {
    let buffer = Param {
        name: "buffer".into(),
        access: Access::Shared,
        element_align: 4,
        size: 0,
        align: 1,
        probe: String::new(),
    };
    let options = Options {
        max_threads: 64,
        min_blocks: 0,
        max_registers: 40,
        stack_bytes: 0,
        cluster: 2,
        targets: Targets::default(),
        fast_math: false,
        fma: true,
        cache: false,
    };
    let [name, symbol, thread] = ["sample", "sample", "thread"].map(String::from);
    let kernel = &KernelSpec {
        name,
        symbol,
        thread,
        params: vec![buffer],
        options,
        specialisations: Vec::new(),
    };
    let job =
        Job { kernel, target: Target::SM_90, form: Form::General, findings: &Findings::default() };

    let machine = TargetMachine::new(context, job.target)?;
    // It does not parse if LLVM has lost any intrinsic that it calls.
    adapt::intrinsics(context, &machine)?.verify()?;
    let module = context.parse(SAMPLE)?;
    machine.retarget(&module);
    let mut compilation = Compilation::new(module, job)?;
    Phase::ALL.into_iter().try_for_each(|phase| phase.run(&mut compilation))?;
    Ok(compilation.into_code(None)?.ptx)
}
