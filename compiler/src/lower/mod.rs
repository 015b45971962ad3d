//! Rewrites what the host's IR has no way to say into the GPU's terms.

pub(crate) mod assembly;
pub(crate) mod atomics;
pub(crate) mod context;
pub(crate) mod cpu_features;
pub(crate) mod entry;
pub(crate) mod fast_math;
pub(crate) mod foreign;
pub(crate) mod form;
pub(crate) mod grid;
pub(crate) mod heap;
pub(crate) mod hooks;
pub(crate) mod messages;
pub(crate) mod self_calls;
pub(crate) mod shared;
pub(crate) mod stack;

use crate::{
    error::{Error, Result},
    link,
    llvm::{Function, Instruction, Linkage, Module, TargetMachine},
};

/// Gives bodies, written as IR, to functions that the module has declared for its own use.
fn define(machine: &TargetMachine, module: &mut Module<'_>, definitions: &str) -> Result<()> {
    let additions = module.context().parse(definitions)?;
    let defined = additions.functions().filter(|function| !function.is_declaration());
    let names: Vec<_> = defined.map(|function| function.name()).collect();
    machine.retarget(&additions);
    module.link(additions)?;
    for function in names.iter().filter_map(|name| module.function(name)) {
        function.set_linkage(Linkage::Internal);
    }
    Ok(())
}

/// One of the device runtime's functions that are kept for this stage.
fn runtime<'m>(module: &'m Module<'_>, name: &str) -> Result<Function<'m>> {
    let missing = || Error::Internal(format!("the device runtime has no `{name}`"));
    module.function(&link::runtime_symbol(name)).ok_or_else(missing)
}

/// Each call of one of the `ironwarp.late` functions, with its arguments, which must be constants.
fn late_calls<'m, const N: usize>(
    module: &'m Module<'_>,
    name: &str,
) -> Result<Vec<(Instruction<'m>, [u64; N])>> {
    let function = module.function(&format!("ironwarp.late.{name}"));
    let calls = function.into_iter().flat_map(|function| function.calls());
    calls
        .map(|call| {
            let arguments: Option<Vec<_>> =
                call.operands().take(N).map(|value| value.as_int()).collect();
            let arguments = arguments.and_then(|arguments| arguments.try_into().ok());
            let unfolded = || Error::Internal(format!("the arguments of `{}` did not fold", *call));
            Ok((call, arguments.ok_or_else(unfolded)?))
        })
        .collect()
}
