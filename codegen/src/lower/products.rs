//! Keeps the sums of tensor cores in registers, however the user divides a kernel into functions.
//!
//! Sums that cross a call go through the stack, and one call makes the assembler run each `wgmma` only when the last has finished.

use crate::{
    late::Late,
    llvm::{Attribute, Function, Instruction, Module},
};
use std::collections::HashSet;

/// In a kernel that multiplies, inlines whatever leads to a product or to a loop over sums, which is unrolled in full.
pub(crate) fn inline(module: &Module<'_>) {
    let multiplies =
        |it: &Instruction<'_>| it.has_assembly("mma.sync") || it.has_assembly("wgmma.");
    let products = Vec::from_iter(module.instructions().filter(multiplies));
    if products.is_empty() {
        return;
    }
    let is_full =
        |hint: &Instruction<'_>| hint.operand(0).and_then(|times| times.as_int()) == Some(0);
    let unrolled = Late::Unroll.calls(module).into_iter().filter(is_full);
    let mut pending: Vec<Function<'_>> =
        products.into_iter().chain(unrolled).map(Instruction::function).collect();
    let mut seen = HashSet::new();
    while let Some(function) = pending.pop() {
        let is_called = function.calls().next().is_some();
        if is_called
            && !function.has_attribute(Attribute::NoInline)
            && seen.insert(function.value())
        {
            function.set_inlining(true);
            pending.extend(function.calls().map(Instruction::function));
        }
    }
}
