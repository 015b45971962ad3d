//! What the simulator's checks find. Each case is a faulty kernel that `fixed` turns into its correct twin.
//!
//! An arrow marks each line that a finding may name.

mod meetings;
mod memory;
mod races;

use crate::harness::{fault, tests};
use ironwarp::{FaultKind, Location, Result, prelude::*, sim};
use std::env;

tests![
    each_fault_is_found_in_any_order: Simulator,
    no_twin_is_reported_in_any_order: Simulator,
    each_twin_runs: Hopper,
    run_named_faults: Parent,
];

struct Case {
    name: &'static str,
    kind: FaultKind,
    launch: fn(bool) -> Result<()>,
}

macro_rules! cases {
    ($($kind:ident: $($name:ident[$grid:expr, $block:expr]),* $(,)?);*) => {
        pub(super) const CASES: &[super::Case] = &[$($(super::Case {
            name: stringify!($name),
            kind: ironwarp::FaultKind::$kind,
            launch: |fixed| {
                let launch = $name::grid($grid).block($block).shared_bytes(512);
                launch.launch(fixed, &mut [0; 512], &mut [0; 4])
            },
        }),*),*];
    };
}

use cases;

fn all() -> impl Iterator<Item = &'static Case> {
    [races::CASES, meetings::CASES, memory::CASES].into_iter().flatten()
}

fn me() -> usize {
    thread::thread_idx().x as usize
}

fn is_first() -> bool {
    me() == 0
}

#[track_caller]
fn lock(mutex: &AtomicU32) {
    while mutex.compare_exchange(0, 1, Ordering::Acquire, Ordering::Relaxed).is_err() {}
}

fn is_marked(Location { file, line, .. }: &Location) -> bool {
    let sources = [
        ("races.rs", include_str!("races.rs")),
        ("meetings.rs", include_str!("meetings.rs")),
        ("memory.rs", include_str!("memory.rs")),
    ];
    let source = sources.iter().find(|(name, _)| file.ends_with(name));
    source
        .and_then(|(_, text)| text.lines().nth(*line as usize - 1))
        .is_some_and(|it| it.ends_with('←'))
}

/// The outcome in the usual order, then under each of this many seeds.
fn outcomes(case: &Case, fixed: bool, seeds: u64) -> impl Iterator<Item = Result<()>> {
    let run = move || sim::with_checks(true, || (case.launch)(fixed));
    [run()].into_iter().chain((0..seeds).map(move |seed| sim::with_seed(seed, run)))
}

fn each_fault_is_found_in_any_order() -> Result<()> {
    for case in all() {
        // A spin takes a second to find.
        for outcome in outcomes(case, false, if case.kind == FaultKind::Deadlock { 1 } else { 20 })
        {
            assert!(outcome.is_err(), "nothing is found in `{}`", case.name);
            let fault = fault(outcome);
            assert_eq!((fault.kernel, fault.kind), (case.name, case.kind), "{fault}");
            let theirs = fault.other.as_ref().and_then(|it| it.location.as_ref());
            assert!(fault.location.iter().chain(theirs).all(is_marked), "{fault}");
            assert!(fault.location.is_some() || case.kind == FaultKind::Leak, "{fault}");
            if case.kind == FaultKind::Race {
                assert!(theirs.is_some() && fault.element.is_some(), "{fault}");
            }
        }
    }
    Ok(())
}

fn no_twin_is_reported_in_any_order() -> Result<()> {
    all().flat_map(|case| outcomes(case, true, 20)).collect()
}

fn each_twin_runs() -> Result<()> {
    all().try_for_each(|case| (case.launch)(true))
}

/// For `scripts/compare-sanitizer`: runs the faulty kernel that `SUITE_CASE` names, or lists them all.
fn run_named_faults() -> Result<()> {
    let Ok(name) = env::var("SUITE_CASE") else {
        all().for_each(|case| println!("{} {:?}", case.name, case.kind));
        return Ok(());
    };
    (all().find(|case| case.name == name).expect("a listed case").launch)(false)
}
