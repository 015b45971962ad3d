//! Makes a crate's detection of CPU features answer "none", so that it takes its portable path.
//!
//! Crates keep the answer in a mutable static, which a kernel may not otherwise use. Such a cache is
//! told from any other static by experiment: what is stored in it becomes a constant once `cpuid`
//! gives zeros. Dropping those stores only makes each query the first.

use super::runtime;
use crate::{
    error::Result,
    llvm::{Builder, Instruction, Module, Opcode, Value, ValueKind, Variable},
    optimise,
};
use std::collections::{HashMap, HashSet};

pub(crate) fn answer_none(module: &mut Module<'_>) -> Result<()> {
    if queries(module).is_empty() {
        return Ok(());
    }
    // This keeps constant propagation from baking in the value of a static that is never written.
    statics(module).for_each(|variable| variable.set_externally_initialized(true));
    optimise::propagate(module)?;
    let varying =
        statics(module).filter(|it| stores(*it).is_some_and(|stores| !are_constant(&stores)));
    let mut suspects: HashSet<_> = varying.map(|variable| variable.name()).collect();

    for query in queries(module) {
        query.replace_with(module.zero(query.ty()));
    }
    loop {
        optimise::propagate(module)?;
        // One cache may be filled from another, so each that settles can settle more.
        let mut settled = false;
        for variable in statics(module) {
            if let Some(stores) = stores(variable).filter(|it| !it.is_empty() && are_constant(it))
                && suspects.remove(&variable.name())
            {
                stores.into_iter().for_each(Instruction::retire);
                variable.make_constant();
                settled = true;
            }
        }
        if !settled {
            break;
        }
    }
    fail_on_host_instructions(module)?;
    optimise::propagate(module)
}

fn queries<'m>(module: &'m Module<'_>) -> Vec<Instruction<'m>> {
    let is_query = |call: &Instruction<'_>| {
        let template = call.callee().and_then(Value::as_assembly);
        template.is_some_and(|template| template.split_whitespace().any(|word| word == "cpuid"))
    };
    module.instructions().filter(is_query).collect()
}

fn statics<'m>(module: &'m Module<'_>) -> impl Iterator<Item = Variable<'m>> {
    module
        .variables()
        .filter(|it| !it.is_constant() && !it.is_declaration() && !it.is_thread_local())
}

/// The stores to a variable, if it is only ever loaded and stored atomically.
fn stores(variable: Variable<'_>) -> Option<Vec<Instruction<'_>>> {
    let mut stores = Vec::new();
    let mut addresses = vec![variable.value()];
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            match user.as_instruction().map(|it| (it, it.opcode())) {
                None if user.kind() == ValueKind::Expression => addresses.push(user),
                Some((load, Opcode::Load)) if load.is_atomic() => {}
                Some((store, Opcode::Store))
                    if store.is_atomic() && store.operand(1) == Some(address) =>
                {
                    stores.push(store);
                }
                _ => return None,
            }
        }
    }
    Some(stores)
}

/// Whether each address gets just one constant.
fn are_constant(stores: &[Instruction<'_>]) -> bool {
    let mut values = HashMap::new();
    stores.iter().all(|store| {
        let value = store.operand(0);
        value.is_some_and(Value::is_constant)
            && *values.entry(store.operand(1)).or_insert(value) == value
    })
}

/// A crate that keeps the answer in a struct hides from the optimiser that its fast path is dead.
fn fail_on_host_instructions(module: &Module<'_>) -> Result<()> {
    let is_optional = |name: &str| {
        let feature = name.strip_prefix("llvm.x86.").and_then(|rest| rest.split('.').next());
        feature.is_some_and(|feature| !matches!(feature, "sse" | "sse2" | "rdtsc" | "rdtscp"))
    };
    for call in module.functions().filter(|it| is_optional(&it.name())).flat_map(|it| it.calls()) {
        Builder::before(call).call(runtime(module, "cpu_feature")?, &[]);
    }
    Ok(())
}
