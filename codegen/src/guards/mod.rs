//! Guards against the faults of LLVM and of NVIDIA's assembler that safe Rust can reach.
//!
//! Each module names its faults. Those that change the IR are passes, and [`PASSES`](crate::PASSES) says which
//! versions of LLVM need them. The others change the PTX, as the back end itself forms what they look for.

pub(crate) mod addresses;
mod far_parameters;
pub(crate) mod initialisers;
mod integers;
pub(crate) mod names;
pub(crate) mod self_calls;
pub(crate) mod shifts;
mod sign_bits;
mod statement;
pub(crate) mod tensor_loads;

use crate::llvm::{Builder, Instruction};
use ironwarp_abi::Target;

pub(crate) fn mend(ptx: &str, target: Target, has_large_parameters: bool) -> String {
    let ptx = integers::spell_out(ptx);
    let ptx = if has_large_parameters { far_parameters::keep_offsets_apart(&ptx) } else { ptx };
    let ptx = sign_bits::keep_nans_whole(&ptx);
    let ptx = initialisers::add_negative_offsets(&ptx);
    tensor_loads::keep_in_block(ptx, target)
}

/// The back end's passes and patterns do not look through `freeze`, which costs no instruction.
fn hide(instruction: Instruction<'_>) {
    let frozen = Builder::after(instruction).freeze(instruction.value());
    instruction.replace_uses_with(frozen.value());
    frozen.set_operand(0, instruction.value());
}
