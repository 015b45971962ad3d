//! Finds a function's loops.

use crate::llvm::{Function, Instruction, Value};
use std::collections::{HashMap, HashSet};

pub(super) struct Loop<'m> {
    pub(super) header: Value<'m>,
    pub(super) blocks: HashSet<Value<'m>>,
    /// The branches back to the header.
    pub(super) latches: Vec<Instruction<'m>>,
}

/// An inner loop comes before those around it.
pub(super) fn of(function: Function<'_>) -> Vec<Loop<'_>> {
    let ends: Vec<_> = function.blocks().iter().filter_map(|it| it.last().copied()).collect();
    let Some(first) = ends.first() else { return Vec::new() };
    let end_of: HashMap<_, _> = ends.iter().map(|&end| (end.block(), end)).collect();

    // A branch to a block that is still open in a depth-first walk closes a loop.
    let mut loops: Vec<Loop<'_>> = Vec::new();
    let mut is_open = HashMap::from([(first.block(), true)]);
    let mut path = vec![(*first, first.successors())];
    while let Some((end, rest)) = path.last_mut() {
        let Some(next) = rest.pop() else {
            is_open.insert(end.block(), false);
            path.pop();
            continue;
        };
        match (is_open.get(&next), loops.iter_mut().find(|it| it.header == next)) {
            (Some(true), Some(known)) => known.latches.push(*end),
            (Some(true), None) => {
                loops.push(Loop { header: next, blocks: [next].into(), latches: vec![*end] });
            }
            (Some(false), _) => {}
            (None, _) => {
                is_open.insert(next, true);
                path.push((end_of[&next], end_of[&next].successors()));
            }
        }
    }
    for Loop { blocks, latches, .. } in &mut loops {
        let mut pending: Vec<_> = latches.iter().map(|latch| latch.block()).collect();
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                let branches = block.users().into_iter().filter_map(Value::as_instruction);
                pending.extend(branches.map(Instruction::block));
            }
        }
    }
    loops.sort_by_key(|it| it.blocks.len());
    loops
}
