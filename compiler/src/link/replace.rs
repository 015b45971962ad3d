//! Puts GPU code in place of host functions, by name.

use crate::{
    error::{Error, Result},
    llvm::{Function, Linkage, Module},
    symbol,
};
use ironwarp_abi::{INTRINSICS_MODULE, RUNTIME_MODULE};

/// Each function that the device runtime stands in for, and its name there.
const REPLACEMENTS: [(&str, &str); 9] = [
    ("core::panicking::panic_bounds_check", "panic_bounds_check"),
    ("core::panicking::panic_fmt", "panic_fmt"),
    ("core::panicking::panic_nounwind_fmt", "panic_nounwind_fmt"),
    ("core::panicking::panic_misaligned_pointer_dereference", "misaligned_pointer"),
    ("core::panicking::panic_null_pointer_dereference", "null_pointer"),
    ("memcmp", "memcmp"),
    ("bcmp", "memcmp"),
    ("llvm.powi.f32.i32", "powi_f32"),
    ("llvm.powi.f64.i32", "powi_f64"),
];

/// The device runtime's functions that lowering adds calls to.
pub(crate) const CALLED_BY_LOWERING: [&str; 1] = ["check_stack"];

pub(crate) fn runtime_symbol(name: &str) -> String {
    format!("ironwarp.runtime.{name}")
}

/// Makes roots of the device runtime's functions, which rustc put in the kernel's own crate.
pub(super) fn export_runtime(kernel_crate: &Module<'_>) {
    for function in kernel_crate.functions().filter(|function| !function.is_declaration()) {
        let name = function.name();
        if name.contains("runtime")
            && let Some(name) = symbol::item_in(RUNTIME_MODULE, &symbol::path(&name))
            && REPLACEMENTS
                .iter()
                .map(|(_, it)| it)
                .chain(&CALLED_BY_LOWERING)
                .any(|it| *it == name)
        {
            function.set_name(&runtime_symbol(name));
            function.set_linkage(Linkage::External);
        }
    }
}

pub(super) fn redirect(module: &Module<'_>) -> Result<()> {
    for function in module.functions() {
        let path = symbol::path(&function.name());
        if let Some(name) = symbol::item_in(INTRINSICS_MODULE, &path) {
            if function.is_declaration() {
                redirect_calls(function, &format!("ironwarp.{name}"))?;
            }
        } else if path == "llvm.x86.sse2.pause" {
            redirect_calls(function, "ironwarp.spin_loop")?;
        } else if let Some((_, name)) = REPLACEMENTS.iter().find(|(original, _)| *original == path)
        {
            redirect_calls(function, &runtime_symbol(name))?;
        }
    }
    for variable in module.variables().filter(|variable| variable.is_declaration()) {
        if symbol::item_in(INTRINSICS_MODULE, &symbol::path(&variable.name())) == Some("ON_GPU") {
            variable.define_constant(module.const_int(variable.value_type(), 1));
        }
    }
    redirect_black_boxes(module);
    Ok(())
}

/// `black_box` is empty assembly that takes an address, in a register class that the GPU lacks.
fn redirect_black_boxes(module: &Module<'_>) {
    let Some(ours) = module.function("ironwarp.black_box") else { return };
    let others = module.functions().filter(|function| *function != ours);
    for call in others.flat_map(|function| function.instructions()) {
        if let [address, callee] = call.operands().collect::<Vec<_>>()[..]
            && callee.as_assembly().is_some_and(|template| template.is_empty())
            && address.ty() == module.context().pointer()
            && call.ty().is_void()
        {
            call.set_operand(1, ours.value());
        }
    }
}

fn redirect_calls(original: Function<'_>, replacement: &str) -> Result<()> {
    let target = original.module().function(replacement);
    let Some(target) = target.filter(|target| target.value_type() == original.value_type()) else {
        let path = symbol::path(&original.name());
        return Err(Error::Internal(format!("`{replacement}` cannot stand in for `{path}`")));
    };
    original.calls().for_each(|call| call.remove_call_attribute("noinline"));
    original.replace_uses_with(target.value());
    Ok(())
}
