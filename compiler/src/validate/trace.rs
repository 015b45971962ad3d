//! What a kernel reaches, and by which calls.

use crate::{
    llvm::{Frame, Function, Instruction, Value, ValueKind},
    symbol,
};
use std::{
    collections::{HashMap, VecDeque},
    iter,
};

/// The functions, variables and assembly that an entry reaches.
pub(super) struct Reach<'m> {
    /// In order of distance.
    values: Vec<Value<'m>>,
    /// The instruction that first led to each.
    via: HashMap<Value<'m>, Instruction<'m>>,
}

impl<'m> From<Function<'m>> for Reach<'m> {
    fn from(entry: Function<'m>) -> Self {
        let mut reach = Self { values: Vec::new(), via: HashMap::new() };
        let mut functions = VecDeque::from([entry]);
        while let Some(function) = functions.pop_front() {
            for instruction in function.instructions() {
                let mut pending: Vec<_> = instruction.operands().collect();
                while let Some(value) = pending.pop() {
                    use ValueKind::*;
                    let kind = value.kind();
                    if !matches!(
                        kind,
                        Function | Variable | InlineAssembly | Expression | Aggregate
                    ) || reach.via.contains_key(&value)
                    {
                        continue;
                    }
                    reach.via.insert(value, instruction);
                    if !matches!(kind, Expression | Aggregate) {
                        reach.values.push(value);
                    }
                    match value.as_function() {
                        Some(callee) => functions.push_back(callee),
                        None => pending.extend(value.operands()),
                    }
                }
            }
        }
        reach
    }
}

impl<'m> Reach<'m> {
    pub(super) fn values(&self) -> impl Iterator<Item = Value<'m>> {
        self.values.iter().copied()
    }

    /// One shortest chain of calls from the kernel to `value`, a line for each function.
    pub(super) fn chain(&self, value: Value<'m>, kernel: &str) -> Vec<String> {
        let caller =
            |instruction: &Instruction<'m>| self.via.get(&instruction.function().value()).copied();
        let instructions: Vec<_> =
            iter::successors(self.via.get(&value).copied(), caller).collect();
        let frames = instructions.iter().rev().flat_map(|instruction| instruction.frames());
        let steps = frames.filter_map(|Frame { symbol, file, line, column }| {
            let path = symbol::path(&symbol);
            let name = match path.rsplit("::").find(|segment| segment.starts_with("__ironwarp_")) {
                None => &path,
                Some("__ironwarp_body") if path.ends_with("__ironwarp_body") => kernel,
                Some("__ironwarp_body") => "{closure}",
                Some(_) => return None,
            };
            // The standard library's paths start with `/rustc/<commit>/`.
            let file = file
                .strip_prefix("/rustc/")
                .and_then(|f| f.split_once('/'))
                .map_or(&*file, |f| f.1);
            Some(format!("in `{name}` at {file}:{line}:{column}"))
        });
        steps.collect()
    }
}
