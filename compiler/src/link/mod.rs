//! Stage 3: gathers the code that the kernels reach into one module for the GPU.
//!
//! Linking and folding alternate, so that code behind `if !on_gpu()` is gone before anything that
//! it calls is looked for.

mod cargo;
mod dependencies;
mod libdevice;
mod libm;
mod maths;
mod replace;
mod sysroot;

pub use libdevice::LIBDEVICE_VARIABLES;
pub(crate) use maths::{is_maths_library, library_used_by};
pub(crate) use replace::{CALLED_BY_LOWERING, runtime_symbol};

use crate::{
    error::Result,
    invocation::Invocation,
    llvm::{Linkage, Module, TargetMachine},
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
    sysroot: Sysroot,
    dependencies: Dependencies<'a>,
    /// Symbols that have been looked for and not found.
    absent: HashSet<String>,
}

/// Opens the crate that holds the kernels, so that only what `find` makes a root is linked.
pub(crate) fn prepare(module: &mut Module<'_>) {
    offer(module, Provenance::Replay);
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
        kernel_crate: Module<'c>,
        machine: &'a TargetMachine,
        invocation: &'a Invocation,
        crates: &'a [PathBuf],
    ) -> Result<Self> {
        let module = kernel_crate.context().parse(include_str!("intrinsics.ll"))?;
        machine.retarget(&module);
        module
            .functions()
            .filter(|f| !f.is_declaration())
            .for_each(|f| f.add_attribute("alwaysinline"));
        let (sysroot, others) = crates.iter().cloned().partition(|path| sysroot::contains(path));
        let mut linker = Self {
            machine,
            invocation,
            crates,
            module,
            sysroot: Sysroot::new(sysroot),
            dependencies: Dependencies::new(invocation, others),
            absent: HashSet::new(),
        };
        replace::export_runtime(&kernel_crate);
        linker.add(kernel_crate)?;
        Ok(linker)
    }

    pub(crate) fn finish(mut self) -> Result<Program<'c>> {
        self.resolve(FOLD)?;
        let instructions = self.module.functions().flat_map(|function| function.instructions());
        let templates = instructions.filter_map(|instruction| instruction.callee()?.as_assembly());
        let host_assembly = templates.filter(|template| !template.is_empty()).collect();
        if let Some(library) = maths::library_for(&self.module, self.invocation, self.crates)? {
            self.add(library)?;
            // Nothing is inlined, so that each kernel can be seen to use the library or not.
            self.resolve("globaldce")?;
        }
        let findings = Findings { obstacle: self.dependencies.into_obstacle(), host_assembly };
        Ok(Program { module: self.module, findings })
    }

    fn add(&mut self, library: Module<'c>) -> Result<()> {
        self.machine.retarget(&library);
        self.module.link(library)?;
        self.machine.run(&mut self.module, DROP_UNWINDING)?;
        adapt_to_gpu(&self.module);
        replace::redirect(&self.module)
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
            match self.library_defining(&wanted)? {
                Some(library) => self.add(library)?,
                None => {
                    self.absent.extend(wanted);
                    return Ok(());
                }
            }
        }
    }

    fn library_defining(&mut self, wanted: &[String]) -> Result<Option<Module<'c>>> {
        if wanted.is_empty() {
            return Ok(None);
        }
        let context = self.module.context();
        let found = match self.sysroot.library_defining(context, wanted)? {
            Some(library) => Some((library, Provenance::Optimised)),
            None => self
                .dependencies
                .library_defining(context, wanted)?
                .map(|l| (l, Provenance::Replay)),
        };
        Ok(found.map(|(mut library, provenance)| {
            offer(&mut library, provenance);
            library
        }))
    }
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
