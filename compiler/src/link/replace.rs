//! Puts GPU code in place of host functions, by name.

use crate::{
    error::{Error, Result},
    llvm::{Builder, Function, Instruction, Linkage, Module, Type},
    symbol,
};
use ironwarp_abi::{ForeignName, INTRINSICS_MODULE, RUNTIME_MODULE, Style};

const RUNTIME_PREFIX: &str = "ironwarp.runtime.";

/// Each function that the device runtime stands in for, and its name there.
const FROM_RUNTIME: &[(&str, &str)] = &[
    ("core::panicking::panic_bounds_check", OUT_OF_BOUNDS),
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
    ("llvm.fptoui.sat.i128.f32", "f32_to_u128"),
    ("llvm.fptosi.sat.i128.f32", "f32_to_i128"),
    ("llvm.fptoui.sat.i128.f64", "f64_to_u128"),
    ("llvm.fptosi.sat.i128.f64", "f64_to_i128"),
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

pub(crate) const OUT_OF_BOUNDS: &str = "panic_bounds_check";

/// The bulk of each panic and print. They stay out of line until the optimiser has counted them.
pub(crate) const REPORTERS: [&str; 3] = ["report", "append", "put_text"];

pub(crate) fn runtime_symbol(name: &str) -> String {
    format!("{RUNTIME_PREFIX}{name}")
}

/// The name that foreign code knows it by, if it is one of the heap's entry points.
pub(crate) fn heap_entry_point(symbol: &str) -> Option<&str> {
    symbol.strip_prefix(RUNTIME_PREFIX).filter(|name| name.starts_with("NRT_"))
}

/// Whether it is one of the device runtime's functions that lowering may add calls to.
pub(crate) fn is_called_by_lowering(symbol: &str) -> bool {
    let is_called = |name: &str| {
        let is_float_formatter =
            name.rsplit_once('_').is_some_and(|(_, style)| Style::from_name(style).is_some());
        is_float_formatter
            || name.starts_with("put")
            || matches!(name, "abort" | "check_stack" | "cpu_feature" | "leave_grid" | "reclaim")
    };
    symbol.strip_prefix(RUNTIME_PREFIX).is_some_and(is_called) || heap_entry_point(symbol).is_some()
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
            if REPORTERS.contains(name) || heap_entry_point(&function.name()).is_some() {
                function.set_inlining(false);
            }
        }
    }
}

pub(super) fn redirect(function: Function<'_>) -> Result<()> {
    let path = symbol::path(&function.name());
    let among =
        |table: &[(&str, &'static str)]| table.iter().find(|it| it.0 == path).map(|it| it.1);
    let intrinsic = symbol::item_in(INTRINSICS_MODULE, &path).filter(|_| function.is_declaration());
    if matches!(symbol::item_in(INTRINSICS_MODULE, &path), Some("on_gpu" | "is_gpu_build")) {
        function.calls().for_each(|call| call.replace_with(call.module().const_int(call.ty(), 1)));
        // Later libraries may call it too, so it must not count as handled.
        function.remove_attribute("convergent");
    } else if let Some(foreign) =
        ForeignName::parse(&path).filter(|_| symbol::is_rust(&function.name()))
    {
        let name = format!("ironwarp.{foreign}");
        function
            .module()
            .function_or_declare(&name, function.value_type())
            .add_attribute("convergent");
        require(function, &name)?;
    } else if let Some(name) =
        intrinsic.map(runtime_symbol).filter(|it| heap_entry_point(it).is_some())
    {
        require(function, &name)?;
    } else if let Some(name) = intrinsic.or_else(|| among(FROM_INTRINSICS)) {
        require(function, &format!("ironwarp.{name}"))?;
    } else if let Some(name) = among(FROM_RUNTIME) {
        require(function, &runtime_symbol(name))?;
    } else if let Some(name) = half_instruction(&path) {
        redirect_calls(function, &name);
    } else if path == "std::panicking::begin_panic::<&str>" {
        redirect_calls(function, &runtime_symbol("begin_panic"));
    }
    Ok(())
}

/// A cast between a float and a 128-bit integer is an instruction, unless it saturates.
pub(super) fn call_for_wide_cast(cast: Instruction<'_>, signed: bool) {
    let Some(operand) = cast.operand(0) else { return };
    let name = |ty: Type<'_>| match ty.int_bits() {
        Some(bits) => format!("{}{bits}", if signed { 'i' } else { 'u' }),
        None => format!("f{}", ty.float_bits().unwrap_or_default()),
    };
    let conversion = format!("{}_to_{}", name(operand.ty()), name(cast.ty()));
    if let Some(function) = cast.module().function(&runtime_symbol(&conversion)) {
        cast.replace_with(Builder::before(cast).call(function, &[operand]).value());
    }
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
