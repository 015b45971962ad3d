//! Every pass, in order.

use crate::{
    compilation::{Compilation, Findings, Job},
    emit,
    error::Result,
    guards::{addresses, initialisers, names, self_calls, shifts},
    kernel::{Form, KernelSpec},
    llvm::{Function, Module, TargetMachine},
    lower,
    optimise::{
        alignment, barriers, batch, casts, checks, copies, deferral, early_loads, failures,
        inclusive, latches, loads, meetings, narrow, nests, one_turn, orderings, pairs, prove,
        selects, steps, tables, unroll, values,
    },
    prepare::{assembly, entry, fast_math},
    simplify::{cpu_features, form, fusing, inlining, logging, messages, shape},
    split, validate,
};
use ironwarp_abi::Target;
use {Phase::*, Step::*};

/// A stretch of [`PASSES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// What is the same for every target and form.
    Prepare,
    /// Removes what the GPU has no need to run.
    Simplify,
    /// Refuses what is left, if a GPU cannot do it.
    Validate,
    /// Rewrites what the host's IR has no way to say into the GPU's terms.
    Lower,
    /// Removes checks and narrows indices, on premises. The general form skips it.
    Prove,
    /// LLVM's own pipeline, and the unrolling that it leaves undone.
    Optimise,
    /// Our own optimisations. LLVM would undo some, so it only sweeps up between them.
    Tune,
    /// What needs the final shape of the code, or must be hidden from the optimiser.
    Emit,
    /// Hides from the back end what it would get wrong. Any sweep would undo that.
    Guard,
}

/// One step from a linked module to one that is ready for the back end.
pub struct Pass {
    /// Its tests are filed under this.
    pub name: &'static str,
    /// The phase that runs it.
    pub phase: Phase,
    /// The last major version of LLVM that needs it.
    last_llvm: u32,
    step: Step,
}

