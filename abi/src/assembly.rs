//! What `ptx!` leaves for the compiler, which reads it from bitcode.

use crate::Target;

/// Stands on each side of an operand's number in a [`Template`]'s text.
pub const OPERAND_MARK: char = '\x01';

/// The same for a constant's number.
pub const CONSTANT_MARK: char = '\x02';

/// All of one use of `ptx!` but the types of its operands.
#[repr(C)]
pub struct Template {
    /// The instructions.
    pub text: &'static str,
    /// What the text's constants stand for.
    pub constants: &'static [Constant],
    /// The least PTX version, in tenths.
    pub ptx_version: u32,
    /// The least target.
    pub target: Target,
    /// Whether it only computes its outputs from its inputs.
    pub is_pure: bool,
}

/// Text or a number.
#[repr(C)]
pub struct Constant {
    /// A part of an instruction, such as a type.
    pub text: &'static str,
    /// An immediate operand, or part of a shape.
    pub number: i64,
    /// Whether it is the text.
    pub is_text: bool,
}

/// The first of a list of operands, which lie one after another in memory.
#[repr(C)]
pub struct OperandList {
    /// The others.
    pub rest: Option<&'static OperandList>,
    /// The bytes from this one to the next.
    pub stride: usize,
    /// How many registers it fills.
    pub count: usize,
    /// Their kind.
    pub register: Register,
    /// Whether it is written in braces.
    pub is_vector: bool,
    /// Whether the instructions read it.
    pub is_input: bool,
    /// Whether they write it.
    pub is_output: bool,
}

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Register {
    B16,
    B32,
    B64,
    F32,
    F64,
    Address,
}

impl Register {
    /// The kind whose discriminant is `byte`.
    pub fn from_byte(byte: u8) -> Option<Self> {
        [Self::B16, Self::B32, Self::B64, Self::F32, Self::F64, Self::Address]
            .into_iter()
            .find(|register| *register as u8 == byte)
    }
}
