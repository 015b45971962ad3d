//! Stage 3: gathers the code that the kernels reach into one module for the GPU.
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
pub use libdevice::LIBDEVICE_VARIABLES;
pub(crate) use maths::{is_maths_library, library_used_by};
pub(crate) use replace::{is_called_by_lowering, runtime_symbol};

use crate::{
    error::Result,
    invocation::Invocation,
    llvm::{Context, Linkage, Module, TargetMachine},
    symbol,
};
use dependencies::Dependencies;
use std::{collections::HashSet, path::PathBuf};
use sysroot::Sysroot;

const FOLD: &str =
    "always-inline,function(sroa,instsimplify,simplifycfg<no-speculate-blocks>),globaldce";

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
    /// Symbols that have been looked for and not found.
    absent: HashSet<String>,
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
        Ok(Self {
            machine,
            invocation,
            crates,
            module,
            kernel_crate,
            sysroot,
            dependencies,
            absent: HashSet::new(),
        })
    }

    /// Links what the roots of these units reach.
    pub(crate) fn link(mut self, units: Vec<Module<'c>>) -> Result<Program<'c>> {
        let our_assembly = assembly(&self.module);
        units.iter().for_each(replace::export_runtime);
        self.add(units)?;
        self.resolve(FOLD)?;
        let host_assembly = &assembly(&self.module) - &our_assembly;
        if let Some(library) = maths::library_for(&self.module, self.invocation, self.crates)? {
            self.add(vec![library])?;
            // Nothing is inlined, so that each kernel can be seen to use the library or not.
            self.resolve("globaldce")?;
        }
        let findings = Findings { obstacle: self.dependencies.into_obstacle(), host_assembly };
        Ok(Program { module: self.module, findings })
    }

    fn add(&mut self, libraries: Vec<Module<'c>>) -> Result<()> {
        libraries.iter().for_each(|library| self.machine.retarget(library));
        libraries.into_iter().try_for_each(|library| self.module.link(library))?;
        self.machine.run(&mut self.module, DROP_UNWINDING)?;
        adapt_to_gpu(&self.module);
        replace::redirect(&self.module)?;
        x86::lower(self.machine, &mut self.module)
    }

    /// Links libraries until none defines a symbol that is still undefined after `passes`.
    fn resolve(&mut self, passes: &str) -> Result<()> {
        loop {
            self.machine.run(&mut self.module, passes)?;
            let declarations = self.module.globals().filter(|global| global.is_declaration());
            let wanted: Vec<_> = declarations
                .map(|global| global.name())
                .filter(|name| !is_provided_later(name) && !self.absent.contains(name))
                .collect();
            let libraries = self.libraries_defining(&wanted)?;
            if libraries.is_empty() {
                self.absent.extend(wanted);
                return Ok(());
            }
            self.add(libraries)?;
        }
    }

    /// `std` comes last, as its libraries are the slowest to open and the others add to their share.
    fn libraries_defining(&mut self, wanted: &[String]) -> Result<Vec<Module<'c>>> {
        let context = self.module.context();
        let units = self.kernel_crate.defining(context, wanted)?;
        if !units.is_empty() || wanted.is_empty() {
            return Ok(units);
        }
        let (of_std, others): (Vec<_>, Vec<_>) =
            wanted.iter().cloned().partition(|it| self.sysroot.defines(it));
        let found = match self.dependencies.library_defining(context, &others)? {
            Some(library) => Some((library, Provenance::Replay)),
            None => self
                .sysroot
                .library_defining(context, &of_std)?
                .map(|it| (it, Provenance::Optimised)),
        };
        Ok(Vec::from_iter(found.map(|(mut library, provenance)| {
            offer(&mut library, provenance);
            library
        })))
    }
}

/// The templates of a module's inline assembly.
fn assembly(module: &Module<'_>) -> HashSet<String> {
    let instructions = module.functions().flat_map(|function| function.instructions());
    instructions.filter_map(|instruction| instruction.callee()?.as_assembly()).collect()
}

/// Whether LLVM, the maths library or a later stage gives this symbol its meaning.
fn is_provided_later(name: &str) -> bool {
    name.starts_with("llvm.") || name.starts_with("ironwarp.") || maths::provides(name)
}

/// Whether a module defines one of the `wanted` symbols.
fn defines_any(module: &Module<'_>, wanted: &[String]) -> bool {
    module.globals().any(|global| !global.is_declaration() && wanted.contains(&global.name()))
}

/// Swaps the host's function attributes for the GPU's.
fn adapt_to_gpu(module: &Module<'_>) {
    for (alias, aliasee) in module.aliases() {
        alias.replace_uses_with(aliasee);
    }
    for function in module.functions().filter(|function| !function.is_intrinsic()) {
        for key in ["target-cpu", "target-features", "tune-cpu", "probe-stack", "frame-pointer"] {
            function.remove_string_attribute(key);
        }
        function.remove_attribute("uwtable");
        function.remove_attribute("nonlazybind");
        function.add_attribute("nounwind");
        if function.is_declaration() {
            continue;
        }
        // Any function may reach a barrier. LLVM removes the mark where it can prove otherwise.
        function.add_attribute("convergent");
        function.remove_personality();
        for instruction in function.instructions() {
            if instruction.callee().is_some_and(|callee| callee.as_function().is_none()) {
                instruction.add_call_attribute("convergent");
            }
        }
    }
}
