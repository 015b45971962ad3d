//! What `ptx!` expands to.

pub use crate::gpu::{assembly, on_gpu};
pub use ironwarp_abi::{Constant, Target, Template};

pub(crate) use ironwarp_macros::device_ptx as ptx;

use ironwarp_abi::{OperandList, Register};
use std::mem::{MaybeUninit, offset_of};

/// A type that fills one register.
pub trait Scalar: Copy {
    /// The register's kind.
    const REGISTER: Register;
}

/// A type that fills some registers of one kind.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of `ptx!`",
    note = "pass a number of 16, 32 or 64 bits, a raw pointer, or an array of those"
)]
pub trait Operand: Copy {
    /// What each holds.
    type Each: Scalar;
    /// How many there are, if they are written in braces.
    const VECTOR: Option<usize>;
}

macro_rules! scalars {
    ($($register:ident: $($(<$T:ident>)? [$type:ty]),*;)*) => {$($(
        impl $(<$T>)? Scalar for $type {
            const REGISTER: Register = Register::$register;
        }

        #[diagnostic::do_not_recommend]
        impl $(<$T>)? Operand for $type {
            type Each = Self;
            const VECTOR: Option<usize> = None;
        }
    )*)*};
}

scalars! {
    B16: [u16], [i16];
    B32: [u32], [i32];
    B64: [u64], [i64], [usize], [isize];
    F32: [f32];
    F64: [f64];
    Address: <T> [*const T], <T> [*mut T];
}

#[diagnostic::do_not_recommend]
impl<T: Scalar, const N: usize> Operand for [T; N] {
    type Each = T;
    const VECTOR: Option<usize> = Some(N);
}

/// An operand, and those after it.
#[repr(C)]
pub struct List<T, Rest, const IS_INPUT: bool, const IS_OUTPUT: bool> {
    /// The first.
    pub value: MaybeUninit<T>,
    /// The others, which end in `()`.
    pub rest: Rest,
}

/// A [`List`], or its end.
pub trait Operands {
    /// Describes them to the compiler.
    const LIST: Option<&'static OperandList>;
}

impl Operands for () {
    const LIST: Option<&'static OperandList> = None;
}

impl<T: Operand, Rest: Operands, const IS_INPUT: bool, const IS_OUTPUT: bool> Operands
    for List<T, Rest, IS_INPUT, IS_OUTPUT>
{
    const LIST: Option<&'static OperandList> = Some(&OperandList {
        rest: Rest::LIST,
        stride: offset_of!(Self, rest),
        count: if let Some(count) = T::VECTOR { count } else { 1 },
        register: T::Each::REGISTER,
        is_vector: T::VECTOR.is_some(),
        is_input: IS_INPUT,
        is_output: IS_OUTPUT,
    });
}

/// The compiler reads the result from this function's body.
#[inline(always)]
pub fn describe<O: Operands>(_: &O) -> Option<&'static OperandList> {
    O::LIST
}

/// What the instructions do on the CPU.
#[track_caller]
pub fn not_simulated() -> ! {
    panic!("the simulator cannot run inline PTX; give it another path with `arch::on_gpu()`")
}
