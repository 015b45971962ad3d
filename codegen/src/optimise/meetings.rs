//! A warpgroup's threads meet before each product, in case one has ended. Straight after another product, none can have.

use crate::llvm::{Function, Instruction};

/// The label in `ironwarp_device`'s meeting, which gives 0 if it fails.
const MEETING: &str = "warpgroup_meeting:";

pub(crate) fn remove_repeated(function: Function<'_>) {
    let has_text = |it: Instruction<'_>, part| {
        it.callee().and_then(|it| it.as_assembly()).is_some_and(|text| text.contains(part))
    };
    for block in function.blocks() {
        let mut has_met = false;
        for instruction in block {
            if has_text(instruction, "wgmma.commit_group") {
                has_met = true;
            } else if has_met && has_text(instruction, MEETING) {
                instruction.replace_with(function.module().const_int(instruction.ty(), 1));
            } else if !(instruction.is_speculatable()
                || instruction.is_hint()
                || has_text(instruction, "wgmma."))
            {
                has_met = false;
            }
        }
    }
}
