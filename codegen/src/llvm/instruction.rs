//! Instructions.

use super::{Attribute, Function, Global, Module, Type, Value, attribute::FUNCTION_INDEX, ffi};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Instruction<'m>(pub(super) Value<'m>);

/// The opcodes that we tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opcode {
    /// `fadd`, `fsub` or `fmul`.
    Fusable,
    FloatDivision,
    FloatRemainder,
    /// From a float to an integer, or back.
    FloatCast {
        signed: bool,
    },
    Xor,
    /// `add` or `getelementptr`.
    Offset,
    Alloca,
    Load,
    Store,
    IntToPointer,
    Branch,
    Return,
    Unreachable,
    Phi,
    /// `call`, `invoke` or `callbr`.
    Call,
    /// `atomicrmw`.
    AtomicUpdate,
    /// `cmpxchg`.
    AtomicExchange,
    Fence,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) enum Unrolling {
    By(u32),
    /// If its count is a constant.
    InFull,
    /// Once for each turn that it may take, if those are few.
    ToItsBound,
    /// No further by LLVM, but as the assembler likes.
    Later,
}

impl<'m> Instruction<'m> {
    pub(crate) fn value(self) -> Value<'m> {
        self.0
    }

    pub(crate) fn opcode(self) -> Opcode {
        // SAFETY: it is an instruction.
        match unsafe { ffi::GetInstructionOpcode(self.raw) } {
            9 | 11 | 13 => Opcode::Fusable,
            16 => Opcode::FloatDivision,
            19 => Opcode::FloatRemainder,
            33 | 35 => Opcode::FloatCast { signed: false },
            34 | 36 => Opcode::FloatCast { signed: true },
            25 => Opcode::Xor,
            8 | 29 => Opcode::Offset,
            26 => Opcode::Alloca,
            28 => Opcode::Store,
            40 => Opcode::IntToPointer,
            27 => Opcode::Load,
            1 => Opcode::Return,
            // LLVM 23 has one for a jump and one for a fork.
            2 | 70 | 71 => Opcode::Branch,
            7 => Opcode::Unreachable,
            44 => Opcode::Phi,
            5 | 45 | 67 => Opcode::Call,
            55 => Opcode::Fence,
            56 => Opcode::AtomicExchange,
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

    /// The instruction before it in the block.
    pub(crate) fn previous(self) -> Option<Self> {
        // SAFETY: it is an instruction.
        Value::nullable(self.module, unsafe { ffi::GetPreviousInstruction(self.raw) }).map(Self)
    }

    /// What it calls, if it is a call.
    pub(crate) fn callee(self) -> Option<Value<'m>> {
        // SAFETY: it is a call.
        (self.opcode() == Opcode::Call)
            .then(|| self.sibling(unsafe { ffi::GetCalledValue(self.raw) }))
    }

    /// Whether it calls inline assembly that contains this text.
    pub(crate) fn has_assembly(self, part: &str) -> bool {
        self.callee().and_then(|it| it.as_assembly()).is_some_and(|text| text.contains(part))
    }

    /// The type of function that it calls, if it is a call.
    pub(crate) fn signature(self) -> Option<Type<'m>> {
        // SAFETY: it is a call.
        (self.opcode() == Opcode::Call)
            .then(|| Type::new(unsafe { ffi::GetCalledFunctionType(self.raw) }))
    }

    /// The stack that it takes, if it is an `alloca`.
    pub(crate) fn allocated_bytes(self) -> Option<usize> {
        // SAFETY: it is an `alloca`.
        let of = (self.opcode() == Opcode::Alloca)
            .then(|| unsafe { ffi::GetAllocatedType(self.raw) })?;
        Some(self.module.undefined(Type::new(of)).size())
    }

    pub(crate) fn alignment(self) -> u32 {
        assert!(matches!(self.opcode(), Opcode::Alloca | Opcode::Load | Opcode::Store));
        // SAFETY: these have an alignment.
        unsafe { ffi::GetAlignment(self.raw) }
    }

    /// What its first index counts, in bytes, if it is a `getelementptr`.
    pub(crate) fn element_bytes(self) -> Option<usize> {
        let is_pointer =
            self.opcode() == Opcode::Offset && self.ty() == self.module.context.pointer();
        // SAFETY: it is a `getelementptr`.
        let element = is_pointer.then(|| unsafe { ffi::GetGEPSourceElementType(self.raw) })?;
        Some(self.module.undefined(Type::new(element)).size())
    }

    /// The bytes that it adds, if it is a `getelementptr` with one constant index.
    pub(crate) fn constant_offset(self) -> Option<usize> {
        let [_, index] = self.operands().collect::<Vec<_>>()[..] else { return None };
        self.element_bytes()?.checked_mul(index.as_int()? as usize)
    }

    /// Defines a function in `module` that takes this instruction's operands, and does what it does.
    /// It must not be a call or refer to a block.
    pub(crate) fn outline<'other>(
        self,
        module: &'other Module<'_>,
        name: &str,
    ) -> Function<'other> {
        let parameters: Vec<_> = self.operands().map(Value::ty).collect();
        let function = module.function_or_declare(name, self.ty().returned_by(&parameters));
        function.add_attribute(Attribute::AlwaysInline);
        // SAFETY: the copy is given the function's own parameters, and is then put in its block.
        unsafe {
            let copy = ffi::InstructionClone(self.raw);
            (0..)
                .zip(function.parameters())
                .for_each(|(index, it)| ffi::SetOperand(copy, index, it.raw));
            let builder = ffi::CreateBuilderInContext(module.context.raw);
            let block =
                ffi::AppendBasicBlockInContext(module.context.raw, function.raw, c"".as_ptr());
            ffi::PositionBuilderAtEnd(builder, block);
            ffi::InsertIntoBuilder(builder, copy);
            ffi::BuildRet(builder, if self.ty().is_void() { ffi::Value(ffi::NULL) } else { copy });
            ffi::DisposeBuilder(builder);
        }
        function
    }

    pub(crate) fn set_operand(self, index: usize, value: Value<'m>) {
        assert!(self.operand(index).is_some(), "`{}` has no operand {index}", self.0);
        // SAFETY: the operand exists.
        unsafe { ffi::SetOperand(self.raw, index as u32, value.raw) }
    }

    /// Hands its uses to `new`, and retires it.
    pub(crate) fn replace_with(self, new: Value<'m>) {
        self.replace_uses_with(new);
        self.retire();
    }

    /// Has it erased before the module is next transformed.
    pub(crate) fn retire(self) {
        assert!(self.users().is_empty(), "`{}` is still used", self.0);
        self.module.retired.borrow_mut().insert(self.raw);
    }

    pub(crate) fn add_call_attribute(self, attribute: Attribute) {
        assert_eq!(self.opcode(), Opcode::Call);
        let attribute = attribute.raw(self.module.context);
        // SAFETY: it is a call, and the attribute is of its context.
        unsafe { ffi::AddCallSiteAttribute(self.raw, FUNCTION_INDEX, attribute) }
    }

    pub(crate) fn remove_call_attribute(self, attribute: Attribute) {
        assert_eq!(self.opcode(), Opcode::Call);
        // SAFETY: it is a call.
        unsafe { ffi::RemoveCallSiteEnumAttribute(self.raw, FUNCTION_INDEX, attribute.kind()) }
    }

    /// What a call promises of the address that is its argument number `index`.
    pub(crate) fn argument_alignment(self, index: u32) -> u32 {
        // SAFETY: it is a call, and only an attribute that exists is read.
        unsafe {
            let attribute =
                ffi::GetCallSiteEnumAttribute(self.raw, index + 1, Attribute::Align.kind());
            if attribute.0.is_null() { 1 } else { ffi::GetEnumAttributeValue(attribute) as u32 }
        }
    }

    /// For a load, a store or an `alloca`.
    pub(crate) fn set_alignment(self, bytes: u32) {
        // SAFETY: each has one.
        unsafe { ffi::SetAlignment(self.raw, bytes) }
    }

    /// Lets it become part of a fused multiply-add, if it is an operation that could.
    pub(crate) fn allow_fusing(self) {
        const CONTRACT: u32 = 1 << 5;
        if self.opcode() == Opcode::Fusable {
            // SAFETY: it is floating-point arithmetic. This adds to its flags.
            unsafe { ffi::SetFastMathFlags(self.raw, CONTRACT) }
        }
    }

    /// Lets it be approximate, if it is an `f32` division or square root.
    pub(crate) fn allow_approximating(self) {
        const RECIPROCAL_CONTRACT_AND_APPROXIMATE: u32 = 0b111 << 4;
        let is_root = self.callee().is_some_and(|it| it.name() == "llvm.sqrt.f32");
        if is_root || self.opcode() == Opcode::FloatDivision && self.ty().float_bits() == Some(32) {
            // SAFETY: it is floating-point arithmetic. This adds to its flags.
            unsafe { ffi::SetFastMathFlags(self.raw, RECIPROCAL_CONTRACT_AND_APPROXIMATE) }
        }
    }

    /// Its block, as a branch names it.
    pub(crate) fn block(self) -> Value<'m> {
        // SAFETY: every instruction that we can name is in a block.
        self.sibling(unsafe { ffi::BasicBlockAsValue(ffi::GetInstructionParent(self.raw)) })
    }

    /// Whether it is a conditional branch back to the start of its own block.
    pub(crate) fn repeats_its_block(self) -> bool {
        self.as_fork().is_some_and(|(_, targets)| targets.contains(&self.block()))
    }

    /// Whether it only computes a value from its operands. It may still divide by zero.
    pub(crate) fn is_arithmetic(self) -> bool {
        // SAFETY: it is an instruction. These are the operators, casts, comparisons and `select`.
        matches!(unsafe { ffi::GetInstructionOpcode(self.raw) }, 8..=25 | 29..=43 | 46 | 60 | 66 | 68)
    }

    /// Whether it is a load or a store that is neither atomic nor volatile.
    pub(crate) fn is_plain_access(self) -> bool {
        // SAFETY: loads and stores have those flags.
        matches!(self.opcode(), Opcode::Load | Opcode::Store)
            && unsafe { ffi::IsAtomic(self.raw) == 0 && ffi::GetVolatile(self.raw) == 0 }
    }

    /// Whether it only tells the optimiser something.
    pub(crate) fn is_hint(self) -> bool {
        let name = self.callee().map(Value::name).unwrap_or_default();
        name == "llvm.assume" || name == "llvm.experimental.noalias.scope.decl"
    }

    pub(super) fn remove_metadata(self, kinds: &[&str]) {
        for kind in kinds {
            // SAFETY: null removes it.
            unsafe { ffi::SetMetadata(self.raw, self.metadata_kind(kind), ffi::Value(ffi::NULL)) }
        }
    }

    pub(super) fn metadata_kind(self, name: &str) -> u32 {
        // SAFETY: the context is live, and LLVM reads `len` bytes.
        unsafe {
            ffi::GetMDKindIDInContext(self.module.context.raw, name.as_ptr(), name.len() as u32)
        }
    }

    pub(crate) fn has_loop_hints(self) -> bool {
        // SAFETY: it is an instruction.
        !unsafe { ffi::GetMetadata(self.raw, self.metadata_kind("llvm.loop")) }.0.is_null()
    }

    /// Does nothing if it has none.
    pub(crate) fn move_loop_hints_to(self, other: Self) {
        let kind = self.metadata_kind("llvm.loop");
        if self.has_loop_hints() {
            // SAFETY: both are instructions, and the node is live.
            unsafe { ffi::SetMetadata(other.raw, kind, ffi::GetMetadata(self.raw, kind)) };
            self.remove_metadata(&["llvm.loop"]);
        }
    }

    /// Asks for the loop that these branches repeat to be unrolled.
    pub(crate) fn request_unrolling(latches: &[Self], how: Unrolling) {
        let Some(module) = latches.first().map(|latch| latch.module) else { return };
        let (name, factor) = match how {
            Unrolling::By(factor) => ("llvm.loop.unroll.count", Some(factor)),
            Unrolling::InFull => ("llvm.loop.unroll.full", None),
            Unrolling::ToItsBound => ("llvm.loop.unroll.enable", None),
            Unrolling::Later => ("llvm.loop.unroll.runtime.disable", None),
        };
        let (context, len) = (module.context.raw, 1 + usize::from(factor.is_some()));
        let factor = module.const_int(module.context.int(32), factor.unwrap_or(0).into());
        // SAFETY: the lengths are the arrays', and the placeholder is replaced once. A loop's hints
        // are a node whose first operand is itself.
        unsafe {
            let hint = [
                ffi::MDStringInContext2(context, name.as_ptr(), name.len()),
                ffi::ValueAsMetadata(factor.raw),
            ];
            let placeholder = ffi::TemporaryMDNode(context, [].as_ptr(), 0);
            let operands = [placeholder, ffi::MDNodeInContext2(context, hint.as_ptr(), len)];
            let hints = ffi::MDNodeInContext2(context, operands.as_ptr(), 2);
            ffi::MetadataReplaceAllUsesWith(placeholder, hints);
            for latch in latches {
                ffi::SetMetadata(
                    latch.raw,
                    latch.metadata_kind("llvm.loop"),
                    ffi::MetadataAsValue(context, hints),
                );
            }
        }
    }
}
