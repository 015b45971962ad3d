//! Lets every function read the launch's hidden argument.
//!
//! The entry reads its own parameters. Only if a function that needs one is still out of line after
//! optimisation does the entry copy it to shared memory, where every thread writes the same value.

use super::late_calls;
use crate::{
    error::Result,
    llvm::{AddressSpace, Builder, Function},
};
use ironwarp_abi::LaunchContext;

pub(crate) fn lower(entry: Function<'_>) -> Result<()> {
    let module = entry.module();
    let word = module.context().int(64);
    let parameters = entry.parameters();
    let words = &parameters[parameters.len() - LaunchContext::WORDS..];
    let mut copies = [None; LaunchContext::WORDS];
    for (call, [index]) in late_calls(module, "context_word")? {
        let parameter = words[index as usize];
        if call.function() == entry {
            call.replace_with(parameter);
            continue;
        }
        let copy = copies[index as usize].get_or_insert_with(|| {
            let copy = module.add_variable(&format!("context{index}"), word, AddressSpace::Shared);
            copy.define_unspecified();
            copy.align_to(8);
            Builder::before(entry.instructions()[0]).store(parameter, copy.value());
            copy
        });
        call.replace_with(Builder::before(call).load(word, copy.value()).value());
    }
    Ok(())
}
