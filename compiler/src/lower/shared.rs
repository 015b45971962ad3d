//! Gives each `shared!` site its variable.

use super::late_calls;
use crate::{
    error::Result,
    llvm::{AddressSpace, Module},
};
use std::collections::HashMap;

pub(crate) fn lower(module: &Module<'_>) -> Result<()> {
    let context = module.context();
    let mut sites = HashMap::new();
    for (call, [low, high, size, align]) in late_calls(module, "static_shared")? {
        let number = sites.len();
        let variable = sites.entry([low, high]).or_insert_with(|| {
            let name = format!("shared{number}");
            let variable =
                module.add_variable(&name, context.bytes(size.max(1)), AddressSpace::Shared);
            variable.define_unspecified();
            // Enough for the widest load, where the array is large enough to be read so.
            variable.align_to(align.max(if size % 16 == 0 { 16 } else { 1 }) as u32);
            variable
        });
        call.replace_with(variable.generic_address());
    }
    let mut dynamic = None;
    for (call, [align]) in late_calls(module, "dynamic_shared")? {
        let variable = dynamic.get_or_insert_with(|| {
            module.add_variable("dynamic_shared", context.bytes(0), AddressSpace::Shared)
        });
        variable.align_to(align.max(16) as u32);
        call.replace_with(variable.generic_address());
    }
    Ok(())
}

/// The shared memory of fixed size that a finished module uses, with room for any padding.
pub(crate) fn static_bytes(module: &Module<'_>) -> usize {
    let shared = module.variables().filter(|variable| variable.is_shared());
    shared.fold(0, |end: usize, variable| {
        let size = variable.initializer().map_or(0, |contents| contents.size());
        end.next_multiple_of(variable.alignment().max(1) as usize) + size
    })
}