enum Step {
    /// LLVM's passes, written as for `opt -passes=`.
    Llvm(&'static str),
    /// The same, as if for no target in particular.
    Untargeted(&'static str),
    EachFunction(fn(Function<'_>)),
    InPlace(fn(&Module<'_>)),
    Whole(fn(&mut Compilation<'_, '_>) -> Result<()>),
}

const fn pass(phase: Phase, name: &'static str, step: Step) -> Pass {
    Pass { name, phase, last_llvm: u32::MAX, step }
}

/// Each comment says why the passes below it stand where they do.
pub const PASSES: &[Pass] = &[
    // All others start from the entry.
    pass(Prepare, "entry", Whole(entry::add)),
    // Any optimisation could merge two uses of `ptx!`, and so lose their templates.
    pass(Prepare, "inline-ptx", Whole(assembly::lower)),
    // Until inlining, a maths library's code can be told from the user's.
    pass(Prepare, "fast-math", Whole(fast_math::lower)),
    // The cache hashes what this phase leaves.
    pass(Prepare, "unused-heap", Whole(lower::heap::discard_if_unused)),
    // Its answers decide which branches are dead.
    pass(Simplify, "form", Whole(form::choose)),
    // These go by the names of functions, which inlining loses.
    pass(Simplify, "shape", Whole(shape::note)),
    pass(Simplify, "slice-errors", Whole(messages::prune_formatting)),
    pass(Simplify, "forwarders", InPlace(messages::name_forwarders)),
    pass(Simplify, "float-formatters", Whole(messages::defer_floats)),
    pass(Simplify, "fusing", Whole(fusing::allow)),
    pass(Simplify, "inlining", EachFunction(inlining::choose)),
    // Unlike LLVM's own pipeline, these assume nothing of a variable that is never written, so
    // validation still sees a mutable static.
    pass(Simplify, "expectations", Llvm("function(lower-expect)")),
    pass(Simplify, "inline-and-fold", Untargeted(inlining::INLINE_AND_FOLD)),
    // These need what they look for to have been inlined into view.
    pass(Simplify, "logging", Whole(logging::switch_off)),
    pass(Simplify, "cpu-features", Whole(cpu_features::answer_none)),
    pass(Simplify, "messages", Whole(messages::defer)),
    // LLVM's back end would end the process on what this refuses.
    pass(Validate, "validate", Whole(validate::code)),
    // Each of these adds calls, which the next must see: a stack check can exit, and an exit has hooks.
    pass(Lower, "grid", Whole(lower::grid::lower)),
    pass(Lower, "stack-checks", Whole(lower::stack::insert_checks)),
    pass(Lower, "hooks", Whole(lower::hooks::lower)),
    pass(Lower, "heap", Whole(lower::heap::export)),
    // No more calls of the device runtime are added, and its dead parts need no lowering.
    pass(Lower, "unreached", Whole(split::keep_reached)),
    // It tells shared memory from the stack by the calls that the next pass removes.
    pass(Lower, "atomics", Whole(lower::atomics::lower)),
    pass(Lower, "shared", Whole(lower::shared::lower)),
    // The next pass counts calls.
    pass(Lower, "unreached", Whole(split::keep_reached)),
    // These guide LLVM's passes.
    pass(Lower, "shared-tables", InPlace(initialisers::forbid_shared_tables)),
    pass(Lower, "products", InPlace(lower::products::inline)),
    pass(Lower, "unroll-hints", Whole(unroll::mark_as_asked)),
    // LLVM's pipeline would blur the loops, and unroll only those that have no checks.
    // So these bring the kernel's arithmetic into view first, and leave each loop's test at its top.
    pass(Prove, "inline", Llvm("cgscc(inline)")),
    pass(Prove, "inline-and-fold", Untargeted(inlining::INLINE_AND_FOLD)),
    pass(Prove, "orderings", Whole(orderings::branch)),
    pass(Prove, "latches", EachFunction(latches::join)),
    pass(Prove, "close-loops", Llvm("function(loop-simplify,lcssa)")),
    pass(Prove, "inclusive", EachFunction(inclusive::count_plainly)),
    pass(Prove, "unroll-arrays", EachFunction(unroll::mark_over_arrays)),
    pass(Prove, "one-turn", EachFunction(one_turn::straighten)),
    pass(Prove, "unroll-and-fold", Untargeted(prove::UNROLL_AND_FOLD)),
    pass(Prove, "latches", EachFunction(latches::join)),
    pass(Prove, "close-loops", Llvm("function(loop-simplify)")),
    // Each check is still a branch of its own.
    pass(Prove, "narrow-casts", EachFunction(casts::narrow)),
    pass(Prove, "prove", Whole(prove::prove)),
    pass(
        Prove,
        "sweep",
        Llvm("function(simplifycfg,early-cse,adce,loop-mssa(licm),loop-simplify,lcssa)"),
    ),
    // It makes more loops that can be unrolled.
    pass(Prove, "deferral", EachFunction(deferral::defer_checks)),
    pass(Prove, "unroll-counted", EachFunction(unroll::mark_counted)),
    // Only now is it known how many checks are left.
    pass(Optimise, "reporters", Whole(failures::choose_inlining)),
    pass(Optimise, "O3", Llvm("default<O3>")),
    // A product's steps are in one block by now.
    pass(Optimise, "meetings", EachFunction(meetings::remove_repeated)),
    // Only now is it known what is done with a parameter. It looks for copies that are still whole.
    pass(Optimise, "tables", Whole(tables::read_in_place)),
    // LLVM forms copies, and these become the loads that the later passes look for.
    pass(Optimise, "copies", InPlace(copies::expand)),
    // Without its checks, a loop is one block and can be unrolled.
    pass(Optimise, "unswitch", Untargeted(checks::UNSWITCH)),
    pass(Optimise, "hoist-checks", Llvm("function(loop(indvars))")),
    pass(Optimise, "unswitch", Untargeted(checks::UNSWITCH)),
    // A loop that can go altogether should not be unrolled in part.
    pass(Optimise, "unroll-in-full", Whole(unroll::in_full)),
    pass(Optimise, "unroll-loading", Whole(unroll::loading)),
    pass(Optimise, "unroll-finish", Whole(unroll::finish)),
    // A copy's loop would have kept an array in memory that unrolling has put in registers.
    pass(Optimise, "escaping-values", Whole(values::copy_escaping)),
    pass(Optimise, "long-copies", Whole(copies::expand_long)),
    pass(Optimise, "nests", EachFunction(nests::flatten)),
    pass(Optimise, "sweep", Llvm("function(simplifycfg,instcombine<no-verify-fixpoint>)")),
    // No `instcombine` may follow, as it would undo these two.
    pass(Tune, "selects", EachFunction(selects::rejoin)),
    pass(Tune, "sweep", Llvm("function(dce)")),
    pass(Tune, "narrow", Whole(narrow::narrow)),
    // It copies a loop's body, so that is narrowed first. It needs loops in their normal form.
    pass(Tune, "sweep", Llvm("function(instsimplify,early-cse,adce,loop-simplify,lcssa)")),
    pass(Tune, "batch", Whole(batch::batch)),
    pass(Tune, "sweep", Llvm("function(instsimplify,dce)")),
    // Checks can merge only once the loads between them have moved.
    pass(Tune, "gather-loads", EachFunction(checks::gather_loads)),
    pass(Tune, "merge-checks", EachFunction(checks::merge)),
    pass(Tune, "early-loads", Whole(early_loads::hoist)),
    // Every access has been made by now.
    pass(Tune, "alignment", Whole(alignment::assume)),
    // No more blocks are copied or merged.
    pass(Tune, "barriers", Whole(barriers::align)),
    // These add assembly, which would stop the passes above.
    pass(Tune, "steps", EachFunction(steps::pin)),
    pass(Tune, "whole-words", EachFunction(loads::keep_whole)),
    pass(Tune, "casts", Whole(casts::spell_out)),
    pass(Tune, "pairs", Whole(pairs::pack)),
    pass(Tune, "failures", Whole(failures::funnel)),
    // Only now is it known which results are unused, and which functions stay out of line.
    pass(Emit, "reductions", Whole(emit::atomics::select)),
    pass(Emit, "context", Whole(emit::context::lower)),
    pass(Emit, "stack", Whole(emit::stack::reserve)),
    // Both of those may add shared variables.
    pass(Emit, "shared-size", Whole(emit::shared::measure)),
    // No more parameters are added, and it names them by their numbers.
    pass(Emit, "lookups", Whole(emit::lookups::scatter)),
    // The passes above find the entry and foreign functions by their old names.
    pass(Emit, "snug-name", Whole(form::name_entry)),
    pass(Emit, "foreign", Whole(emit::foreign::bind)),
    pass(Guard, "sign-flips", EachFunction(addresses::hide_sign_flips)),
    pass(Guard, "truncations", EachFunction(addresses::hide_truncations)),
    pass(Guard, "wide-counts", EachFunction(shifts::hide_wide_counts)).until_llvm(22),
    pass(Guard, "sign-shifts", EachFunction(shifts::let_sign_shifts_wrap)).until_llvm(22),
    pass(Guard, "names", InPlace(names::enclose)),
    pass(Guard, "self-calls", InPlace(self_calls::hide)),
];

impl Pass {
    const fn until_llvm(self, last_llvm: u32) -> Self {
        Self { last_llvm, ..self }
    }

    /// Whether the code that it runs is ours, and not only LLVM's.
    pub fn is_ours(&self) -> bool {
        !matches!(self.step, Llvm(_) | Untargeted(_))
    }

    /// Runs it alone.
    pub fn run(&self, compilation: &mut Compilation<'_, '_>) -> Result<()> {
        let module = &mut compilation.module;
        match self.step {
            Llvm(pipeline) => compilation.run_llvm(pipeline)?,
            Untargeted(pipeline) => TargetMachine::run_untargeted(module, pipeline)?,
            EachFunction(run) => module.functions().for_each(run),
            InPlace(run) => run(module),
            Whole(run) => run(compilation)?,
        }
        compilation.module.erase_retired();
        Ok(())
    }
}

impl Phase {
    /// In order.
    pub const ALL: [Self; 9] =
        [Prepare, Simplify, Validate, Lower, Prove, Optimise, Tune, Emit, Guard];

    /// Runs its passes. The phases before it must have run.
    pub fn run(self, compilation: &mut Compilation<'_, '_>) -> Result<()> {
        if self == Prove && compilation.job.form == Form::General {
            return Ok(());
        }
        let llvm = compilation.module.context().llvm().version().major;
        PASSES
            .iter()
            .filter(|pass| pass.phase == self && llvm <= pass.last_llvm)
            .try_for_each(|pass| pass.run(compilation))
    }
}

/// Runs [`Phase::Prepare`], whose result decides the kernel's targets and serves each of them.
pub fn prepare<'c>(module: Module<'c>, kernel: &KernelSpec) -> Result<Module<'c>> {
    let findings = &Findings::default();
    let job = Job { kernel, target: Target::BASELINE, form: Form::General, findings };
    let mut compilation = Compilation::new(module, job)?;
    Prepare.run(&mut compilation).map(|()| compilation.module)
}
