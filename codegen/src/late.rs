//! Functions that stay calls until their arguments have folded, and are then lowered for each kernel.

use crate::{
    error::{Error, Result},
    llvm::{Instruction, Module},
};

macro_rules! late {
    ($($variant:ident = $name:literal,)*) => {
        /// `intrinsics.ll` declares each, and `ironwarp_device::gpu` says what it means.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Late {
            $($variant,)*
        }

        impl Late {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(crate) fn symbol(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("ironwarp.late.", $name),)*
                }
            }
        }
    };
}

late! {
    StaticShared = "static_shared",
    DynamicShared = "dynamic_shared",
    ContextWord = "context_word",
    Heap = "heap",
    IsSnug = "is_snug",
    IsAlwaysFlat = "is_always_flat",
    Generation = "generation",
    FirstRegisters = "first_registers",
    Cooperate = "cooperate",
    SeeBlock = "see_block",
    SeeGrid = "see_grid",
    Assembly = "assembly",
    Unroll = "unroll",
    AtStart = "at_start",
    AtEnd = "at_end",
    StackFloor = "stack_floor",
    DeferFormatting = "defer_formatting",
}

impl Late {
    pub(crate) fn named(symbol: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|late| late.symbol() == symbol)
    }

    pub(crate) fn calls<'m>(self, module: &'m Module<'_>) -> Vec<Instruction<'m>> {
        module.function(self.symbol()).map_or_else(Vec::new, |it| it.calls().collect())
    }

    /// Each call with its arguments, which must be constants.
    pub(crate) fn folded_calls<'m, const N: usize>(
        self,
        module: &'m Module<'_>,
    ) -> Result<Vec<(Instruction<'m>, [u64; N])>> {
        let with_arguments = |call: Instruction<'m>| {
            let arguments: Option<Vec<_>> = call.operands().take(N).map(|it| it.as_int()).collect();
            let arguments = arguments.and_then(|arguments| arguments.try_into().ok());
            Ok((call, arguments.ok_or_else(|| unfolded(call))?))
        };
        self.calls(module).into_iter().map(with_arguments).collect()
    }
}

pub(crate) fn unfolded(call: Instruction<'_>) -> Error {
    Error::Internal(format!("the arguments of `{}` did not fold", *call))
}

#[cfg(test)]
mod tests {
    use super::Late;

    #[test]
    fn these_are_what_the_intrinsics_declare() {
        let lines = include_str!("adapt/intrinsics.ll").lines();
        let declared = lines.filter(|line| line.starts_with("declare "));
        let symbols = Vec::from_iter(declared.filter_map(|line| line.split(['@', '(']).nth(1)));
        assert_eq!(symbols, Vec::from_iter(Late::ALL.iter().map(|late| late.symbol())));
    }
}
