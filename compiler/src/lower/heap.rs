//! Gives a kernel that allocates the heap's entry points, and the rest nothing.

use crate::{
    error::Result,
    link::{heap_entry_point, runtime_symbol},
    llvm::{Function, Linkage, Module, TargetMachine},
    reach::Reach,
};
use ironwarp_abi::{ForeignName, HEAP_VARIABLE, RECLAIM_ENTRY};

/// The entry points that the kernel calls: all of them, if foreign code does so for it.
pub(crate) fn entry_points(entry: Function<'_>) -> Vec<String> {
    let mut names: Vec<_> = Reach::from(entry).values().map(|value| value.name()).collect();
    if names.iter().filter_map(|name| ForeignName::parse(name)).any(|it| it.uses_heap) {
        names = entry.module().functions().map(|function| function.name()).collect();
    }
    names.retain(|name| heap_entry_point(name).is_some());
    names
}

/// Deletes the allocator, which would otherwise be hashed and simplified with the kernel.
pub(crate) fn discard(machine: &TargetMachine, module: &mut Module<'_>) -> Result<()> {
    let is_root =
        |name: &str| heap_entry_point(name).is_some() || name == runtime_symbol("reclaim");
    for function in module.functions().filter(|function| is_root(&function.name())) {
        function.set_linkage(Linkage::Internal);
    }
    Ok(machine.run(module, "globaldce")?)
}

/// Names the entry points, and adds what the host needs. Returns all that must stay visible.
pub(crate) fn export(
    machine: &TargetMachine,
    module: &mut Module<'_>,
    entry_points: &[String],
) -> Result<Vec<String>> {
    let mut exports = Vec::new();
    for symbol in entry_points {
        if let (Some(function), Some(name)) = (module.function(symbol), heap_entry_point(symbol)) {
            function.set_name(name);
            exports.push(name.to_owned());
        }
    }
    if exports.is_empty() {
        return Ok(exports);
    }
    let [variable, entry] =
        [HEAP_VARIABLE, RECLAIM_ENTRY].map(|it| it.to_string_lossy().into_owned());
    let reclaim = runtime_symbol("reclaim");
    let additions = module.context().parse(&format!(
        "@{variable} = addrspace(4) externally_initialized global ptr null
        define ptr @ironwarp.late.heap() alwaysinline {{
          %heap = load ptr, ptr addrspace(4) @{variable}
          ret ptr %heap
        }}
        declare void @{reclaim}(ptr, i64)
        define ptx_kernel void @{entry}(ptr %faults, i64 %ticket) convergent nounwind {{
          call void @{reclaim}(ptr %faults, i64 %ticket) alwaysinline
          ret void
        }}"
    ))?;
    machine.retarget(&additions);
    module.link(additions)?;
    exports.extend([variable, entry]);
    Ok(exports)
}
