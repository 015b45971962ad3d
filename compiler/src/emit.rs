//! Stage 7: PTX text.

use crate::{
    error::Result,
    llvm::{Module, TargetMachine},
};
use ironwarp_abi::Resources;

/// What the stages after linking make of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) ptx: String,
    pub(crate) resources: Resources,
}

pub(crate) fn emit(
    machine: &TargetMachine,
    module: Module<'_>,
    maths: Option<&str>,
) -> Result<String> {
    let header = format!("// Maths library: {}\n", maths.unwrap_or("none needed"));
    Ok(header + &machine.emit_ptx(module)?)
}
