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
    let entries: HashSet<_> = kernels.iter().map(|kernel| &*kernel.entry).collect();
    keep_only(machine, &mut module, &|name| {
        entries.contains(name) || link::is_called_by_lowering(name)
    })?;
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

/// Deletes whatever the roots do not reach.
pub(crate) fn keep_only(
    machine: &TargetMachine,
    module: &mut Module<'_>,
    is_root: &dyn Fn(&str) -> bool,
) -> Result<()> {
    for global in module.globals().filter(|global| !global.is_declaration()) {
        if !is_root(&global.name()) {
            global.set_linkage(Linkage::Internal);
        }
    }
    Ok(machine.run(module, "globaldce")?)
}
