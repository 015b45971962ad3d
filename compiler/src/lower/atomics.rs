//! Gives atomic operations their scope and their ordering.

use crate::llvm::{Builder, Module, Opcode, Ordering};

pub(crate) fn lower(module: &Module<'_>) {
    let instructions = module.functions().flat_map(|function| function.instructions());
    for instruction in instructions.filter(|instruction| instruction.is_atomic()) {
        instruction.limit_scope_to_device();
        // The back end keeps the ordering of loads, stores and exchanges, but drops an update's.
        if instruction.opcode() == Opcode::AtomicUpdate {
            let ordering = instruction.relax();
            if !matches!(ordering, Ordering::Relaxed | Ordering::Acquire) {
                Builder::before(instruction).device_fence(ordering);
            }
            if !matches!(ordering, Ordering::Relaxed | Ordering::Release) {
                Builder::after(instruction).device_fence(Ordering::Acquire);
            }
        }
    }
}
