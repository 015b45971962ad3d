//! Floating-point functions that the GPU has no instruction for.

use super::{Provenance, libdevice, libm, offer};
use crate::{
    error::Result,
    files,
    invocation::Invocation,
    llvm::{Builder, Function, Module, Opcode},
    symbol,
};
use std::path::PathBuf;

/// Their C names for `f64`. For `f32`, each ends in a further `f`.
const FUNCTIONS: [&str; 33] = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fdim",
    "fmod",
    "hypot",
    "ldexp",
    "lgamma",
    "log",
    "log10",
    "log1p",
    "log2",
    "nextafter",
    "pow",
    "remainder",
    "sin",
    "sinh",
    "tan",
    "tanh",
    "tgamma",
];

const LIBDEVICE_PREFIX: &str = "__nv_";
const LIBM_PREFIX: &str = "__libm_";

/// The C name of the function that a symbol, such as `llvm.sin.f32` or `sinf`, stands for.
fn c_name(symbol: &str) -> Option<String> {
    let Some(intrinsic) = symbol.strip_prefix("llvm.") else {
        let is_known = |name: &str| FUNCTIONS.contains(&name);
        return (is_known(symbol) || symbol.strip_suffix('f').is_some_and(is_known))
            .then(|| symbol.into());
    };
    let mut parts = intrinsic.split('.');
    match (parts.next().filter(|name| FUNCTIONS.contains(name))?, parts.next()?) {
        (name, "f32") => Some(format!("{name}f")),
        (name, "f64") => Some(name.to_owned()),
        _ => None,
    }
}

pub(super) fn provides(symbol: &str) -> bool {
    c_name(symbol).is_some() || symbol == "__nvvm_reflect"
}

/// Whether it belongs to a maths library, whose algorithms need each operation rounded.
pub(crate) fn is_maths_library(function: Function<'_>) -> bool {
    let path = symbol::path(&function.name());
    let prefixes = ["libm::", "<libm::", LIBM_PREFIX, LIBDEVICE_PREFIX, "__internal_"];
    prefixes.iter().any(|prefix| path.starts_with(prefix)) || path.contains(" as libm::")
}

/// The C name of one of a maths library's entry points.
pub(crate) fn maths_function(symbol: &str) -> Option<&str> {
    [LIBDEVICE_PREFIX, LIBM_PREFIX].iter().find_map(|prefix| symbol.strip_prefix(prefix))
}

/// Points the module's maths at a library, and returns that library unless there is no such maths.
pub(super) fn library_for<'c>(
    module: &Module<'c>,
    invocation: &Invocation,
    crates: &[PathBuf],
) -> Result<Option<Module<'c>>> {
    call_fmod_for_remainders(module);
    let declarations = module.functions().filter(|function| function.is_declaration());
    let needed: Vec<_> = declarations.filter_map(|f| Some((f, c_name(&f.name())?))).collect();
    if needed.is_empty() {
        return Ok(None);
    }
    let (mut library, prefix) = match libdevice::find()? {
        Some(path) => (module.context().open_lazily(&files::read(&path)?)?, LIBDEVICE_PREFIX),
        None => (module.context().open_lazily(&libm::bitcode(invocation, crates)?)?, LIBM_PREFIX),
    };
    if prefix == LIBM_PREFIX {
        export_libm(&library);
    }
    offer(&mut library, Provenance::Optimised);
    for (function, name) in needed {
        let target = module.function_or_declare(&format!("{prefix}{name}"), function.value_type());
        function.replace_uses_with(target.value());
    }
    Ok(Some(library))
}

/// The back end computes `x % y` as `x - trunc(x / y) * y`, which is wrong for large quotients.
fn call_fmod_for_remainders(module: &Module<'_>) {
    for instruction in module.instructions() {
        let ty = instruction.ty();
        if let (Opcode::FloatRemainder, Some(bits)) = (instruction.opcode(), ty.float_bits()) {
            let name = if bits == 32 { "fmodf" } else { "fmod" };
            let fmod = module.function_or_declare(name, ty.returned_by(&[ty, ty]));
            let operands: Vec<_> = instruction.operands().collect();
            instruction.replace_with(Builder::before(instruction).call(fmod, &operands).value());
        }
    }
}

/// Names each public function, such as `libm::math::sinf::sinf`, by its C name.
fn export_libm(library: &Module<'_>) {
    for function in library.functions().filter(|f| !f.is_declaration() && f.is_visible()) {
        if let ["libm", "math", _, name] =
            symbol::path(&function.name()).split("::").collect::<Vec<_>>()[..]
            && c_name(name).is_some()
        {
            function.set_name(&format!("{LIBM_PREFIX}{name}"));
        }
    }
}

/// The name of the maths library that a linked kernel calls, if it calls one.
pub(crate) fn library_used_by(module: &Module<'_>) -> Option<&'static str> {
    let calls = |prefix| module.functions().any(|function| function.name().starts_with(prefix));
    let libraries = [(LIBDEVICE_PREFIX, "libdevice"), (LIBM_PREFIX, "libm")];
    libraries.into_iter().find_map(|(prefix, name)| calls(prefix).then_some(name))
}
