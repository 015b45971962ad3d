//! Stage 7: PTX text.

use crate::{
    error::Result,
    llvm::{Module, TargetMachine},
    lower,
};

/// What the stages after linking make of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) ptx: String,
    pub(crate) static_shared_bytes: usize,
}

pub(crate) fn emit(
    machine: &TargetMachine,
    module: Module<'_>,
    maths: Option<&str>,
) -> Result<Code> {
    let static_shared_bytes = lower::shared::static_bytes(&module);
    let header = format!("// Maths library: {}\n", maths.unwrap_or("none needed"));
    Ok(Code { ptx: header + &machine.emit_ptx(module)?, static_shared_bytes })
}
