//! The stages, in order.

use crate::{
    CompiledKernel,
    cache::Cache,
    emit::{self, Code},
    error::{Error, Refusal, Result},
    find::{self, Kernel},
    invocation::Invocation,
    link::{self, Linker, Program},
    llvm::{Context, Function, Module, TargetMachine},
    lower, optimise, replay, split,
    validate::{self, Problem},
};
use ironwarp_abi::{ComputeCapability, Resources};
use std::slice;

const TARGET: ComputeCapability = ComputeCapability::BASELINE;

pub(crate) fn compile(invocation: &Invocation) -> Result<Vec<CompiledKernel>> {
    let unavailable = |error| Error::Unavailable(format!("{error}"));
    let context = Context::new().map_err(unavailable)?;
    let machine = TargetMachine::new(&context, TARGET).map_err(unavailable)?;
    let directory = invocation.work_dir().join(invocation.unit_name());

    let replay = replay::kernel_crate(invocation, &directory)?;
    let mut kernel_crate = context.open_lazily(&replay.bitcode)?;
    link::prepare(&mut kernel_crate);
    let kernels = find::kernels(&kernel_crate)?;
    if kernels.is_empty() {
        return Ok(Vec::new());
    }
    let program = Linker::new(kernel_crate, &machine, invocation, &replay.crates)?.finish()?;
    let mut job = Job { machine: &machine, program, cache: Cache::new(directory.join("ptx")) };
    let compiled = job.compile_all(&kernels)?;
    job.cache.sweep();
    Ok(compiled)
}

struct Job<'a, 'c> {
    machine: &'a TargetMachine,
    program: Program<'c>,
    cache: Cache,
}

/// A kernel's code, or all that is wrong with it.
type Verdict = std::result::Result<Code, Vec<Problem>>;

impl<'c> Job<'_, 'c> {
    fn compile_all(&mut self, kernels: &[Kernel]) -> Result<Vec<CompiledKernel>> {
        // Debug information is slow to copy, and matters only when something must be explained.
        let mut stripped = self.program.module.duplicate();
        stripped.strip_debug_info();
        let mut compiled = Vec::new();
        let mut refusals: Vec<Refusal> = Vec::new();
        split::each(self.machine, stripped, kernels, &mut |kernel, module| {
            let mut problems = validate::arguments::check(&self.program.module, kernel)?;
            if problems.is_empty() {
                match self.compile(kernel, module)? {
                    Ok(code) => compiled.push(package(kernel, code)),
                    Err(found) => problems = found,
                }
            } else {
                problems.extend(self.explain(kernel)?);
            }
            for refusal in problems.into_iter().map(|problem| problem.refuse(kernel)) {
                if !refusals.contains(&refusal) {
                    refusals.push(refusal);
                }
            }
            Ok(())
        })?;
        if refusals.is_empty() { Ok(compiled) } else { Err(Error::Refused(refusals)) }
    }

    fn compile(&mut self, kernel: &Kernel, mut module: Module<'c>) -> Result<Verdict> {
        lower::entry::add(self.machine, &mut module, kernel)?;
        let cached = self.cache.entry(&module, &format!("{TARGET} {:?}", kernel.options));
        if let Some(code) = cached.load() {
            return Ok(Ok(code));
        }
        let maths = link::library_used_by(&module);
        let problems = self.simplify_and_validate(kernel, &mut module)?;
        if !problems.is_empty() {
            let explained = self.explain(kernel)?;
            return Ok(Err(if explained.is_empty() { problems } else { explained }));
        }
        lower::shared::lower(&module)?;
        lower::atomics::lower(&module);
        lower::stack::insert_checks(entry(&module, kernel)?)?;
        split::keep_only(self.machine, &mut module, &[kernel.symbol.clone()].into())?;
        optimise::optimise(self.machine, &mut module)?;
        lower::context::lower(entry(&module, kernel)?)?;
        let budget = kernel.options.stack_bytes as usize;
        let stack_bytes = lower::stack::finish(entry(&module, kernel)?, budget)?;
        let resources =
            Resources { static_shared_bytes: lower::shared::static_bytes(&module), stack_bytes };
        let code = Code { ptx: emit::emit(self.machine, module, maths)?, resources };
        if let Some(problem) = validate::shared_memory(resources.static_shared_bytes) {
            return Ok(Err(vec![problem]));
        }
        cached.store(&code);
        Ok(Ok(code))
    }

    fn simplify_and_validate(
        &self,
        kernel: &Kernel,
        module: &mut Module<'c>,
    ) -> Result<Vec<Problem>> {
        optimise::simplify(self.machine, module, kernel)?;
        Ok(validate::code(entry(module, kernel)?, kernel, &self.program.findings))
    }

    /// The problems in a kernel's code, with source lines.
    fn explain(&mut self, kernel: &Kernel) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        let program = self.program.module.duplicate();
        split::each(self.machine, program, slice::from_ref(kernel), &mut |_, mut module| {
            lower::entry::add(self.machine, &mut module, kernel)?;
            problems = self.simplify_and_validate(kernel, &mut module)?;
            Ok(())
        })?;
        Ok(problems)
    }
}

fn entry<'m>(module: &'m Module<'_>, kernel: &Kernel) -> Result<Function<'m>> {
    let lost = || Error::Internal(format!("the entry of `{}` was lost", kernel.name));
    module.function(&kernel.symbol).ok_or_else(lost)
}

fn package(kernel: &Kernel, code: Code) -> CompiledKernel {
    CompiledKernel {
        id: kernel.id,
        symbol: kernel.symbol.clone(),
        layouts: kernel.params.iter().map(|param| (param.size, param.align)).collect(),
        resources: code.resources,
        target: TARGET,
        ptx: code.ptx,
    }
}
