//! Measures a kernel's shared memory of fixed size. If PTX cannot declare so much, it goes first in the dynamic region.

use crate::{
    adapt::is_provided_later,
    compilation::Compilation,
    error::{Problem, Result},
    llvm::{AddressSpace, Builder, Function, Operator, Variable},
};
use ironwarp_abi::{MAX_SHARED_BYTES, Placed};
use std::cmp::Reverse;

pub(crate) fn measure(compilation: &mut Compilation<'_, '_>) -> Result<()> {
    let (module, declarable) =
        (&compilation.module, compilation.job.target.max_static_shared_bytes());
    let mut variables = Vec::from_iter(module.variables().filter(|variable| variable.is_shared()));
    let mut bytes = lay_out(&variables).1;
    if bytes > declarable {
        // This order needs the least padding.
        variables.sort_by_key(|variable| Reverse(variable.alignment()));
        let (offsets, packed) = lay_out(&variables);
        // Foreign code would take the start of the dynamic region for its own.
        let is_foreign = |it: Function<'_>| {
            it.is_declaration() && !it.users().is_empty() && !is_provided_later(&it.name())
        };
        let refuse = |bytes: usize, limit: usize, help| {
            let what = format!("declares {bytes} bytes of shared memory, and the limit is {limit}");
            Err(Problem::new(what, help).into())
        };
        if module.functions().any(is_foreign) {
            let help = "it calls foreign code, so for more it must use `shared!([T])` and give the size at launch";
            return refuse(bytes, declarable, help);
        }
        if packed > MAX_SHARED_BYTES {
            return refuse(packed, MAX_SHARED_BYTES, "no GPU has more for a block");
        }
        bytes = packed;
        place(compilation.entry()?, offsets, bytes);
        compilation.placed = Placed(bytes as u32);
        compilation.module.erase_retired();
        compilation.run_llvm("globaldce")?;
    }
    compilation.resources.static_shared_bytes = bytes;
    Ok(())
}

/// The offset of each variable, with the dynamic region last, and where that starts.
fn lay_out<'m>(variables: &[Variable<'m>]) -> (Vec<(Variable<'m>, usize)>, usize) {
    let mut variables = variables.to_vec();
    variables.sort_by_key(|variable| variable.initializer().is_none());
    let mut end = 0_usize;
    let place = |variable: Variable<'m>| {
        let start = end.next_multiple_of(variable.alignment().max(1) as usize);
        end = start + variable.initializer().map_or(0, |contents| contents.size());
        (variable, start)
    };
    (variables.into_iter().map(place).collect(), end)
}

/// Makes every variable a part of one dynamic region, which has `bytes` before the kernel's own part.
fn place<'m>(entry: Function<'m>, offsets: Vec<(Variable<'m>, usize)>, bytes: usize) {
    let module = entry.module();
    let region = module.add_variable("all_shared", module.context().bytes(0), AddressSpace::Shared);
    for (variable, offset) in offsets {
        region.align_to(variable.alignment().max(16));
        variable.replace_uses_with(
            Builder::before(entry.first_statement()).offset(region.value(), offset as i64),
        );
    }
    let sizes = module.function("llvm.nvvm.read.ptx.sreg.dynamic_smem_size");
    for size in sizes.into_iter().flat_map(Function::calls) {
        let (build, placed) = (Builder::after(size), module.const_int(size.ty(), bytes as u64));
        let all = build.duplicate(size, |it| it);
        size.replace_with(build.operate(Operator::Subtract, *all, placed));
    }
}
