//! Gathers the code that the kernels reach into one module for the GPU.
//!
//! Linking and folding alternate, so that code behind `if !on_gpu()` is gone before anything that
//! it calls is looked for.

mod cargo;
mod dependencies;
mod kernel_crate;
mod libdevice;
mod libm;
mod maths;
mod replace;
mod sysroot;
mod x86;

pub(crate) use kernel_crate::KernelCrate;
pub(crate) use libdevice::SETTING as LIBDEVICE_VARIABLE;
pub(crate) use maths::{is_maths_library, library_used_by, maths_function};
pub(crate) use replace::{
    OUT_OF_BOUNDS, REPORTERS, heap_entry_point, is_called_by_lowering, runtime_symbol,
};

use crate::{
    error::Result,
    invocation::Invocation,
    llvm::{Context, Function, Linkage, Module, Opcode, TargetMachine},
    symbol,
};
use dependencies::Dependencies;
use std::{collections::HashSet, path::PathBuf};
use sysroot::Sysroot;

const FOLD: &str = "function(sroa,instsimplify,simplifycfg<no-speculate-blocks>),globaldce";

/// A GPU cannot unwind, so landing pads are dead, and so is whatever only they call.
const DROP_UNWINDING: &str = "function(lower-invoke,unreachableblockelim)";

/// The linked code.
pub(crate) struct Program<'c> {
    pub(crate) module: Module<'c>,
    pub(crate) findings: Findings,
}

/// What linking has learnt that validation needs.
pub(crate) struct Findings {
    /// Why some dependency's code could not be had, if it could not.
    pub(crate) obstacle: Option<String>,
    /// The templates of the Rust code's inline assembly. Any other is the maths library's PTX.
    pub(crate) host_assembly: HashSet<String>,
}

pub(crate) struct Linker<'a, 'c> {
    machine: &'a TargetMachine,
    invocation: &'a Invocation,
    crates: &'a [PathBuf],
    module: Module<'c>,
    kernel_crate: KernelCrate,
    sysroot: Sysroot,
    dependencies: Dependencies<'a>,
}

/// Where a library's bitcode comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Provenance {
    /// It is unoptimised, so a function of one name is the same in every module.
    Replay,
    /// Optimisation may have changed what its internal functions take and do.
    Optimised,
}

/// Makes a library's definitions available on demand.
fn offer(library: &mut Module<'_>, provenance: Provenance) {
    library.delete_linker_lists();
    for global in library.globals().filter(|global| !global.is_declaration()) {
        let shared = provenance == Provenance::Replay && symbol::is_rust(&global.name());
        global.set_linkage(if global.is_visible() || shared {
            Linkage::OnDemand
        } else {
            Linkage::Internal
        });
    }
}

impl<'a, 'c> Linker<'a, 'c> {
    pub(crate) fn new(
        context: &'c Context,
        machine: &'a TargetMachine,
        invocation: &'a Invocation,
        crates: &'a [PathBuf],
        kernel_crate: KernelCrate,
    ) -> Result<Self> {
        let module = context.parse(include_str!("intrinsics.ll"))?;
        machine.retarget(&module);
        for function in module.functions().filter(|function| !function.is_declaration()) {
            function.add_attribute("alwaysinline");
        }
        let (sysroot, others) = crates.iter().cloned().partition(|path| sysroot::contains(path));
        let (sysroot, dependencies) =
            (Sysroot::new(sysroot), Dependencies::new(invocation, others));
        Ok(Self { machine, invocation, crates, module, kernel_crate, sysroot, dependencies })
    }

