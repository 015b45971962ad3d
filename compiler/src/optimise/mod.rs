//! LLVM's optimiser, and what must happen around it.

mod batch;
mod bounds;
mod checks;
mod copies;
mod failures;
mod flow;
mod loads;
mod narrow;
mod selects;
mod unroll;

use crate::{
    error::Result,
    find::Kernel,
    link,
    llvm::{Builder, Function, Instruction, Module, Opcode, TargetMachine},
    symbol,
};

/// Inlines and folds, but assumes nothing of a variable that is never written, so that validation
/// still sees a mutable static.
pub(crate) fn simplify(
    machine: &TargetMachine,
    module: &mut Module<'_>,
    kernel: &Kernel,
) -> Result<()> {
    for function in module.functions().filter(|function| !function.is_declaration()) {
        if kernel.options.fma && !link::is_maths_library(function) {
            function.instructions().into_iter().for_each(Instruction::allow_fusing);
        }
        // What leads to a panic shrinks to almost nothing here, and a call would cost registers.
        // A message's parts must be in view where it is written, which is mostly in cold code.
        let path = symbol::path(&function.name());
        let builds_message =
            ["<core::fmt::rt::", "<core::fmt::Arguments>::"].iter().any(|it| path.starts_with(it));
        if path == link::runtime_symbol(link::OUT_OF_BOUNDS) {
            function.set_inlining(false);
        } else if function.has_attribute("noreturn") || builds_message {
            function.set_inlining(true);
        } else if is_bulky_library_code(function, &path) {
            function.set_inlining(false);
            function.add_attribute("optsize");
        }
    }
    machine.run(module, "nvvm-reflect,function(lower-expect)")?;
    tidy(module)
}

/// Text is no GPU's hot path, and inlining and unrolling it costs many seconds in the driver.
fn is_bulky_library_code(function: Function<'_>, path: &str) -> bool {
    let modules = ["core::fmt::", "flt2dec", "dec2flt", "core::num::bignum", "core::unicode::"];
    let is_ours = function.has_attribute("alwaysinline") || path.starts_with("ironwarp.");
    !is_ours
        && modules.iter().any(|module| path.contains(module))
        && function.instructions().len() > 20
}

/// For a GPU, LLVM never threads jumps, and so cannot see the counted loop in an iterator's
/// `Option`s. With no target it does, and it still never copies a convergent call. Until then, the
/// branches must not become selects.
pub(crate) fn tidy(module: &mut Module<'_>) -> Result<()> {
    let threading = "jump-threading,correlated-propagation,simplifycfg<no-speculate-blocks>";
    let each =
        format!("function(sroa,early-cse,{threading},instcombine<no-verify-fixpoint>,{threading})");
    let passes = format!("always-inline,cgscc(devirt<4>(inline,{each})),globaldce");
    Ok(TargetMachine::run_untargeted(module, &passes)?)
}

/// Carries constants across calls, and into whatever that lets be inlined.
pub(crate) fn propagate(module: &mut Module<'_>) -> Result<()> {
    for _ in 0..2 {
        TargetMachine::run_untargeted(module, "ipsccp<no-func-spec>")?;
        tidy(module)?;
    }
    Ok(())
}

/// LLVM's own pipeline, and then the unrolling that it leaves undone.
pub(crate) fn optimise(machine: &TargetMachine, module: &mut Module<'_>) -> Result<()> {
    failures::inline_reporters_if_few(module);
    let was_asked = unroll::mark_as_asked(module);
    narrow::choose_products(module);
    machine.run(module, "default<O3>")?;
    copies::expand(module);
    checks::hoist_from_loops(machine, module)?;
    let tidy = "instcombine<no-verify-fixpoint>,simplifycfg,infer-alignment";
    if unroll::mark_in_full(module, was_asked) {
        machine.run(module, &format!("function(loop(loop-unroll-full),sroa,early-cse,{tidy})"))?;
    }
    if unroll::mark_loading(module) {
        machine.run(module, &format!("function(loop-unroll<O3>,{tidy})"))?;
    }
    Ok(())
}

/// Our own passes. LLVM would undo some of them, so it only sweeps up between them.
pub(crate) fn tune(
    machine: &TargetMachine,
    module: &mut Module<'_>,
    kernel: &Kernel,
) -> Result<()> {
    module.functions().for_each(selects::rejoin);
    machine.run(module, "function(dce)")?;
    module.function(&kernel.symbol).into_iter().for_each(narrow::narrow);
    machine.run(module, "function(instsimplify,early-cse,adce,loop-simplify,lcssa)")?;
    module.function(&kernel.symbol).into_iter().for_each(|entry| batch::batch(entry, kernel));
    machine.run(module, "function(instsimplify,dce)")?;
    module.functions().for_each(checks::gather_loads);
    module.functions().for_each(checks::merge);
    module.functions().for_each(loads::keep_whole);
    failures::funnel(machine, module)?;
    hide_sign_flips(module);
    Ok(())
}

/// LLVM 22's straight-line strength reduction takes `xor x, signmask` for an addition that does not
/// wrap, and miscompiles addresses built on its sign extension (llvm-project#204278). It runs in
/// the back end, and does not look through `freeze`.
fn hide_sign_flips(module: &Module<'_>) {
    for instruction in module.instructions() {
        if instruction.opcode() == Opcode::Xor
            && let Some(bits @ ..64) = instruction.ty().int_bits()
            && instruction.operands().any(|operand| operand.as_int() == Some(1 << (bits - 1)))
        {
            let frozen = Builder::after(instruction).freeze(instruction.value());
            instruction.replace_uses_with(frozen.value());
            frozen.set_operand(0, instruction.value());
        }
    }
}
