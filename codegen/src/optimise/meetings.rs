//! A warpgroup's threads meet before each product, in case one has ended. Straight after another product, none can have.

use crate::llvm::Function;

/// The label in `ironwarp_device`'s meeting, which gives 0 if it fails.
const MEETING: &str = "warpgroup_meeting:";

pub(crate) fn remove_repeated(function: Function<'_>) {
    for block in function.blocks() {
        let mut has_met = false;
        for instruction in block {
            if instruction.has_assembly("wgmma.commit_group") {
                has_met = true;
            } else if has_met && instruction.has_assembly(MEETING) {
                instruction.replace_with(function.module().const_int(instruction.ty(), 1));
            } else if !(instruction.is_speculatable()
                || instruction.is_hint()
                || instruction.has_assembly("wgmma."))
            {
                has_met = false;
            }
        }
    }
}
