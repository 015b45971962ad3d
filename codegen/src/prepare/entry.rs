//! The PTX entry, which turns its parameters into the array that a thread's code expects.

use crate::{
    compilation::Compilation,
    error::Result,
    kernel::{KernelSpec, Param},
    llvm::{Instruction, Linkage, Opcode, Value},
};
use ironwarp_abi::{Access, Input, LaunchContext, Options, Part, RawArgument};
use std::{fmt::Write, mem::offset_of};

/// Adds the entry, which becomes the module's only external function.
pub(crate) fn add(compilation: &mut Compilation<'_, '_>) -> Result<()> {
    let kernel = compilation.job.kernel;
    if let Some(thread) = compilation.module.function(&kernel.thread) {
        thread.set_name(THREAD);
    }
    compilation.export(&text(kernel))?;
    if let Some(thread) = compilation.module.function(THREAD) {
        thread.set_linkage(Linkage::Internal);
    }
    Ok(())
}

/// These start the names of the entry's parameters.
const ADDRESS: &str = "ironwarp.address";
const DATA: &str = "ironwarp.data";

/// The number of the kernel's parameter whose address this is.
pub(crate) fn address_number(value: Value<'_>) -> Option<usize> {
    value.name().strip_prefix(ADDRESS)?.parse().ok()
}

/// The number of the kernel's parameter whose data this points to.
pub(crate) fn data_number(value: Value<'_>) -> Option<usize> {
    value.name().strip_prefix(DATA)?.parse().ok()
}

/// What an instruction reads, if it is a load of an integer within a value or a buffer's extents.
pub(crate) fn input_of(load: Instruction<'_>, kernel: &KernelSpec) -> Option<Input> {
    (load.opcode() == Opcode::Load && load.is_plain_access()).then_some(())?;
    let (mut address, mut offset, bytes) = (load.operand(0)?, 0_usize, load.size());
    while let Some(step) = address.as_instruction() {
        (address, offset) = (step.operand(0)?, offset.checked_add(step.constant_offset()?)?);
    }
    let param = data_number(address)?;
    let Param { access, size, .. } = kernel.params[param];
    let is_within = access != Access::Mapped && offset.checked_add(bytes)? <= size;
    is_within.then_some(Input::Data { param, offset, bytes })
}

const THREAD: &str = "ironwarp.thread";

/// The bytes that the entry's parameters take.
pub(crate) fn parameter_bytes(kernel: &KernelSpec) -> usize {
    let parts = kernel.params.iter().flat_map(Param::parts);
    let layouts = parts.map(|(_, it)| (it.size, it.align)).chain([(size_of::<LaunchContext>(), 8)]);
    layouts.fold(0, |end: usize, (size, align)| end.next_multiple_of(align) + size)
}

fn text(kernel: &KernelSpec) -> String {
    let mut parameters = Vec::new();
    let mut body = String::new();
    let mut store = |index: usize, field: usize, value: &str| {
        let offset = index * size_of::<RawArgument>() + field;
        _ = writeln!(body, "  %at{offset} = getelementptr i8, ptr %arguments, i64 {offset}");
        _ = writeln!(body, "  store ptr {value}, ptr %at{offset}");
    };
    for (index, param @ Param { access, element_align, size, align, .. }) in
        kernel.params.iter().enumerate()
    {
        let (mut address, mut data) = ("null".to_owned(), format!("inttoptr (i64 {align} to ptr)"));
        for (part, _) in param.parts() {
            parameters.push(if part == Part::Address {
                address = format!("%{ADDRESS}{index}");
                format!("ptr {} align {element_align} {address}", promises(*access))
            } else {
                data = format!("%{DATA}{index}");
                let in_place = match access {
                    // The copy engine must find a tensor map among the parameters, not in a thread's copy.
                    Access::Mapped => r#"readonly "nvvm.grid_constant""#,
                    // These let LLVM read it in place of the thread's copy, unless the thread changes that.
                    Access::Value => "noalias readonly",
                    _ => "",
                };
                format!("ptr {in_place} byval([{size} x i8]) align {align} {data}")
            });
        }
        store(index, offset_of!(RawArgument, address), &address);
        store(index, offset_of!(RawArgument, data), &data);
    }
    parameters.extend((0..LaunchContext::WORDS).map(|word| format!("i64 %context{word}")));

    let Options { max_threads, min_blocks, max_registers, cluster, .. } = kernel.options;
    let bounds = [
        ("maxntid", max_threads),
        ("minctasm", min_blocks),
        ("maxnreg", max_registers),
        ("cluster_dim", cluster),
    ];
    let bounds = bounds.iter().filter(|(_, limit)| *limit != 0);
    let bounds: String =
        bounds.map(|(name, limit)| format!(r#" "nvvm.{name}"="{limit}""#)).collect();
    format!(
        "declare void @{THREAD}(ptr)
        define ptx_kernel void @{symbol}({parameters}) convergent nounwind{bounds} {{
          %arguments = alloca [{bytes} x i8], align 8
        {body}
          call void @{THREAD}(ptr %arguments) alwaysinline
          ret void
        }}",
        symbol = kernel.symbol,
        parameters = parameters.join(", "),
        bytes = kernel.params.len() * size_of::<RawArgument>(),
    )
}

/// What LLVM may assume of a buffer's address.
fn promises(access: Access) -> &'static str {
    match access {
        Access::Read => "nonnull noalias readonly",
        Access::Dealt | Access::Tiled => "nonnull noalias",
        // With `noalias`, a load could move across the barrier that orders another thread's store.
        Access::Shared | Access::Mapped | Access::Value => "",
    }
}
