//! Instructions.

use super::{
    Context, Function, Global, Value, ffi,
    global::{FUNCTION_INDEX, attribute, attribute_kind},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Instruction<'m>(pub(super) Value<'m>);

/// The opcodes that we tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opcode {
    /// `fadd`, `fsub` or `fmul`.
    Fusable,
    FloatRemainder,
    Xor,
    /// `call`, `invoke` or `callbr`.
    Call,
    /// `atomicrmw`.
    AtomicUpdate,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ordering {
    Relaxed = 2,
    Acquire = 4,
    Release = 5,
    AcqRel = 6,
    SeqCst = 7,
}

pub(super) fn device_scope(context: &Context) -> u32 {
    let name = "device";
    // SAFETY: the context is live, and LLVM reads `len` bytes.
    unsafe { ffi::GetSyncScopeID(context.raw, name.as_ptr(), name.len()) }
}

impl<'m> Instruction<'m> {
    pub(crate) fn value(self) -> Value<'m> {
        self.0
    }

    pub(crate) fn opcode(self) -> Opcode {
        // SAFETY: it is an instruction.
        match unsafe { ffi::GetInstructionOpcode(self.raw) } {
            9 | 11 | 13 => Opcode::Fusable,
            19 => Opcode::FloatRemainder,
            25 => Opcode::Xor,
            5 | 45 | 67 => Opcode::Call,
            57 => Opcode::AtomicUpdate,
            _ => Opcode::Other,
        }
    }

    pub(crate) fn function(self) -> Function<'m> {
        // SAFETY: every instruction that we can name is in a block of a function.
        let raw = unsafe { ffi::GetBasicBlockParent(ffi::GetInstructionParent(self.raw)) };
        Function(Global(self.sibling(raw)))
    }

    /// The following instruction of the block.
    pub(crate) fn next(self) -> Option<Self> {
        // SAFETY: it is an instruction.
        Value::nullable(self.module, unsafe { ffi::GetNextInstruction(self.raw) }).map(Self)
    }

    /// What it calls, if it is a call.
    pub(crate) fn callee(self) -> Option<Value<'m>> {
        // SAFETY: it is a call.
        (self.opcode() == Opcode::Call)
            .then(|| self.sibling(unsafe { ffi::GetCalledValue(self.raw) }))
    }

    pub(crate) fn set_operand(self, index: usize, value: Value<'m>) {
        assert!(self.operand(index).is_some(), "`{}` has no operand {index}", self.0);
        // SAFETY: the operand exists.
        unsafe { ffi::SetOperand(self.raw, index as u32, value.raw) }
    }

    /// Hands its uses to `new`, and has it erased before the module is next transformed.
    pub(crate) fn replace_with(self, new: Value<'m>) {
        self.replace_uses_with(new);
        self.module.retired.borrow_mut().insert(self.raw);
    }

    pub(crate) fn add_call_attribute(self, name: &str) {
        assert_eq!(self.opcode(), Opcode::Call);
        let attribute = attribute(self.module.context, name);
        // SAFETY: it is a call, and the attribute is of its context.
        unsafe { ffi::AddCallSiteAttribute(self.raw, FUNCTION_INDEX, attribute) }
    }

    pub(crate) fn remove_call_attribute(self, name: &str) {
        assert_eq!(self.opcode(), Opcode::Call);
        // SAFETY: it is a call.
        unsafe { ffi::RemoveCallSiteEnumAttribute(self.raw, FUNCTION_INDEX, attribute_kind(name)) }
    }

    /// Lets it become part of a fused multiply-add, if it is an operation that could.
    pub(crate) fn allow_fusing(self) {
        const CONTRACT: u32 = 1 << 5;
        if self.opcode() == Opcode::Fusable {
            // SAFETY: it is floating-point arithmetic. This adds to its flags.
            unsafe { ffi::SetFastMathFlags(self.raw, CONTRACT) }
        }
    }

    /// Whether it is an atomic operation or a fence that other threads can see.
    pub(crate) fn is_atomic(self) -> bool {
        // SAFETY: it is an instruction, and only an atomic one is asked for its scope.
        unsafe { ffi::IsAtomic(self.raw) != 0 && ffi::IsAtomicSingleThread(self.raw) == 0 }
    }

    pub(crate) fn limit_scope_to_device(self) {
        assert!(self.is_atomic());
        // SAFETY: it is atomic.
        unsafe { ffi::SetAtomicSyncScopeID(self.raw, device_scope(self.module.context)) }
    }

    /// Makes an `atomicrmw` relaxed, and returns the ordering that it had.
    pub(crate) fn relax(self) -> Ordering {
        assert_eq!(self.opcode(), Opcode::AtomicUpdate);
        // SAFETY: it is an `atomicrmw`.
        let previous = unsafe {
            let previous = ffi::GetOrdering(self.raw);
            ffi::SetOrdering(self.raw, Ordering::Relaxed as i32);
            previous
        };
        [Ordering::Relaxed, Ordering::Acquire, Ordering::Release, Ordering::AcqRel]
            .into_iter()
            .find(|ordering| *ordering as i32 == previous)
            .unwrap_or(Ordering::SeqCst)
    }
}
