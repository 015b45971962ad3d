//! Runs the tests, and shows as ignored those that this machine cannot run.

use ironwarp::{Error, KernelFault, Result};
use libtest_mimic::{Arguments, Trial};
use std::{
    env,
    process::{Command, ExitCode, Output},
};

const CHILD_VARIABLE: &str = "SUITE_CHILD";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Nothing,
    Gpu,
    Simulator,
    NoDriver,
    Ptxas,
    TwoDevices,
    /// A device with memory for buffers of several gibibytes.
    Room,
    /// It is not a test, but the `main` of a process that a test starts.
    Parent,
}

pub(crate) struct Test {
    pub(crate) module: &'static str,
    pub(crate) name: &'static str,
    pub(crate) needs: Needs,
    pub(crate) run: fn() -> Result<()>,
}

/// Lists a module's tests. One that is left out is dead code, which the lints refuse.
macro_rules! tests {
    ($($name:ident $(: $needs:ident)?),* $(,)?) => {
        pub(crate) const TESTS: &[crate::harness::Test] = &[$(crate::harness::Test {
            module: module_path!(),
            name: stringify!($name),
            needs: [$(crate::harness::Needs::$needs,)? crate::harness::Needs::Nothing][0],
            run: $name,
        }),*];
    };
}

pub(crate) use tests;

fn is_met(needs: Needs) -> bool {
    // If there is no device at all, the tests run and fail with the reason.
    let gpus = ironwarp::gpus().ok();
    let gpu = gpus.map(|gpus| gpus.current());
    match needs {
        Needs::Nothing | Needs::Parent => true,
        Needs::Gpu => gpu.is_none_or(|gpu| !gpu.is_simulated()),
        Needs::Simulator => gpu.is_none_or(|gpu| gpu.is_simulated()),
        Needs::NoDriver => {
            !std::path::Path::new("/proc/driver/nvidia").exists() && is_met(Needs::Simulator)
        }
        Needs::Ptxas => Command::new("ptxas").arg("--version").output().is_ok(),
        Needs::TwoDevices => gpus.is_none_or(|gpus| gpus.len() > 1),
        Needs::Room => gpu.is_none_or(|gpu| gpu.total_memory() > 12 << 30),
    }
}

pub(crate) fn run(modules: &[&'static [Test]]) -> ExitCode {
    let mut tests = modules.iter().copied().flatten();
    if let Ok(name) = env::var(CHILD_VARIABLE) {
        let child = tests.find(|test| test.name == name).expect("a listed child");
        return std::process::Termination::report((child.run)());
    }
    let trials = tests.filter(|test| test.needs != Needs::Parent).map(|test| {
        let name = format!("{}::{}", test.module.trim_start_matches("suite::"), test.name);
        // A thread of its own, so that a fault which one test leaves cannot fail the next.
        let run = || match std::thread::spawn(test.run).join() {
            Ok(result) => Ok(result?),
            Err(_) => Err("it panicked".into()),
        };
        Trial::test(name, run).with_ignored_flag(!is_met(test.needs))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// Runs the function called `name` as a process of its own.
pub(crate) fn child(name: &str, environment: &[(&str, &str)]) -> Output {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(CHILD_VARIABLE, name).envs(environment.iter().copied()).output().unwrap()
}

#[track_caller]
pub(crate) fn fault<T>(result: Result<T>) -> KernelFault {
    match result {
        Err(Error::Kernel(fault)) => *fault,
        Err(other) => panic!("expected a kernel's fault, not: {other}"),
        Ok(_) => panic!("expected a kernel's fault"),
    }
}

/// `f(0)` to `f(len - 1)`.
pub(crate) fn table<T>(len: usize, f: impl FnMut(usize) -> T) -> Vec<T> {
    (0..len).map(f).collect()
}
