//! PTX text.

mod wrapping;

use crate::{
    error::Result,
    find::Kernel,
    llvm::{Module, TargetMachine},
};
use ironwarp_abi::{ComputeCapability, Origin, Resources};

/// What the stages after linking make of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) ptx: String,
    pub(crate) resources: Resources,
    /// The declarations of the foreign functions that it calls.
    pub(crate) foreign: Vec<Origin>,
}

/// The generations that deserve code of their own, lowest first.
pub(crate) fn targets(module: &Module<'_>) -> Vec<ComputeCapability> {
    let mut targets = vec![ComputeCapability::BASELINE];
    // sm_80 converts to `bf16` in one instruction, and sm_90 has all of its arithmetic.
    if module.instructions().any(|it| it.ty().is_bfloat()) {
        targets.extend([8, 9].map(|major| ComputeCapability { major, minor: 0 }));
    }
    targets
}

pub(crate) fn emit(
    machine: &TargetMachine,
    module: Module<'_>,
    kernel: &Kernel,
    maths: Option<&str>,
) -> Result<String> {
    let header = format!("// Maths library: {}\n", maths.unwrap_or("none needed"));
    let last_words =
        format!("ironwarp cannot compile kernel `{}` for a GPU; please report it", kernel.name);
    Ok(header + &wrapping::spell_out(&machine.emit_ptx(module, last_words)?))
}