    /// Links what the roots of these units reach.
    pub(crate) fn link(mut self, units: Vec<Module<'c>>) -> Result<Program<'c>> {
        let our_assembly = assembly(&self.module);
        units.iter().for_each(replace::export_runtime);
        self.add(units)?;
        self.resolve()?;
        let host_assembly = &assembly(&self.module) - &our_assembly;
        if let Some(library) = maths::library_for(&self.module, self.invocation, self.crates)? {
            self.add(vec![library])?;
            self.resolve()?;
        }
        let findings = Findings { obstacle: self.dependencies.into_obstacle(), host_assembly };
        Ok(Program { module: self.module, findings })
    }

    fn add(&mut self, mut libraries: Vec<Module<'c>>) -> Result<()> {
        // The crate's own units are cheap to open, so they are not worth folding before.
        while !libraries.is_empty() {
            libraries.iter().for_each(|library| self.machine.retarget(library));
            libraries.into_iter().try_for_each(|library| self.module.link(library))?;
            libraries = self.kernel_crate.defining(self.module.context(), &self.wanted())?;
        }
        self.machine.run(&mut self.module, DROP_UNWINDING)?;
        for (alias, aliasee) in self.module.aliases() {
            alias.replace_uses_with(aliasee);
        }
        // No host function has this attribute, and `adapt_to_gpu` gives it to each.
        let is_new = |function: &Function<'_>| {
            function.is_intrinsic() || !function.has_attribute("convergent")
        };
        for function in self.module.functions().filter(is_new) {
            adapt_to_gpu(function);
            replace::redirect(function)?;
        }

        x86::lower_intrinsics(self.machine, &mut self.module)
    }

    fn wanted(&self) -> Vec<String> {
        let declarations = self.module.globals().filter(|global| global.is_declaration());
        declarations.map(|global| global.name()).filter(|name| !is_provided_later(name)).collect()
    }

    /// Links libraries until none defines a symbol that is still undefined after folding.
    fn resolve(&mut self) -> Result<()> {
        let context = self.module.context();
        loop {
            self.machine.run(&mut self.module, FOLD)?;
            let (of_std, others): (Vec<_>, Vec<_>) =
                self.wanted().into_iter().partition(|name| self.sysroot.defines(name));
            // `std` comes last, as it is the slowest to open and the others add to its share.
            let mut libraries = self.dependencies.defining(context, &others)?;
            if libraries.is_empty() {
                libraries = self.sysroot.defining(context, &of_std)?;
            }
            if libraries.is_empty() {
                return Ok(());
            }
            self.add(libraries)?;
        }
    }
}

/// The templates of a module's inline assembly.
fn assembly(module: &Module<'_>) -> HashSet<String> {
    module.instructions().filter_map(|instruction| instruction.callee()?.as_assembly()).collect()
}

/// Whether LLVM, the maths library or a later stage gives this symbol its meaning.
fn is_provided_later(name: &str) -> bool {
    name.starts_with("llvm.") || name.starts_with("ironwarp.") || maths::provides(name)
}

/// The names that a library defines.
fn definitions(library: &Module<'_>) -> HashSet<String> {
    library
        .globals()
        .filter(|global| !global.is_declaration())
        .map(|global| global.name())
        .collect()
}

/// Swaps what a function has that is the host's for the GPU's.
fn adapt_to_gpu(function: Function<'_>) {
    if function.is_intrinsic() {
        return;
    }
    for key in ["target-cpu", "target-features", "tune-cpu", "probe-stack", "frame-pointer"] {
        function.remove_string_attribute(key);
    }
    function.remove_attribute("uwtable");
    function.remove_attribute("nonlazybind");
    function.add_attribute("nounwind");
    if function.name().starts_with("ironwarp.late.") {
        return;
    }
    // Any function may reach a barrier. LLVM removes the mark where it can prove otherwise.
    function.add_attribute("convergent");
    function.remove_personality();
    // Inlined in a loop, a function's `noalias` holds for one turn. LLVM 22 takes it to hold between turns
    // too, and loses stores (llvm-project#60860, #223170). An entry is never inlined, so it may promise.
    function.forget_aliasing();
    for instruction in function.instructions() {
        match instruction.opcode() {
            Opcode::Call if instruction.callee().is_some_and(|it| it.as_function().is_none()) => {
                instruction.add_call_attribute("convergent");
                x86::lower_assembly(instruction);
            }
            Opcode::FloatCast { signed } => replace::call_for_wide_cast(instruction, signed),
            _ => {}
        }
    }
}
