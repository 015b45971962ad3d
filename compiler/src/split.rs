//! Gives each kernel a module of its own, holding only what it reaches.

use crate::{
    error::Result,
    find::Kernel,
    link,
    llvm::{Linkage, Module, TargetMachine},
};
use std::collections::HashSet;

/// Calls `visit` for each kernel, in order.
///
/// It halves the module again and again, as copying all of it for each kernel would be quadratic.
pub(crate) fn each<'c>(
    machine: &TargetMachine,
    mut module: Module<'c>,
    kernels: &[Kernel],
    visit: &mut dyn FnMut(&Kernel, Module<'c>) -> Result<()>,
) -> Result<()> {
    let entries = kernels.iter().map(|kernel| kernel.entry.clone());
    let roots = entries.chain(link::CALLED_BY_LOWERING.map(link::runtime_symbol)).collect();
    keep_only(machine, &mut module, &roots)?;
    match kernels {
        [] => Ok(()),
        [kernel] => visit(kernel, module),
        _ => {
            let (first, second) = kernels.split_at(kernels.len() / 2);
            each(machine, module.duplicate(), first, visit)?;
            each(machine, module, second, visit)
        }
    }
}

/// Deletes whatever the `roots` do not reach.
pub(crate) fn keep_only(
    machine: &TargetMachine,
    module: &mut Module<'_>,
    roots: &HashSet<String>,
) -> Result<()> {
    for global in module.globals().filter(|global| !global.is_declaration()) {
        if !roots.contains(&global.name()) {
            global.set_linkage(Linkage::Internal);
        }
    }
    Ok(machine.run(module, "globaldce")?)
}
