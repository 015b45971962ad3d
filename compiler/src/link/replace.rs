//! Puts GPU code in place of host functions, by name.

use crate::{
    error::{Error, Result},
    llvm::{Function, Linkage, Module},
    symbol,
};
use ironwarp_abi::{INTRINSICS_MODULE, RUNTIME_MODULE};

const RUNTIME_PREFIX: &str = "ironwarp.runtime.";

/// Each function that the device runtime stands in for, and its name there.
const FROM_RUNTIME: &[(&str, &str)] = &[
    ("core::panicking::panic_bounds_check", "panic_bounds_check"),
    ("core::panicking::panic_fmt", "panic_fmt"),
    ("core::panicking::panic_nounwind_fmt", "panic_nounwind_fmt"),
    ("core::panicking::panic_misaligned_pointer_dereference", "misaligned_pointer"),
    ("core::panicking::panic_null_pointer_dereference", "null_pointer"),
    ("std::process::abort", "abort"),
    ("llvm.trap", "abort"),
    ("std::io::stdio::_print", "print"),
    ("std::io::stdio::_eprint", "eprint"),
    ("alloc::alloc::handle_alloc_error", "handle_alloc_error"),
    ("__rustc::__rust_alloc", "alloc"),
    ("__rustc::__rust_alloc_zeroed", "alloc_zeroed"),
    ("__rustc::__rust_dealloc", "dealloc"),
    ("__rustc::__rust_realloc", "realloc"),
    ("memcmp", "memcmp"),
    ("bcmp", "memcmp"),
    ("llvm.powi.f32.i32", "powi_f32"),
    ("llvm.powi.f64.i32", "powi_f64"),
];

/// Each function that one in `intrinsics.ll` stands in for, and its name there.
const FROM_INTRINSICS: &[(&str, &str)] = &[
    ("__rustc::__rust_no_alloc_shim_is_unstable_v2", "nothing"),
    ("llvm.x86.sse2.pause", "nothing"),
];

/// The methods of `half`'s types that are instructions, by their paths after the type's.
const HALF_METHODS: [(&str, &str); 6] = [
    ("::from_f32", "from_f32"),
    ("::to_f32", "to_f32"),
    (" as core::ops::arith::Add::add", "add"),
    (" as core::ops::arith::Sub::sub", "sub"),
    (" as core::ops::arith::Mul::mul", "mul"),
    (" as core::ops::arith::Div::div", "div"),
];

pub(crate) fn runtime_symbol(name: &str) -> String {
    format!("{RUNTIME_PREFIX}{name}")
}

/// Whether it is one of the device runtime's functions that lowering may add calls to.
pub(crate) fn is_called_by_lowering(symbol: &str) -> bool {
    let replaces = |name| name == "begin_panic" || FROM_RUNTIME.iter().any(|(_, it)| *it == name);
    symbol.strip_prefix(RUNTIME_PREFIX).is_some_and(|name| !replaces(name))
}

/// Makes roots of the device runtime's functions, which rustc put in the kernel's own crate.
pub(super) fn export_runtime(unit: &Module<'_>) {
    for function in
        unit.functions().filter(|it| !it.is_declaration() && it.name().contains("runtime"))
    {
        let path = symbol::path(&function.name());
        let within =
            path.strip_prefix(RUNTIME_MODULE).map(|rest| rest.split("::").collect::<Vec<_>>());
        if let Some(["", _, name]) = within.as_deref() {
            function.set_name(&runtime_symbol(name));
            function.set_linkage(Linkage::Root);
        }
    }
}

pub(super) fn redirect(module: &Module<'_>) -> Result<()> {
    for function in module.functions() {
        let path = symbol::path(&function.name());
        let among =
            |table: &[(&str, &'static str)]| table.iter().find(|it| it.0 == path).map(|it| it.1);
        let intrinsic =
            symbol::item_in(INTRINSICS_MODULE, &path).filter(|_| function.is_declaration());
        if let Some(name) = intrinsic.or_else(|| among(FROM_INTRINSICS)) {
            require(function, &format!("ironwarp.{name}"))?;
        } else if let Some(name) = among(FROM_RUNTIME) {
            require(function, &runtime_symbol(name))?;
        } else if let Some(name) = half_instruction(&path) {
            redirect_calls(function, &name);
        } else if path == "std::panicking::begin_panic::<&str>" {
            redirect_calls(function, &runtime_symbol("begin_panic"));
        }
    }
    for variable in module.variables().filter(|variable| variable.is_declaration()) {
        if symbol::item_in(INTRINSICS_MODULE, &symbol::path(&variable.name())) == Some("ON_GPU") {
            variable.define_constant(module.const_int(variable.value_type(), 1));
        }
    }
    Ok(())
}

fn half_instruction(path: &str) -> Option<String> {
    let path = path.strip_prefix('<').map_or(path.to_owned(), |rest| rest.replacen('>', "", 1));
    let types = [("half::binary16::f16", "f16"), ("half::bfloat::bf16", "bf16")];
    let (method, ty) =
        types.into_iter().find_map(|(long, short)| Some((path.strip_prefix(long)?, short)))?;
    let (_, name) = HALF_METHODS.iter().find(|(suffix, _)| *suffix == method)?;
    Some(format!("ironwarp.{ty}.{name}"))
}

fn require(original: Function<'_>, replacement: &str) -> Result<()> {
    let path = || symbol::path(&original.name());
    let unfit = || Error::Internal(format!("`{replacement}` cannot stand in for `{}`", path()));
    redirect_calls(original, replacement).then_some(()).ok_or_else(unfit)
}

/// Does nothing, and says so, unless the replacement exists and has the original's signature.
fn redirect_calls(original: Function<'_>, replacement: &str) -> bool {
    let target = original.module().function(replacement);
    let Some(target) = target.filter(|target| target.value_type() == original.value_type()) else {
        return false;
    };
    original.calls().for_each(|call| call.remove_call_attribute("noinline"));
    original.replace_uses_with(target.value());
    true
}
