//! Inserts instructions.

use super::{Function, Instruction, Module, Ordering, Type, Value, ffi, instruction::device_scope};

const UNNAMED: ffi::Text = c"".as_ptr();

pub(crate) struct Builder<'m> {
    raw: ffi::Builder,
    module: &'m Module<'m>,
}

impl<'m> Builder<'m> {
    /// Inserts before `instruction`, at its source location.
    pub(crate) fn before(instruction: Instruction<'m>) -> Self {
        let module = instruction.module();
        // SAFETY: the context and the instruction are live.
        let raw = unsafe {
            let raw = ffi::CreateBuilderInContext(module.context.raw);
            ffi::PositionBuilderBefore(raw, instruction.raw);
            raw
        };
        Self { raw, module }
    }

    /// Inserts after `instruction`, which must not end its block.
    pub(crate) fn after(instruction: Instruction<'m>) -> Self {
        Self::before(instruction.next().expect("a block ends in a terminator"))
    }

    fn built(&self, raw: ffi::Value) -> Instruction<'m> {
        Value::new(self.module, raw).as_instruction().expect("these operations do not fold")
    }

    /// Moves an instruction here from where it is.
    pub(crate) fn take(&self, instruction: Instruction<'m>) {
        // SAFETY: both are live, and the instruction is in a block again at once.
        unsafe {
            ffi::InstructionRemoveFromParent(instruction.raw);
            ffi::InsertIntoBuilder(self.raw, instruction.raw);
        }
    }

    pub(crate) fn call(&self, callee: Function<'m>, arguments: &[Value<'m>]) -> Instruction<'m> {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.raw).collect();
        let (start, count) = (arguments.as_ptr(), arguments.len() as u32);
        // SAFETY: the builder and the values are live.
        self.built(unsafe {
            ffi::BuildCall2(self.raw, callee.value_type().raw, callee.raw, start, count, UNNAMED)
        })
    }

    pub(crate) fn offset(&self, base: Value<'m>, bytes: i64) -> Value<'m> {
        let context = self.module.context;
        let index = self.module.const_int(context.int(64), bytes.cast_unsigned());
        // SAFETY: the builder and the values are live, and there is one index.
        Value::new(self.module, unsafe {
            ffi::BuildGEP2(self.raw, context.int(8).raw, base.raw, &index.raw, 1, UNNAMED)
        })
    }

    pub(crate) fn freeze(&self, value: Value<'m>) -> Instruction<'m> {
        // SAFETY: the builder and the value are live.
        self.built(unsafe { ffi::BuildFreeze(self.raw, value.raw, UNNAMED) })
    }

    pub(crate) fn load(&self, of: Type<'m>, address: Value<'m>) -> Instruction<'m> {
        // SAFETY: the builder, the type and the value are live.
        self.built(unsafe { ffi::BuildLoad2(self.raw, of.raw, address.raw, UNNAMED) })
    }

    pub(crate) fn store(&self, value: Value<'m>, address: Value<'m>) -> Instruction<'m> {
        // SAFETY: the builder and the values are live.
        self.built(unsafe { ffi::BuildStore(self.raw, value.raw, address.raw) })
    }

    pub(crate) fn device_fence(&self, ordering: Ordering) {
        let scope = device_scope(self.module.context);
        // SAFETY: the builder is live.
        unsafe { ffi::BuildFenceSyncScope(self.raw, ordering as i32, scope, UNNAMED) };
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to it.
        unsafe { ffi::DisposeBuilder(self.raw) }
    }
}
