//! Connects a kernel to what its launch provides: the hidden argument and the driver's heap.

use super::late_calls;
use crate::{
    error::Result,
    llvm::{AddressSpace, Builder, Function, Instruction, Value, Variable},
};
use ironwarp_abi::LaunchContext;
use std::mem::offset_of;

pub(crate) fn lower(entry: Function<'_>) -> Result<()> {
    let parameters = entry.parameters();
    let words = parameters[parameters.len() - LaunchContext::WORDS..].iter().enumerate();
    let mut words: Vec<_> = words
        .map(|(index, word)| Broadcast::new(entry, &format!("context{index}"), *word))
        .collect();
    for (call, [index]) in late_calls(entry.module(), "context_word")? {
        words[index as usize].replace(call);
    }
    for name in ["malloc", "free"] {
        let late = entry.module().function(&format!("ironwarp.late.{name}"));
        late.inspect(|function| function.set_name(name));
    }
    Ok(())
}

/// Whether the lowered entry reads the context's `output`.
pub(crate) fn uses_output(entry: Function<'_>) -> bool {
    let parameters = entry.parameters();
    let first = parameters.len() - LaunchContext::WORDS;
    !parameters[first + offset_of!(LaunchContext, output) / 8].users().is_empty()
}

/// A value that the entry has from its start, and that is the same in every thread.
///
/// Only if a function that needs it is still out of line after optimisation does the entry copy it
/// to shared memory, where every thread writes the same bytes.
pub(super) struct Broadcast<'m> {
    entry: Function<'m>,
    name: String,
    value: Value<'m>,
    copy: Option<Variable<'m>>,
}

impl<'m> Broadcast<'m> {
    pub(super) fn new(entry: Function<'m>, name: &str, value: Value<'m>) -> Self {
        Self { entry, name: name.to_owned(), value, copy: None }
    }

    /// Puts the value in place of `call`.
    pub(super) fn replace(&mut self, call: Instruction<'m>) {
        let Self { entry, value, .. } = *self;
        if call.function() == entry {
            return call.replace_with(value);
        }
        let copy = self.copy.get_or_insert_with(|| {
            let copy = entry.module().add_variable(&self.name, value.ty(), AddressSpace::Shared);
            copy.define_unspecified();
            copy.align_to(8);
            let start = || Builder::before(entry.instructions()[0]);
            value.as_instruction().map_or_else(start, Builder::after).store(value, copy.value());
            copy
        });
        call.replace_with(Builder::before(call).load(value.ty(), copy.value()).value());
    }
}
