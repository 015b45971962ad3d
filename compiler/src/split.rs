//! Gives each kernel a module of its own, holding only what it reaches.

use crate::{
    error::Result,
    find::Kernel,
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
    let roots: HashSet<_> = kernels.iter().map(|kernel| &kernel.entry).collect();
    for global in module.globals().filter(|global| !global.is_declaration()) {
        if !roots.contains(&global.name()) {
            global.set_linkage(Linkage::Internal);
        }
    }
    machine.run(&mut module, "globaldce")?;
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
