//! Answers what a kernel asks of its target, and of the launches that its form is for.

use crate::{
    compilation::{Compilation, Job},
    error::Result,
    kernel::{Form, Specialisation},
    late::Late,
    llvm::AddressSpace,
    prepare::entry,
};
use ironwarp_abi::{Access, Input};

pub(crate) fn choose(compilation: &mut Compilation<'_, '_>) -> Result<()> {
    let (module, Job { kernel, target, form, .. }) = (&compilation.module, compilation.job);
    let is_snug = form != Form::General;
    let is_flat = is_snug && kernel.params.iter().any(|param| param.access == Access::Dealt);
    let generation = target.generation();
    let answers = [
        (Late::IsSnug, is_snug.into()),
        (Late::IsAlwaysFlat, is_flat.into()),
        (Late::Generation, generation.major * 10 + generation.minor),
        (
            Late::FirstRegisters,
            kernel.options.register_cap().filter(|_| kernel.options.min_blocks != 0).unwrap_or(0),
        ),
    ];
    for (question, answer) in answers {
        for call in question.calls(module) {
            call.replace_with(module.const_int(call.ty(), answer.into()));
        }
    }
    compilation.job.specialisation().map_or(Ok(()), |it| specialise(compilation, it))
}

fn specialise(compilation: &mut Compilation<'_, '_>, constants: &Specialisation) -> Result<()> {
    let (entry, module, mut equal) = (compilation.entry()?, &compilation.module, Vec::new());
    for data in entry.parameters() {
        let is_its = |it: &&(usize, i64)| Some(it.0) == entry::data_number(data);
        let Some(&(param, value)) = constants.values.iter().find(is_its) else { continue };
        let bytes = compilation.job.kernel.params[param].size;
        let of = module.context().int(8 * bytes as u32);
        let value = module.const_int(of, value.cast_unsigned() & u64::MAX >> (64 - 8 * bytes));
        let constant = module.add_variable("specialised", of, AddressSpace::Generic);
        constant.define_constant(value);
        constant.align_to(bytes as u32);
        data.replace_uses_with(constant.value());
        equal.extend(value.as_signed_int().map(|it| (Input::Data { param, offset: 0, bytes }, it)));
    }
    if let Some(block @ [x, y, z]) = constants.block {
        entry.add_string_attribute("nvvm.maxntid", &format!("{x},{y},{z}"));
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let size = module.function(&format!("llvm.nvvm.read.ptx.sreg.ntid.{name}"));
            for call in size.into_iter().flat_map(|it| it.calls()) {
                call.replace_with(module.const_int(call.ty(), block[axis].into()));
            }
            equal.push((Input::Block(axis), block[axis].into()));
        }
    }
    equal.into_iter().for_each(|(input, it)| compilation.premises.require_equal(input, it));
    Ok(())
}

/// All forms are linked into one module, so their entries' names must differ.
pub(crate) fn name_entry(compilation: &mut Compilation<'_, '_>) -> Result<()> {
    if let Form::Snug(name) = compilation.job.form {
        compilation.entry()?.set_name(&name.symbol(&compilation.job.kernel.symbol).to_string());
    }
    Ok(())
}
