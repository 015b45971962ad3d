//! Branches, calls, and the ways to stop.

use super::{
    Decoder,
    decoder::Fit,
    scope::{Binding, Symbol},
};
use crate::{
    code::{Call, Operation, Parcel},
    error::{Result, failure},
    syntax::{Operand, SINK},
    types::Type,
};

fn named(it: &mut Decoder) -> Result<Option<Binding>> {
    let &Operand::Name(name, 0) = it.next()? else { return Ok(None) };
    it.scope.find(name).map(Some)
}

pub(super) fn branch(it: &mut Decoder) -> Result<Operation> {
    it.ignore("uni");
    let index = (it.name == "brx" && it.has("idx")).then(|| it.source(Type::B32)).transpose()?;
    match (named(it)?, index) {
        (Some(Binding::Label(target)), None) => Ok(Operation::Branch(target)),
        (Some(Binding::Targets(targets)), Some(index)) => {
            Ok(Operation::BranchBy { index, targets })
        }
        _ => Err(it.misfit("a label")),
    }
}

/// The list of arguments or results that comes next, if one does.
fn parcels<'t>(it: &mut Decoder<'_, '_, 't>) -> Result<Vec<Parcel>> {
    let [Operand::List(operands), ..] = it.remaining() else { return Ok(Vec::new()) };
    it.next()?;
    let parcel = |operand: &Operand<'t>| match *operand {
        Operand::Name(name, 0) if name != SINK => match it.scope.find(name)? {
            Binding::Parcel(parcel) => Ok(parcel),
            Binding::Register(first, ty) => Ok(Parcel { first, bytes: ty.bytes() }),
            _ => Err(it.misfit("a list of registers or parameters")),
        },
        Operand::Single(_) => {
            Ok(Parcel { first: it.source_from(operand, Type::F32, Fit::Exact)?, bytes: 4 })
        }
        _ => Ok(Parcel { first: it.source_from(operand, Type::B64, Fit::Exact)?, bytes: 8 }),
    };
    operands.iter().map(parcel).collect()
}

pub(super) fn call(it: &mut Decoder) -> Result<Operation> {
    it.ignore("uni");
    let (results, callee, arguments) = (parcels(it)?, named(it)?, parcels(it)?);
    let (callee, number) = match callee {
        Some(Binding::Symbol(Symbol::System(call))) => return call.with(&arguments, &results),
        Some(binding @ Binding::Symbol(Symbol::Function(number))) => {
            (it.scope.address(&binding, 0)?.0, Some(number))
        }
        // Its prototype follows.
        Some(Binding::Register(pointer, ty)) if ty.bits == 64 => {
            it.next().map(|_| (pointer, None))?
        }
        _ => return Err(failure!(Code, "it calls what is not a function")),
    };
    it.scope.callees.push(number);
    Ok(Operation::Call(Box::new(Call { callee, arguments, results })))
}

pub(super) fn stop(it: &mut Decoder) -> Result<Operation> {
    it.ignore("uni");
    match it.name {
        "ret" => Ok(Operation::Return),
        "exit" => Ok(Operation::Exit),
        "nanosleep" => it.ty("u32").and_then(|ty| it.source(ty)).map(|_| Operation::Sleep),
        "pmevent" => it.source(Type::B32).map(|_| Operation::effect(|_, _| Ok(()))),
        _ => Ok(Operation::effect(|_, _| Err(failure!(Trap, "it trapped")))),
    }
}
