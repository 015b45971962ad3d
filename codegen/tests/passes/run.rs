//! Runs a pass on a case.

use crate::case::{Case, NOTE, listing};
use ironwarp_abi::{Access, FormName, Options, Resources, Target, Targets};
use ironwarp_codegen::{
    Compilation, Error, Findings, Form, Job, KernelSpec, PASSES, Param, Result, Specialisation,
    adapt,
    llvm::{Context, Module, TargetMachine},
    maths,
};

/// The rewrites that come before a kernel has a module of its own.
pub(crate) const WHILE_LINKING: [&str; 4] =
    ["adapt", "x86-assembly", "inlined-conversions", "remainders"];

/// The case, with what the pass really makes of it.
pub(crate) fn outcome(context: &Context, pass: &str, case: &Case) -> Result<Case> {
    let has = |setting| case.settings.split(' ').any(|word| word == setting);
    let target = case.settings.split(' ').find_map(Target::named).unwrap_or(Target::BASELINE);
    let (machine, mut module) =
        (TargetMachine::new(context, target)?, context.parse(&case.before)?);
    let before = listing(&module);
    machine.retarget(&module);
    module.verify()?;

    let after = if let Some(pass) = PASSES.iter().find(|it| it.name == pass) {
        let findings = &Findings {
            missing_crates: vec![("lost".into(), "find it".into())],
            host_assembly: ["hlt".into()].into(),
            dependencies: Vec::new(),
        };
        let names =
            [("snug", FormName::Snug), ("wary", FormName::Wary), ("special", FormName::Special(0))];
        let form = names.iter().find(|it| has(it.0)).map_or(Form::General, |it| Form::Snug(it.1));
        let kernel = &kernel(has);
        let mut compilation = Compilation::new(module, Job { kernel, target, form, findings })?;
        let notes = match pass.run(&mut compilation) {
            Err(refusal @ Error::Refused(_)) => refusal.to_string(),
            other => other.map(|()| {
                needs(compilation.resources())
                    + &compilation.premises().replace("// ", "")
                    + compilation.shape_seen().comment()
            })?,
        };
        let notes = notes.lines().map(|line| format!("{NOTE}{line}\n"));
        checked_listing(compilation.module())? + &String::from_iter(notes)
    } else {
        match pass {
            "adapt" | "x86-assembly" => adapt::to_gpu(&machine, &mut module)?,
            "inlined-conversions" => adapt::replace_inlined_conversions(&module),
            _ => maths::call_fmod_for_remainders(&module),
        }
        checked_listing(&module.duplicate())?
    };
    Ok(Case { before, after, ..case.clone() })
}

fn checked_listing(module: &Module<'_>) -> Result<String> {
    let mut copy = module.context().parse(&without_stale_hints(&listing(module)))?;
    copy.verify()?;
    Ok(listing(&copy))
}

/// A loop's hints mean nothing on a branch that only goes forward. LLVM 22's unroller leaves them
/// there, and 23's does not.
fn without_stale_hints(listing: &str) -> String {
    let mut passed = Vec::new();
    let lines = listing.lines().map(|line| {
        passed.extend(line.strip_suffix(':'));
        let goes_back = |branch: &str| {
            branch.split("label %").any(|it| passed.contains(&it.trim_end_matches(", ")))
        };
        let stale = line.split_once(", !llvm.loop ").filter(|(branch, _)| !goes_back(branch));
        format!("{}\n", stale.map_or(line, |(branch, _)| branch))
    });
    lines.collect()
}

/// It takes one slice of words, unless a setting says otherwise, and perhaps a number.
fn kernel(has: impl Fn(&'static str) -> bool) -> KernelSpec {
    let others = [("output", Access::Dealt), ("tiled", Access::Tiled), ("value", Access::Value)];
    let access = others.into_iter().find(|it| has(it.0)).map_or(Access::Read, |it| it.1);
    let [name, probe] = ["words", ""].map(String::from);
    let size = if has("table") { 1024 } else { 8 };
    let mut params = vec![Param { name, access, element_align: 4, size, align: 8, probe }];
    let [name, probe] = ["number", ""].map(String::from);
    let number = Param { name, access: Access::Value, element_align: 8, size: 8, align: 8, probe };
    params.extend(has("number").then_some(number));
    let specialisations = vec![Specialisation { values: vec![(1, -3)], block: Some([16, 8, 1]) }];
    let options = Options {
        max_threads: if has("bounded") { 128 } else { 0 },
        min_blocks: 0,
        max_registers: 0,
        stack_bytes: 1000,
        cluster: if has("cluster") { 2 } else { 0 },
        targets: Targets::default(),
        fast_math: has("fast_math"),
        fma: !has("no_fma"),
        cache: false,
    };
    let [name, symbol, thread] = ["kernel", "kernel", "thread"].map(String::from);
    KernelSpec { name, symbol, thread, params, options, specialisations }
}

fn needs(resources: Resources) -> String {
    let Resources { static_shared_bytes, stack_bytes, prints, uses_heap, is_cooperative } =
        resources;
    let all = [
        (
            static_shared_bytes != 0,
            format!("it has {static_shared_bytes} bytes of shared memory\n"),
        ),
        (stack_bytes != 0, format!("it needs {stack_bytes} bytes of stack\n")),
        (prints, "it prints\n".into()),
        (uses_heap, "it uses the heap\n".into()),
        (is_cooperative, "it is cooperative\n".into()),
    ];
    all.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect()
}
