//! Connects a kernel to its launch's hidden argument.

use super::late_calls;
use crate::{
    error::Result,
    llvm::{AddressSpace, Builder, Function, Instruction, Value, Variable},
};
use ironwarp_abi::LaunchContext;
use std::mem::offset_of;

fn words(entry: Function<'_>) -> Vec<Value<'_>> {
    let mut parameters = entry.parameters();
    parameters.split_off(parameters.len() - LaunchContext::WORDS)
}

pub(crate) fn lower(entry: Function<'_>) -> Result<()> {
    let broadcast = |(index, word)| Broadcast::new(entry, &format!("context{index}"), word);
    let mut words: Vec<_> = words(entry).into_iter().enumerate().map(broadcast).collect();
    for (call, [index]) in late_calls(entry.module(), "context_word")? {
        words[index as usize].replace(call);
    }
    Ok(())
}

/// Whether the lowered entry reads the context's `output`.
pub(crate) fn uses_output(entry: Function<'_>) -> bool {
    !words(entry)[offset_of!(LaunchContext, output) / 8].users().is_empty()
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
