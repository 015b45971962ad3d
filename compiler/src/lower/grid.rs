//! Makes a kernel that synchronises its grid say when each thread ends.

use super::{late_calls, runtime};
use crate::{
    error::Result,
    llvm::{Builder, Function, Opcode},
    reach::Reach,
};

/// Tells whether the kernel is cooperative.
pub(crate) fn lower(entry: Function<'_>) -> Result<bool> {
    let module = entry.module();
    let marks = late_calls::<0>(module, "cooperate")?;
    let is_cooperative =
        Reach::from(entry).values().any(|it| it.name() == "ironwarp.late.cooperate");
    marks.into_iter().for_each(|(mark, [])| mark.retire());
    if is_cooperative {
        for end in entry.instructions().into_iter().filter(|it| it.opcode() == Opcode::Return) {
            Builder::before(end).call(runtime(module, "leave_grid")?, &[]);
        }
    }
    Ok(is_cooperative)
}
