//! A kernel on its way through the passes.

use crate::{
    algebra::Premises,
    dependency::Dependency,
    error::{Error, Result},
    kernel::{Form, KernelSpec, Specialisation},
    llvm::{Function, Module, TargetMachine},
    maths,
};
use ironwarp_abi::{FormName, Origin, Placed, Resources, ShapeSeen, Target};
use std::collections::HashSet;

pub(crate) const BOLD_NOTE: &str = "// Some of those are bold.\n";

/// What to make of a module.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The module's one kernel.
    pub kernel: &'a KernelSpec,
    /// The GPUs to compile it for.
    pub target: Target,
    /// The launches to compile it for.
    pub form: Form,
    /// What linking the module has shown.
    pub findings: &'a Findings,
}

impl<'a> Job<'a> {
    /// Its form's constants.
    pub fn specialisation(&self) -> Option<&'a Specialisation> {
        let Form::Snug(FormName::Special(number)) = self.form else { return None };
        self.kernel.specialisations.get(number)
    }
}

/// What linking has learnt that validation needs.
#[derive(Default)]
pub struct Findings {
    /// Each crate whose code could not be had, and advice for a kernel that needs it.
    pub missing_crates: Vec<(String, String)>,
    /// The templates of the Rust code's inline assembly. Any other is PTX.
    pub host_assembly: HashSet<String>,
    /// It is needed only to explain a refusal.
    pub dependencies: Vec<Dependency>,
}

/// A module, and what the passes so far have found out about it.
pub struct Compilation<'a, 'c> {
    pub(crate) module: Module<'c>,
    pub(crate) machine: TargetMachine,
    pub(crate) job: Job<'a>,
    /// Whether it calls the maths library, which shows only until that is inlined.
    pub(crate) maths: bool,
    /// What must stay visible besides the entry.
    pub(crate) exports: Vec<String>,
    /// Whether the source limits the unrolling of any loop.
    pub(crate) limits_unrolling: bool,
    pub(crate) premises: Premises,
    /// Whether a sound launch might well break one of them.
    pub(crate) is_bold: bool,
    pub(crate) shape_seen: ShapeSeen,
    pub(crate) resources: Resources,
    pub(crate) placed: Placed,
    /// The declarations of the foreign functions that it calls.
    pub(crate) foreign: Vec<Origin>,
}

impl<'a, 'c> Compilation<'a, 'c> {
    /// Runs no pass yet.
    pub fn new(module: Module<'c>, job: Job<'a>) -> Result<Self> {
        Ok(Self {
            machine: TargetMachine::new(module.context(), job.target)?,
            maths: maths::is_used_by(&module),
            module,
            job,
            exports: Vec::new(),
            limits_unrolling: false,
            premises: Premises::default(),
            is_bold: false,
            shape_seen: ShapeSeen::Grid,
            resources: Resources::default(),
            placed: Placed(0),
            foreign: Vec::new(),
        })
    }

    /// The IR as it stands.
    pub fn module(&self) -> &Module<'c> {
        &self.module
    }

    /// What the passes so far have found that it needs of the device.
    pub fn resources(&self) -> Resources {
        self.resources
    }

    /// The comments in which its PTX would give the premises so far.
    pub fn premises(&self) -> String {
        format!("{}{}", self.premises, if self.is_bold { BOLD_NOTE } else { "" })
    }

    /// How much of its launch's shape it is taken to look at.
    pub fn shape_seen(&self) -> ShapeSeen {
        self.shape_seen
    }

    pub(crate) fn entry(&self) -> Result<Function<'_>> {
        let KernelSpec { name, symbol, .. } = self.job.kernel;
        let lost = || Error::Internal(format!("the entry of `{name}` was lost"));
        self.module.function(symbol).ok_or_else(lost)
    }

    /// Runs one of LLVM's pipelines.
    pub(crate) fn run_llvm(&mut self, pipeline: &str) -> Result<()> {
        Ok(self.machine.run(&mut self.module, pipeline)?)
    }

    /// Gives bodies, written as IR, to functions that the module has declared for its own use.
    pub(crate) fn define(&mut self, definitions: &str) -> Result<()> {
        Ok(self.machine.define(&mut self.module, definitions)?)
    }

    /// Links IR in, and leaves what it defines visible.
    pub(crate) fn export(&mut self, definitions: &str) -> Result<()> {
        let additions = self.module.context().parse(definitions)?;
        Ok(self.machine.link(&mut self.module, additions)?)
    }
}
