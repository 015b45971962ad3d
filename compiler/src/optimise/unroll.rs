//! Unrolls small counted loops, as `nvcc` does.
//!
//! LLVM declines when the count takes a few instructions to work out, which is so for every slice
//! iterator. A GPU thread issues in order, so it gains much from having several loads in flight.

use crate::llvm::{Instruction, Module, Opcode, Value};

const FACTOR: u32 = 4;
const MAX_INSTRUCTIONS: usize = 64;

/// Marks the loops, and tells whether there were any.
pub(super) fn mark(module: &Module<'_>) -> bool {
    let blocks = module.functions().flat_map(|function| function.blocks());
    let latches: Vec<_> = blocks.filter_map(|block| candidate(&block)).collect();
    latches.iter().for_each(|latch| latch.request_unrolling(FACTOR));
    !latches.is_empty()
}

/// The branch that ends `block`, if the block is a whole loop worth unrolling.
fn candidate<'m>(block: &[Instruction<'m>]) -> Option<Instruction<'m>> {
    let latch = block
        .last()
        .copied()
        .filter(|latch| latch.repeats_its_block() && !latch.has_loop_hints())?;
    let is_cheap = |instruction: &Instruction<'_>| {
        let callee = instruction.callee().map(Value::as_function);
        !instruction.is_atomic()
            && callee.is_none_or(|f| {
                f.is_some_and(|f| f.is_intrinsic() && !f.has_attribute("convergent"))
            })
    };
    // A grid-stride loop's step is not constant. It mostly runs once, and its count needs a division.
    let steps_by_constant = |value: Value<'_>| {
        value.as_instruction().is_some_and(|step| step.opcode() == Opcode::Offset)
            && value.operands().last().is_some_and(|step| step.as_int().is_some())
    };
    let is_counted = latch.operand(0)?.operands().any(steps_by_constant);
    let loads = block.iter().any(|instruction| instruction.opcode() == Opcode::Load);
    (block.len() <= MAX_INSTRUCTIONS && is_counted && loads && block.iter().all(is_cheap))
        .then_some(latch)
}
