//! Keeps recursion within the stack.
//!
//! The driver sizes the stack only for a call graph that it can see to the end, and an overflow
//! ruins the context. So each function that can recurse checks the stack pointer, and the host
//! reserves the kernel's budget plus room for the frames between one check and the next.

use super::{context::Broadcast, late_calls, runtime};
use crate::{
    error::Result,
    llvm::{Builder, Function, Instruction, Opcode},
};
use ironwarp_abi::ForeignName;
use std::collections::{HashMap, HashSet};

/// Only `ptxas` knows a frame's saved registers and spills. This is all 255 registers and half again.
const MAX_SPILL_BYTES: usize = 1536;

/// The frames of foreign code cannot be seen from here.
const FOREIGN_BYTES: usize = 4096;

/// Call it before the optimiser, which inlines the checks.
pub(crate) fn insert_checks(entry: Function<'_>) -> Result<()> {
    let graph = CallGraph::from(entry);
    for function in graph.callees.keys().filter(|function| graph.recurses(**function)) {
        Builder::before(first_statement(*function))
            .call(runtime(entry.module(), "check_stack")?, &[]);
    }
    Ok(())
}

/// Completes the checks. Returns the stack to reserve beyond the entry's frame, or 0 if the driver
/// can work it out.
pub(crate) fn finish(entry: Function<'_>, budget: usize) -> Result<usize> {
    let module = entry.module();
    let graph = CallGraph::from(entry);
    let recursive: HashSet<_> =
        graph.callees.keys().copied().filter(|it| graph.recurses(*it)).collect();
    let mut known = HashMap::new();
    let mut unchecked_below = |function| graph.unchecked_below(function, &recursive, &mut known);
    let depth = unchecked_below(entry) + budget;

    let mut floor = None;
    for (call, []) in late_calls(module, "stack_floor")? {
        let floor = floor.get_or_insert_with(|| {
            let builder = Builder::before(first_statement(entry));
            let pointer = module.context().pointer();
            let save = module.function_or_declare("llvm.stacksave.p0", pointer.returned_by(&[]));
            let top = builder.call(save, &[]).value();
            Broadcast::new(entry, "stack_floor", builder.offset(top, -(depth as i64)))
        });
        floor.replace(call);
    }
    let calls_foreign = module.functions().any(|it| ForeignName::parse(&it.name()).is_some());
    let depth = depth + if calls_foreign { FOREIGN_BYTES } else { 0 };
    Ok(match recursive.iter().map(|function| unchecked_below(*function)).max() {
        Some(margin) => depth + margin,
        None if graph.has_indirect_calls => depth - budget,
        None => 0,
    })
}

fn first_statement(function: Function<'_>) -> Instruction<'_> {
    let mut instructions = function.instructions().into_iter();
    instructions.find(|it| it.opcode() != Opcode::Alloca).expect("a block ends in a terminator")
}

/// An estimate, from above, of the stack that one call of a function takes.
fn frame_bytes(function: Function<'_>) -> usize {
    let instructions = function.instructions();
    let locals: usize = instructions
        .iter()
        .filter_map(|it| Some(it.allocated_bytes()? + it.alignment() as usize))
        .sum();
    locals + MAX_SPILL_BYTES.min(128 + 8 * instructions.len())
}

struct CallGraph<'m> {
    /// For each function that the entry reaches.
    callees: HashMap<Function<'m>, HashSet<Function<'m>>>,
    has_indirect_calls: bool,
}

impl<'m> From<Function<'m>> for CallGraph<'m> {
    fn from(entry: Function<'m>) -> Self {
        let is_pointed_to = |it: &Function<'m>| it.users().len() > it.calls().count();
        let targets: Vec<_> = entry.module().functions().filter(is_pointed_to).collect();
        let mut graph = Self { callees: HashMap::new(), has_indirect_calls: false };
        let mut pending = vec![entry];
        while let Some(function) = pending.pop() {
            if graph.callees.contains_key(&function) {
                continue;
            }
            let mut callees = HashSet::new();
            for call in function.instructions() {
                let Some(callee) = call.callee().filter(|it| it.as_assembly().is_none()) else {
                    continue;
                };
                if let Some(direct) = callee.as_function() {
                    callees.insert(direct);
                } else {
                    graph.has_indirect_calls = true;
                    callees.extend(
                        targets.iter().filter(|it| Some(it.value_type()) == call.signature()),
                    );
                }
            }
            callees.retain(|callee| !callee.is_declaration());
            pending.extend(&callees);
            graph.callees.insert(function, callees);
        }
        graph
    }
}

impl<'m> CallGraph<'m> {
    fn recurses(&self, function: Function<'m>) -> bool {
        let mut seen = HashSet::new();
        let mut pending: Vec<_> = self.callees[&function].iter().collect();
        while let Some(next) = pending.pop() {
            if seen.insert(*next) {
                pending.extend(&self.callees[next]);
            }
        }
        seen.contains(&function)
    }

    /// The most stack that a function's callees can take before one of them checks.
    fn unchecked_below(
        &self,
        function: Function<'m>,
        recursive: &HashSet<Function<'m>>,
        known: &mut HashMap<Function<'m>, usize>,
    ) -> usize {
        if let Some(&bytes) = known.get(&function) {
            return bytes;
        }
        let depths = self.callees[&function].iter().map(|&callee| {
            let is_checked = recursive.contains(&callee);
            frame_bytes(callee)
                + if is_checked { 0 } else { self.unchecked_below(callee, recursive, known) }
        });
        let bytes = depths.max().unwrap_or(0);
        known.insert(function, bytes);
        bytes
    }
}
