//! Adds what each thread must do before the kernel's body, and however it ends.

use crate::{
    error::{Error, Result},
    llvm::{Builder, Function, Instruction, Opcode},
    reach::Reach,
};

pub(crate) fn lower(entry: Function<'_>) -> Result<()> {
    let (starts, ends) = (take(entry, "at_start")?, take(entry, "at_end")?);
    if starts.is_empty() && ends.is_empty() {
        return Ok(());
    }
    let call_before = |place: Instruction<'_>, hooks: &[Function<'_>]| {
        hooks.iter().for_each(|&hook| _ = Builder::before(place).call(hook, &[]));
    };
    // A hook cannot fail, though a dev build's code for it may seem to.
    let in_hooks: Vec<_> =
        ends.iter().flat_map(|&it| Reach::from(it).values().collect::<Vec<_>>()).collect();
    let exits = entry.module().function("llvm.nvvm.exit").into_iter().flat_map(Function::calls);
    let exits = exits
        .filter(|it| !ends.contains(&it.function()) && !in_hooks.contains(&it.function().value()));
    let body = entry.instructions();
    let returns = body.iter().copied().filter(|it| it.opcode() == Opcode::Return);
    exits.chain(returns).for_each(|end| call_before(end, &ends));
    let first = body.iter().find(|it| it.opcode() != Opcode::Alloca);
    first.inspect(|&&first| call_before(first, &starts));
    Ok(())
}

/// Removes the marks of one kind, and returns the functions that they name.
fn take<'m>(entry: Function<'m>, kind: &str) -> Result<Vec<Function<'m>>> {
    let marker = entry.module().function(&format!("ironwarp.late.{kind}"));
    let mut hooks = Vec::new();
    for mark in marker.into_iter().flat_map(Function::calls) {
        let unfolded = || Error::Internal(format!("the argument of `{}` did not fold", *mark));
        let hook = mark.operand(0).and_then(|it| it.as_function()).ok_or_else(unfolded)?;
        hook.set_inlining(true);
        hooks.extend((!hooks.contains(&hook)).then_some(hook));
        mark.retire();
    }
    Ok(hooks)
}
