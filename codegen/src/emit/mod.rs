//! The passes that follow the optimiser, and the PTX text.

pub(crate) mod atomics;
pub(crate) mod context;
mod fences;
pub(crate) mod foreign;
pub(crate) mod lines;
pub(crate) mod lookups;
pub(crate) mod shared;
pub(crate) mod stack;
mod version;

use crate::{
    compilation::{BOLD_NOTE, Compilation},
    error::{Error, Result},
    guards,
    kernel::KernelSpec,
    late::Late,
    maths,
    prepare::entry,
};
use ironwarp_abi::{
    LARGE_PARAMETERS_NOTE, LARGE_PARAMETERS_PTX, MATHS_HEADER, NO_MATHS, Origin, Resources,
    SMALL_PARAMETER_BYTES, Target,
};
use lines::Lines;

/// A longer kernel spends little of its time on indices, and would take long to compile twice.
const MAX_SNUG_PTX_BYTES: usize = 96 << 10;

/// One form of a kernel, for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// Its text.
    pub ptx: String,
    /// What it needs of the device.
    pub resources: Resources,
    /// The declarations of the foreign functions that it calls.
    pub foreign: Vec<Origin>,
}

impl Code {
    /// Whether a sound launch might well break its premises.
    pub fn is_bold(&self) -> bool {
        self.ptx
            .split_inclusive('\n')
            .take_while(|it| it.starts_with("//"))
            .any(|it| it == BOLD_NOTE)
    }

    /// Whether a kernel with this general form should have snug ones. All are linked together, so
    /// they must export nothing but their entries. Code for an exact target is not linked.
    pub fn deserves_snug(&self, kernel: &KernelSpec, target: Target) -> bool {
        let Resources { uses_heap, is_cooperative, stack_bytes, prints, .. } = self.resources;
        let is_plain =
            !uses_heap && !is_cooperative && !prints && stack_bytes == 0 && self.foreign.is_empty();
        let statements = self.ptx.split_inclusive('\n').filter(|line| !lines::is_annotation(line));
        is_plain
            && !target.is_exact()
            && (statements.map(str::len).sum::<usize>() <= MAX_SNUG_PTX_BYTES
                || !kernel.specialisations.is_empty())
            && kernel.params.iter().any(|it| it.access.has_extents())
    }
}

impl Compilation<'_, '_> {
    /// Runs the back end, once every phase has run. The PTX gives its source's lines if there are `lines`.
    pub fn into_code(self, lines: Option<&Lines>) -> Result<Code> {
        let premises = self.premises();
        let Self {
            mut module, machine, job, maths, shape_seen, resources, placed, foreign, ..
        } = self;
        let is_left = |late: &&Late| {
            module
                .function(late.symbol())
                .is_some_and(|it| it.is_declaration() && !it.users().is_empty())
        };
        if let Some(late) = Late::ALL.iter().find(is_left) {
            return Err(Error::Internal(format!("no pass lowered `{}`", late.symbol())));
        }
        if let Some(lines) = lines {
            module.keep_only_lines(|instruction| lines.choose(instruction));
        }
        let (maths, llvm) =
            (if maths { maths::LIBRARY } else { NO_MATHS }, module.context().llvm().version());
        let last_words = format!(
            "ironwarp cannot compile kernel `{}` for a GPU; please report it",
            job.kernel.name
        );
        let is_large = entry::parameter_bytes(job.kernel) > SMALL_PARAMETER_BYTES;
        let text = guards::mend(&machine.emit_ptx(module, last_words)?, job.target, is_large);
        let text = version::raise(&text, is_large.then_some(LARGE_PARAMETERS_PTX));
        let large = if is_large { LARGE_PARAMETERS_NOTE } else { "" };
        Ok(Code {
            ptx: format!(
                "{MATHS_HEADER}{maths}\n// Made by {llvm}\n{premises}{}{}{large}{text}",
                shape_seen.comment(),
                placed.comment()
            ),
            resources,
            foreign,
        })
    }
}
