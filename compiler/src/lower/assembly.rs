//! Turns each use of `ptx!` into LLVM's inline assembly.
//!
//! It comes before any optimisation, which could merge two uses and so lose their templates.

use crate::{
    error::{Error, Result},
    llvm::{Builder, Instruction, Module, Opcode, TargetMachine, Value},
    memory::Memory,
    requirement::Requirement,
};
use ironwarp_abi::{
    CONSTANT_MARK, Constant, OPERAND_MARK, OperandList, Register, Target, Template,
};
use std::{fmt::Write, mem::offset_of};

pub(crate) fn lower(machine: &TargetMachine, module: &mut Module<'_>) -> Result<()> {
    let Some(marker) = module.function("ironwarp.assembly") else { return Ok(()) };
    let signature = module.context().void().returned_by(&[module.context().pointer()]);
    let mut definitions = String::new();
    for (number, call) in marker.calls().enumerate() {
        let unreadable = || Error::Internal(format!("cannot read the inline PTX of `{}`", *call));
        let name = &format!("ironwarp.assembly{number}");
        definitions += &Assembly::read(call).ok_or_else(unreadable)?.definition(name);
        let operands = call.operand(2).ok_or_else(unreadable)?;
        Builder::before(call).call(module.function_or_declare(name, signature), &[operands]);
        call.retire();
    }
    super::define(machine, module, &definitions)
}

struct Assembly {
    /// With its constants filled in, and its operands still marked.
    text: String,
    operands: Vec<Operand>,
    target: Target,
    ptx_version: u32,
    is_pure: bool,
}

struct Operand {
    /// Of each of its registers, from the start of the list.
    offsets: Vec<usize>,
    register: Register,
    is_vector: bool,
    is_input: bool,
    is_output: bool,
}

/// Its type in IR, its constraint and its size.
fn describe(register: Register) -> (&'static str, char, usize) {
    match register {
        Register::B16 => ("i16", 'h', 2),
        Register::B32 => ("i32", 'r', 4),
        Register::B64 => ("i64", 'l', 8),
        Register::F32 => ("float", 'f', 4),
        Register::F64 => ("double", 'd', 8),
        Register::Address => ("ptr", 'l', 8),
    }
}

/// Replaces each number that stands between two `mark`s.
fn fill(text: &str, mark: char, with: impl Fn(usize) -> Option<String>) -> Option<String> {
    let parts = text.split(mark).enumerate();
    parts
        .map(|(at, it)| if at % 2 == 0 { Some(it.into()) } else { with(it.parse().ok()?) })
        .collect()
}

