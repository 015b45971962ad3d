//! Unrolls loops, as `nvcc` does.

use super::loops;
use crate::llvm::{Instruction, Module, Opcode, Value};
use std::iter;

/// The most instructions that a loop may have, for each factor.
const FACTORS: [(usize, u32); 2] = [(16, 8), (64, 4)];

/// A larger array would not fit in registers anyway.
const MAX_ARRAY_BYTES: usize = 512;

/// Marks the loops in which the kernel has called `hint::unroll`.
pub(super) fn mark_as_asked(module: &Module<'_>) {
    for request in module.function("ironwarp.late.unroll").into_iter().flat_map(|it| it.calls()) {
        let loops = loops::of(request.function());
        if let Some(innermost) = loops.iter().find(|it| it.blocks.contains(&request.block()))
            && let Some(times) = request.operand(0).and_then(Value::as_int)
        {
            Instruction::request_unrolling(
                &innermost.latches,
                (times != 0).then_some(times as u32),
            );
        }
        request.retire();
    }
}

/// Marks the loops that index a small local array, which is in memory until every index is a constant.
/// LLVM ignores the mark unless it knows their count. Tells whether there were any.
pub(super) fn mark_over_arrays(module: &Module<'_>) -> bool {
    let is_small =
        |it: Instruction<'_>| it.allocated_bytes().is_some_and(|bytes| bytes <= MAX_ARRAY_BYTES);
    let indexes_array = |instruction: &Instruction<'_>| {
        let is_offset = |it: &Instruction<'_>| it.opcode() == Opcode::Offset;
        let mut bases = iter::successors(Some(*instruction), |it| {
            it.operand(0).filter(|_| is_offset(it))?.as_instruction()
        });
        is_offset(instruction) && bases.any(is_small)
    };
    mark(module, None, |block| block.iter().any(indexes_array))
}

/// Marks small loops that load. LLVM declines when the count takes a few instructions to work out,
/// which is so for every slice iterator, but a GPU thread gains much from several loads in flight.
pub(super) fn mark_loading(module: &Module<'_>) -> bool {
    let is_cheap = |instruction: &Instruction<'_>| {
        let callee = instruction.callee().map(Value::as_function);
        callee.is_none_or(|f| f.is_some_and(|f| f.is_intrinsic() && !f.has_attribute("convergent")))
    };
    let loads = |it: &Instruction<'_>| it.opcode() == Opcode::Load && it.is_plain_access();
    let steps =
        |it: Value<'_>| it.as_instruction().is_some_and(|step| step.opcode() == Opcode::Offset);
    let mark_up_to = |(most, factor)| {
        mark(module, Some(factor), |block| {
            let condition = block.last().and_then(|latch| latch.operand(0));
            let is_counted = condition.is_some_and(|it| it.operands().any(steps));
            block.len() <= most
                && is_counted
                && block.iter().any(loads)
                && block.iter().all(is_cheap)
        })
    };
    FACTORS.map(mark_up_to).contains(&true)
}

/// Among the loops of one block.
fn mark(
    module: &Module<'_>,
    factor: Option<u32>,
    is_wanted: impl Fn(&[Instruction<'_>]) -> bool,
) -> bool {
    let blocks = module.functions().flat_map(|function| function.blocks());
    let latch = |block: Vec<_>| {
        let latch: Instruction<'_> = *block.last()?;
        (latch.repeats_its_block() && !latch.has_loop_hints() && is_wanted(&block)).then_some(latch)
    };
    let latches: Vec<_> = blocks.filter_map(latch).collect();
    latches.iter().for_each(|latch| Instruction::request_unrolling(&[*latch], factor));
    !latches.is_empty()
}
