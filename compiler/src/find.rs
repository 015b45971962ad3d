//! Stage 2: finds the [`Record`] that each kernel instantiation leaves among the constants.

use crate::{
    error::{Error, Result},
    llvm::{Function, Linkage, Module, Value, ValueKind},
    symbol,
};
use ironwarp_abi::{self as abi, Access, Options, Origin, RECORD_MAGIC, Record, TypeBits};
use std::{collections::HashMap, mem::offset_of};

/// One instantiation of a kernel.
pub(crate) struct Kernel {
    pub(crate) id: TypeBits,
    pub(crate) name: String,
    /// Its name in PTX.
    pub(crate) symbol: String,
    /// The function that runs one thread.
    pub(crate) entry: String,
    pub(crate) params: Vec<Param>,
    pub(crate) options: Options,
    pub(crate) origin: Origin,
}

pub(crate) struct Param {
    pub(crate) name: String,
    pub(crate) access: Access,
    pub(crate) size: usize,
    pub(crate) align: usize,
    /// The function whose type argument is the parameter's data.
    pub(crate) probe: String,
}

/// The kernels of `module`, in a stable order. Their entries and probes become its roots: the only
/// definitions with external linkage.
pub(crate) fn kernels(module: &Module<'_>) -> Result<Vec<Kernel>> {
    let records = module
        .variables()
        .filter_map(|variable| variable.initializer())
        .filter(|constant| constant.kind() == ValueKind::Aggregate)
        .filter(|constant| constant.size() == size_of::<Record>())
        .map(Memory::of)
        .filter(|memory| memory.bytes.starts_with(&RECORD_MAGIC));
    let mut kernels = records
        .map(|record| read_record(&record))
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| Error::Internal("a kernel's record is not laid out as expected".into()))?;
    kernels.sort_by(|a, b| (&a.symbol, a.id).cmp(&(&b.symbol, b.id)));
    kernels.dedup_by_key(|kernel| kernel.id);
    Ok(kernels)
}

fn read_record(record: &Memory<'_>) -> Option<Kernel> {
    let id = offset_of!(Record, id);
    let name = record.text(offset_of!(Record, name))?;
    let options = offset_of!(Record, options);
    let (params, count) = record.slice(offset_of!(Record, params))?;
    Some(Kernel {
        id: TypeBits([record.word(id)?, record.word(id + 8)?]),
        symbol: symbol::entry(&record.text(offset_of!(Record, module))?, &name),
        name,
        entry: root(record.function(offset_of!(Record, entry))?),
        params: (0..count)
            .map(|index| read_param(&params, index * size_of::<abi::Param>()))
            .collect::<Option<_>>()?,
        options: Options {
            max_threads: u32::from_le_bytes(
                record.array(options + offset_of!(Options, max_threads))?,
            ),
            max_registers: u32::from_le_bytes(
                record.array(options + offset_of!(Options, max_registers))?,
            ),
            stack_bytes: u32::from_le_bytes(
                record.array(options + offset_of!(Options, stack_bytes))?,
            ),
            fma: record.array(options + offset_of!(Options, fma))? == [1],
        },
        origin: Origin(record.word(offset_of!(Record, origin))?),
    })
}

fn read_param(params: &Memory<'_>, at: usize) -> Option<Param> {
    Some(Param {
        name: params.text(at + offset_of!(abi::Param, name))?,
        access: Access::from_byte(*params.bytes.get(at + offset_of!(abi::Param, access))?)?,
        size: params.word(at + offset_of!(abi::Param, size))? as usize,
        align: params.word(at + offset_of!(abi::Param, align))? as usize,
        probe: root(params.function(at + offset_of!(abi::Param, probe))?),
    })
}

fn root(function: Function<'_>) -> String {
    function.set_linkage(Linkage::External);
    function.name()
}

/// A constant as the bytes that it occupies, and the globals that it points to at each offset.
#[derive(Default)]
struct Memory<'m> {
    bytes: Vec<u8>,
    pointers: HashMap<usize, Value<'m>>,
}

impl<'m> Memory<'m> {
    fn of(constant: Value<'m>) -> Self {
        let mut memory = Self::default();
        memory.append(constant);
        memory
    }

    /// rustc writes a constant as a packed struct of byte arrays and pointers.
    fn append(&mut self, constant: Value<'m>) {
        let end = self.bytes.len() + constant.size();
        match constant.kind() {
            ValueKind::Aggregate => constant.operands().for_each(|part| self.append(part)),
            ValueKind::Data => self.bytes.extend(constant.as_data().into_iter().flatten()),
            ValueKind::Function | ValueKind::Variable => {
                _ = self.pointers.insert(self.bytes.len(), constant)
            }
            // An integer cast to a pointer, as each half of a `TypeId` is.
            ValueKind::Expression => {
                let integer = constant.operand(0).and_then(Value::as_int);
                self.bytes.extend(integer.into_iter().flat_map(u64::to_le_bytes));
            }
            _ => {}
        }
        self.bytes.resize(end, 0);
    }

    fn array<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.bytes.get(at..)?.first_chunk().copied()
    }

    fn word(&self, at: usize) -> Option<u64> {
        self.array(at).map(u64::from_le_bytes)
    }

    fn function(&self, at: usize) -> Option<Function<'m>> {
        self.pointers.get(&at)?.as_function()
    }

    /// The memory behind a slice reference, and its length.
    fn slice(&self, at: usize) -> Option<(Self, usize)> {
        match self.word(at + 8)? as usize {
            0 => Some((Self::default(), 0)),
            len => Some((Self::of(self.pointers.get(&at)?.as_variable()?.initializer()?), len)),
        }
    }

    fn text(&self, at: usize) -> Option<String> {
        let (memory, len) = self.slice(at)?;
        String::from_utf8(memory.bytes.get(..len)?.to_vec()).ok()
    }
}
