//! Answers what a kernel asks of its target, and chooses between its general form and that for
//! [snug](ironwarp_abi::MAX_SNUG) launches.

use super::late_calls;
use crate::{emit::Code, error::Result, find::Kernel, llvm::Module};
use ironwarp_abi::{Access, Resources, Target};

/// A longer kernel spends little of its time on indices, and would take long to compile twice.
const MAX_PTX_BYTES: usize = 96 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    General,
    Snug,
}

/// Whether a kernel with this general form should have a snug one. The two are linked together, so
/// they must export nothing but their entries. Code for an exact target is not linked.
pub(crate) fn deserves_snug(kernel: &Kernel, target: Target, general: &Code) -> bool {
    let Resources { uses_heap, is_cooperative, stack_bytes, prints, .. } = general.resources;
    let is_plain =
        !uses_heap && !is_cooperative && !prints && stack_bytes == 0 && general.foreign.is_empty();
    is_plain
        && !target.is_exact()
        && general.bytes() <= MAX_PTX_BYTES
        && kernel.params.iter().any(|it| it.access.has_extents())
}

pub(crate) fn choose(
    module: &Module<'_>,
    kernel: &Kernel,
    target: Target,
    form: Form,
) -> Result<()> {
    let is_snug = form == Form::Snug;
    let is_flat = is_snug && kernel.params.iter().any(|param| param.access == Access::Dealt);
    let generation = target.generation();
    let answers = [
        ("is_snug", is_snug.into()),
        ("is_always_flat", is_flat.into()),
        ("generation", generation.major * 10 + generation.minor),
    ];
    for (question, answer) in answers {
        for (call, []) in late_calls(module, question)? {
            call.replace_with(module.const_int(call.ty(), answer.into()));
        }
    }
    Ok(())
}
