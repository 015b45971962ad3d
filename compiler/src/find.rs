//! Finds the [`Record`] that each kernel instantiation leaves among the constants.

use crate::error::{Error, Result};
use ironwarp_abi::{
    self as abi, Access, Field, Options, Origin, RECORD_MAGIC, Record, Specialised, Targets,
    TypeBits,
};
use ironwarp_codegen::{
    KernelSpec, Param, Specialisation,
    llvm::{Function, Linkage, Module},
    memory::Memory,
    symbol,
};
use std::mem::{self, offset_of};

/// One instantiation of a kernel.
pub(crate) struct Kernel {
    pub(crate) id: TypeBits,
    pub(crate) origin: Origin,
    pub(crate) spec: KernelSpec,
}

impl AsRef<KernelSpec> for Kernel {
    fn as_ref(&self) -> &KernelSpec {
        &self.spec
    }
}

pub(crate) fn records<'m>(unit: &'m Module<'_>) -> impl Iterator<Item = Memory<'m>> {
    Memory::all_sized(unit, size_of::<Record>()).filter(|it| it.starts_with(&RECORD_MAGIC))
}

/// The kernels of these units, in a stable order. Their entries and probes become roots.
pub(crate) fn kernels(units: &[Module<'_>]) -> Result<Vec<Kernel>> {
    let mut kernels = units
        .iter()
        .flat_map(records)
        .map(|record| read_record(&record))
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| Error::Internal("a kernel's record is not laid out as expected".into()))?;
    kernels.sort_by(|a, b| (&a.spec.symbol, a.id).cmp(&(&b.spec.symbol, b.id)));
    kernels.dedup_by_key(|kernel| kernel.id);
    Ok(kernels)
}

fn read_record(record: &Memory<'_>) -> Option<Kernel> {
    let id = offset_of!(Record, id);
    let name = record.text(offset_of!(Record, name))?;
    let options = offset_of!(Record, options);
    let (number, flag) = (|at| record.half_word(options + at), |at| record.flag(options + at));
    let spec = KernelSpec {
        symbol: symbol::entry(&record.text(offset_of!(Record, module))?, &name),
        name,
        thread: root(record.function(offset_of!(Record, entry))?),
        params: flatten(record.slice(offset_of!(Record, parameters))?, "")?,
        specialisations: read_specialisations(record)?,
        options: Options {
            max_threads: number(offset_of!(Options, max_threads))?,
            min_blocks: number(offset_of!(Options, min_blocks))?,
            max_registers: number(offset_of!(Options, max_registers))?,
            stack_bytes: number(offset_of!(Options, stack_bytes))?,
            cluster: number(offset_of!(Options, cluster))?,
            targets: Targets(number(offset_of!(Options, targets))?),
            fast_math: flag(offset_of!(Options, fast_math))?,
            fma: flag(offset_of!(Options, fma))?,
            cache: flag(offset_of!(Options, cache))?,
        },
    };
    Some(Kernel {
        id: TypeBits([record.word(id)?, record.word(id + 8)?]),
        origin: Origin(record.word(offset_of!(Record, origin))?),
        spec,
    })
}

/// Every combination of the values and the blocks that are listed.
fn read_specialisations(record: &Memory<'_>) -> Option<Vec<Specialisation>> {
    let mut all = vec![Specialisation::default()];
    let (params, param_count) = record.slice(offset_of!(Record, specialised))?;
    for at in (0..param_count).map(|index| index * size_of::<Specialised>()) {
        let param = params.word(at + offset_of!(Specialised, param))? as usize;
        let (values, count) = params.slice(at + offset_of!(Specialised, values))?;
        for before in mem::take(&mut all) {
            for index in 0..count {
                let value = values.word(index * size_of::<i64>())?.cast_signed();
                all.push_mut(before.clone()).values.push((param, value));
            }
        }
    }
    let (blocks, count) = record.slice(offset_of!(Record, blocks))?;
    if count == 0 {
        return Some(if param_count == 0 { Vec::new() } else { all });
    }
    for before in mem::take(&mut all) {
        for index in 0..count {
            let [x, y, z] =
                [0, 1, 2].map(|axis| blocks.half_word((3 * index + axis) * size_of::<u32>()));
            all.push(Specialisation { block: Some([x?, y?, z?]), ..before.clone() });
        }
    }
    Some(all)
}

/// The `Param`s of a list of `Field`s within the one that has this path.
fn flatten((fields, count): (Memory<'_>, usize), within: &str) -> Option<Vec<Param>> {
    let mut params = Vec::new();
    for at in (0..count).map(|index| index * size_of::<Field>()) {
        let path = Field::path(within, &fields.text(at + offset_of!(Field, name))?).to_string();
        if let (param, 1) = fields.slice(at + offset_of!(Field, param))? {
            params.push(read_param(&param, path.clone())?);
        }
        params.extend(flatten(fields.slice(at + offset_of!(Field, fields))?, &path)?);
    }
    Some(params)
}

fn read_param(param: &Memory<'_>, name: String) -> Option<Param> {
    Some(Param {
        name,
        access: Access::from_byte(param.byte(offset_of!(abi::Param, access))?)?,
        element_align: param.word(offset_of!(abi::Param, element_align))? as usize,
        size: param.word(offset_of!(abi::Param, size))? as usize,
        align: param.word(offset_of!(abi::Param, align))? as usize,
        probe: root(param.function(offset_of!(abi::Param, probe))?),
    })
}

fn root(function: Function<'_>) -> String {
    function.set_linkage(Linkage::Root);
    function.name()
}