/// The constant that a value points to, or that the function which it calls returns.
fn pointee(value: Value<'_>) -> Option<Option<Memory<'_>>> {
    match value.as_instruction() {
        Some(call) => {
            let body = call.callee()?.as_function()?.instructions();
            pointee(body.into_iter().find(|it| it.opcode() == Opcode::Return)?.operand(0)?)
        }
        None => Some(value.as_variable().and_then(|it| it.initializer()).map(Memory::of)),
    }
}

impl Assembly {
    fn read(call: Instruction<'_>) -> Option<Self> {
        let template = pointee(call.operand(0)?)??;
        let (constants, _) = template.slice(offset_of!(Template, constants))?;
        let constant = |number| {
            let at = number * size_of::<Constant>();
            match constants.flag(at + offset_of!(Constant, is_text))? {
                true => constants.text(at + offset_of!(Constant, text)),
                false => Some(
                    constants.word(at + offset_of!(Constant, number))?.cast_signed().to_string(),
                ),
            }
        };
        let (mut operands, mut start) = (Vec::new(), 0);
        let mut next = pointee(call.operand(1)?)?;
        while let Some(list) = next {
            let register = Register::from_byte(list.byte(offset_of!(OperandList, register))?)?;
            let count = list.word(offset_of!(OperandList, count))? as usize;
            operands.push(Operand {
                offsets: (0..count).map(|at| start + at * describe(register).2).collect(),
                register,
                is_vector: list.flag(offset_of!(OperandList, is_vector))?,
                is_input: list.flag(offset_of!(OperandList, is_input))?,
                is_output: list.flag(offset_of!(OperandList, is_output))?,
            });
            start += list.word(offset_of!(OperandList, stride))? as usize;
            next = list.pointee(offset_of!(OperandList, rest));
        }
        Some(Self {
            text: fill(&template.text(offset_of!(Template, text))?, CONSTANT_MARK, constant)?,
            operands,
            target: Target::numbered(template.byte(offset_of!(Template, target))?),
            ptx_version: template.half_word(offset_of!(Template, ptx_version))?,
            is_pure: template.flag(offset_of!(Template, is_pure))?,
        })
    }

    /// Each register of the wanted operands, by its offset.
    fn registers(&self, is_wanted: fn(&Operand) -> bool) -> Vec<(usize, Register)> {
        let wanted = self.operands.iter().filter(|it| is_wanted(it));
        wanted.flat_map(|it| it.offsets.iter().map(|&offset| (offset, it.register))).collect()
    }

    /// A function that loads the inputs from the list, runs the instructions, and stores the outputs.
    fn definition(&self, name: &str) -> String {
        let (outputs, inputs) =
            (self.registers(|it| it.is_output), self.registers(|it| it.is_input));
        // An input that is an output as well goes by the output's number.
        let number = |offset| {
            outputs.iter().chain(&inputs).position(|it| it.0 == offset).unwrap_or_default()
        };
        let spell = |index: usize| {
            let operand = self.operands.get(index)?;
            let each: Vec<_> =
                operand.offsets.iter().map(|&it| format!("${{{}}}", number(it))).collect();
            Some(if operand.is_vector { format!("{{{}}}", each.join(", ")) } else { each.concat() })
        };
        let text = fill(&self.text.replace('$', "$$"), OPERAND_MARK, spell).unwrap_or_default();
        let text = Requirement::new(self.target, self.ptx_version, &self.text).comment() + &text;
        let text: String = text.trim_end().bytes().map(|byte| format!("\\{byte:02x}")).collect();

        let mut body = String::new();
        let (mut arguments, mut results, mut constraints) = (Vec::new(), Vec::new(), Vec::new());
        for (offset, _) in self.registers(|_| true) {
            _ = writeln!(body, "%at{offset} = getelementptr i8, ptr %list, i64 {offset}");
        }
        for (ty, constraint, _) in outputs.iter().map(|it| describe(it.1)) {
            results.push(ty);
            constraints.push(format!("=&{constraint}"));
        }
        for &(offset, register) in &inputs {
            let (ty, constraint, _) = describe(register);
            _ = writeln!(body, "%in{offset} = load {ty}, ptr %at{offset}");
            arguments.push(format!("{ty} %in{offset}"));
            let is_tied = number(offset) < outputs.len();
            constraints.push(if is_tied { number(offset).to_string() } else { constraint.into() });
        }
        let (effects, attributes) = match self.is_pure {
            true => ("", "memory(none) willreturn"),
            false => ("sideeffect", "convergent"),
        };
        constraints.extend((!self.is_pure).then(|| "~{memory}".into()));
        let (binding, result) = match results[..] {
            [] => ("", "void".to_owned()),
            [only] => ("%out0 =", only.to_owned()),
            _ => ("%out =", format!("{{{}}}", results.join(", "))),
        };
        let (constraints, arguments) = (constraints.join(","), arguments.join(", "));
        _ = writeln!(
            body,
            r#"{binding} call {result} asm {effects} "{text}", "{constraints}"({arguments}) nounwind {attributes}"#
        );
        for (at, (&(offset, _), ty)) in outputs.iter().zip(&results).enumerate() {
            if results.len() > 1 {
                _ = writeln!(body, "%out{at} = extractvalue {result} %out, {at}");
            }
            _ = writeln!(body, "store {ty} %out{at}, ptr %at{offset}");
        }
        format!(
            "define void @{name}(ptr %list) alwaysinline convergent nounwind {{ {body} ret void }}\n"
        )
    }
}
