//! On sm_120, a load by the copy engine that could write to another block becomes a system call, which
//! reserves gigabytes (NVIDIA/cccl#6302). The form for one block is too new for drivers that serve sm_90.

use crate::llvm::Value;
use ironwarp_abi::Target;

const ANY_BLOCK: &str = "d.shared::cluster.global.mbarrier::complete_tx::bytes ";
const OWN_BLOCK: &str = "d.shared::cta.global.mbarrier::complete_tx::bytes ";

/// The first target whose drivers all have the form for one block.
pub(crate) const CURED_FROM: Target = Target::SM_100;

/// Ends each such load of ours, and so tells it from a user's, which may mean another block.
const MARK: &str = "// within the block";

pub(crate) fn is_one(callee: Value<'_>) -> bool {
    callee.as_assembly().is_some_and(|text| text.contains(MARK))
}

pub(super) fn keep_in_block(ptx: String, target: Target) -> String {
    if target < CURED_FROM {
        return ptx;
    }
    let mend = |line: &str| line.replacen(ANY_BLOCK, OWN_BLOCK, line.contains(MARK).into());
    ptx.split_inclusive('\n').map(mend).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_loads_change_and_only_on_later_targets() {
        let (ours, theirs) =
            (|form| format!("cp{form}[a]; {MARK}\n"), format!("cp{ANY_BLOCK}[a];\n"));
        let both = ours(ANY_BLOCK) + &theirs;
        assert_eq!(keep_in_block(both.clone(), CURED_FROM), ours(OWN_BLOCK) + &theirs);
        assert_eq!(keep_in_block(both.clone(), Target::SM_90), both);
    }
}
