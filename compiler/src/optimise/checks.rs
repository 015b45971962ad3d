//! Keeps checks out of the way of loads.
//!
//! A thread issues in order, and the assembler moves no load across a branch. So a check between two
//! loads makes the second wait for the first. A check is a branch with one side that ends the thread.

use crate::{
    error::Result,
    llvm::{Builder, Function, Instruction, Module, Opcode, TargetMachine, Value},
};
use std::collections::{HashMap, HashSet};

/// LLVM can turn a loop's checks into one before it, if they are all on its counter. It will not take
/// the others out first for a GPU, as threads may disagree on them; for a check that does not matter.
pub(super) fn hoist_from_loops(machine: &TargetMachine, module: &mut Module<'_>) -> Result<()> {
    let unswitch = "function(loop-mssa(licm,simple-loop-unswitch<nontrivial>),simplifycfg,instcombine<no-verify-fixpoint>)";
    TargetMachine::run_untargeted(module, unswitch)?;
    machine.run(module, "function(loop(indvars))")?;
    Ok(TargetMachine::run_untargeted(module, unswitch)?)
}

/// Moves loads down through a run of checks, until they stand together after the last.
pub(super) fn gather_loads(function: Function<'_>) {
    let mut blocks: HashMap<_, _> =
        function.blocks().into_iter().map(|it| (it[0].block(), it)).collect();
    let failing = failing_blocks(&blocks);
    let passes: HashMap<_, _> = (blocks.iter())
        .filter_map(|(&block, contents)| Some((block, after_check(*contents.last()?, &failing)?)))
        .filter(|(_, next)| next.users().len() == 1 && blocks[next][0].opcode() != Opcode::Phi)
        .collect();
    // A panic's message may quote shared memory.
    let reads_shared =
        |it: &Instruction<'_>| it.opcode() == Opcode::Load && is_shared(it.operand(0));
    let moves_stores = !failing.iter().flat_map(|block| &blocks[block]).any(reads_shared);
    let continued: HashSet<_> = passes.values().collect();
    let starts = function.blocks().into_iter().map(|contents| contents[0].block());
    for mut block in starts.filter(|block| !continued.contains(block)) {
        while let Some(&next) = passes.get(&block) {
            let mut moved = movable(&blocks[&block], &failing, moves_stores);
            let builder = Builder::before(blocks[&next][0]);
            moved.iter().for_each(|&instruction| builder.take(instruction));
            moved.extend(&blocks[&next]);
            blocks.insert(next, moved);
            block = next;
        }
    }
}

/// The blocks from which every path ends the thread, without a loop.
fn failing_blocks<'m>(blocks: &HashMap<Value<'m>, Vec<Instruction<'m>>>) -> HashSet<Value<'m>> {
    let mut failing = HashSet::new();
    loop {
        let fails = |end: &Instruction<'m>| match end.opcode() {
            Opcode::Branch => {
                end.operands().filter(|it| blocks.contains_key(it)).all(|it| failing.contains(&it))
            }
            other => other == Opcode::Unreachable,
        };
        let found: HashSet<_> =
            blocks.iter().filter(|it| it.1.last().is_some_and(fails)).map(|it| *it.0).collect();
        if found.len() == failing.len() {
            return failing;
        }
        failing = found;
    }
}

/// Where it goes if it is a check that passes.
fn after_check<'m>(end: Instruction<'m>, failing: &HashSet<Value<'m>>) -> Option<Value<'m>> {
    let (first, second) =
        (end.operand(1).filter(|_| end.opcode() == Opcode::Branch)?, end.operand(2)?);
    match (failing.contains(&first), failing.contains(&second)) {
        (true, false) => Some(second),
        (false, true) => Some(first),
        _ => None,
    }
}

/// What in a block can wait until its check has passed, in order.
///
/// That includes stores to shared memory, which a thread that fails then leaves undone. Its launch
/// has failed, and it never reaches the barrier after which others may read them.
fn movable<'m>(
    block: &[Instruction<'m>],
    failing: &HashSet<Value<'m>>,
    moves_stores: bool,
) -> Vec<Instruction<'m>> {
    let (mut moved, mut needed) = (Vec::new(), HashSet::new());
    let mut passes_write = false;
    for &instruction in block.iter().rev() {
        let is_for_failure =
            |user: Value<'m>| user.as_instruction().is_some_and(|it| failing.contains(&it.block()));
        let is_needed = needed.contains(&instruction.value())
            || instruction.users().into_iter().any(is_for_failure);
        let is_load = instruction.is_plain_access() && instruction.opcode() == Opcode::Load;
        let can_wait = match instruction.opcode() {
            Opcode::Load => is_load && !passes_write,
            Opcode::Store => {
                instruction.is_plain_access()
                    && moves_stores
                    && is_shared(instruction.operand(1))
                    && !passes_write
            }
            _ => instruction.is_arithmetic(),
        };
        if can_wait && !is_needed {
            moved.push(instruction);
            continue;
        }
        needed.extend(instruction.operands());
        if is_load {
            // The check waits for memory anyway, and other loads are best in flight meanwhile.
            return Vec::new();
        }
        passes_write |= !(instruction.is_arithmetic()
            || instruction.opcode() == Opcode::Branch
            || is_pure_call(instruction));
    }
    moved.reverse();
    moved
}

fn is_pure_call(instruction: Instruction<'_>) -> bool {
    let name = instruction.callee().map(Value::name).unwrap_or_default();
    ["llvm.assume", "llvm.nvvm.read.ptx.sreg.", "llvm.umin.", "llvm.umax."]
        .iter()
        .any(|it| name.starts_with(it))
}

fn is_shared(address: Option<Value<'_>>) -> bool {
    let is_offset = |it: &Value<'_>| {
        it.as_variable().is_none()
            && (it.is_constant()
                || it.as_instruction().is_some_and(|it| it.opcode() == Opcode::Offset))
    };
    let base = std::iter::successors(address, |it| it.operand(0).filter(|_| is_offset(it))).last();
    base.and_then(Value::as_variable).is_some_and(|variable| variable.is_shared())
}
