//! Runs the tests, and shows as ignored those that this machine cannot run.

use ironwarp::{CodeError, Error, Gpu, KernelFault, ManagedBuffer, Result, foreign::Code};
use libtest_mimic::{Arguments, Trial};
use std::{
    cell::Cell,
    env,
    fmt::Display,
    process::{Command, ExitCode, Output},
};

const CHILD_VARIABLE: &str = "SUITE_CHILD";

thread_local! {
    static CURRENT: Cell<Option<&'static Test>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Nothing,
    Gpu,
    /// A device that runs PTX: a GPU, or the emulator.
    Ptx,
    Simulator,
    Emulator,
    /// A device that runs sm_90a, as the simulator does.
    Hopper,
    /// One that runs its PTX.
    HopperPtx,
    NoDriver,
    Ptxas,
    /// A device that runs PTX, or else `ptxas` and `nvlink` for the simulator to assemble with.
    Assembler,
    /// That, and NVRTC.
    Nvrtc,
    /// A device that runs PTX, and NVRTC.
    #[cfg_attr(debug_assertions, allow(dead_code))]
    RunsCuda,
    /// The same, on the emulator.
    #[cfg_attr(debug_assertions, allow(dead_code))]
    EmulatedCuda,
    /// An assembler that gives machine code, as the emulator's does not.
    MachineCode,
    /// A GPU, and `nvcc`.
    Nvcc,
    TwoDevices,
    /// A device with memory for buffers of several gibibytes.
    Room,
    /// That, on a GPU.
    GpuRoom,
    /// A GPU, and a `python3` with Numba and CuPy.
    Python,
    /// Two devices, of which the first can reach the second's memory.
    Peers,
    /// A GPU, and NCCL.
    #[allow(dead_code, reason = "the neighbours' tests share this file")]
    Nccl,
    /// A device that has managed memory, as one under WSL2 does not.
    Managed,
    /// That, and a second device.
    TwoManaged,
    NotLinux,
    /// An x86 CPU with `adcx`, `mulx` and `lzcnt`.
    #[cfg(target_arch = "x86_64")]
    #[allow(dead_code, reason = "the neighbours' tests share this file")]
    RecentCpu,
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

/// Whether the simulator or the emulator plays it, so that it has time only for small launches.
pub(crate) fn is_on_cpu(gpu: Gpu) -> bool {
    gpu.is_simulated() || gpu.is_emulated()
}

fn is_met(needs: Needs) -> bool {
    // If there is no device at all, the tests run and fail with the reason.
    let gpus = ironwarp::gpus().ok();
    let gpu = gpus.map(|gpus| gpus.current());
    let has = |tool| Command::new(tool).arg("--version").output().is_ok();
    match needs {
        Needs::Nothing | Needs::Parent => true,
        Needs::Gpu => gpu.is_none_or(|gpu| !is_on_cpu(gpu)),
        Needs::Ptx => gpu.is_none_or(|gpu| !gpu.is_simulated()),
        Needs::Emulator => gpu.is_none_or(|gpu| gpu.is_emulated()),
        Needs::Simulator => gpu.is_none_or(|gpu| gpu.is_simulated()),
        Needs::Hopper => gpu.is_none_or(|gpu| gpu.compute_capability().major == 9),
        Needs::HopperPtx => is_met(Needs::Hopper) && is_met(Needs::Ptx),
        Needs::NoDriver => {
            !std::path::Path::new("/proc/driver/nvidia").exists() && is_met(Needs::Simulator)
        }
        Needs::Ptxas => has("ptxas") && has("nvlink"),
        Needs::Assembler => is_met(Needs::Ptx) || is_met(Needs::Ptxas),
        Needs::MachineCode => is_met(Needs::Assembler) && !gpu.is_some_and(|gpu| gpu.is_emulated()),
        Needs::Nvrtc => {
            let compiled = gpu.map(|gpu| Code::cuda("").to_ptx(gpu.compute_capability()));
            let is_absent = matches!(compiled, Some(Err(Error::Code(it))) if matches!(*it, CodeError::NoTool { .. }));
            is_met(Needs::Assembler) && !is_absent
        }
        Needs::RunsCuda => is_met(Needs::Ptx) && is_met(Needs::Nvrtc),
        Needs::EmulatedCuda => is_met(Needs::Emulator) && is_met(Needs::Nvrtc),
        Needs::Nvcc => is_met(Needs::Gpu) && has("nvcc"),
        Needs::TwoDevices => gpus.is_none_or(|gpus| gpus.len() > 1),
        Needs::Peers => {
            gpus.is_none_or(|it| it.len() > 1 && it[0].can_access(it[1]).unwrap_or(true))
        }
        Needs::Python => {
            let mut python = Command::new("python3");
            python.args([
                "-c",
                "from importlib.util import find_spec as f; assert f('numba') and f('cupy')",
            ]);
            is_met(Needs::Gpu) && python.output().is_ok_and(|it| it.status.success())
        }
        Needs::GpuRoom => is_met(Needs::Gpu) && is_met(Needs::Room),
        Needs::Nccl => {
            // SAFETY: NVIDIA's library is safe to initialise.
            is_met(Needs::Gpu)
                && unsafe {
                    libloading::Library::new(
                        env::var_os("IRONWARP_NCCL").unwrap_or("libnccl.so.2".into()),
                    )
                }
                .is_ok()
        }
        Needs::Managed => !matches!(ManagedBuffer::<u8>::zeroed(1), Err(Error::Unsupported { .. })),
        Needs::TwoManaged => is_met(Needs::Managed) && is_met(Needs::TwoDevices),
        Needs::NotLinux => !cfg!(target_os = "linux"),
        #[cfg(target_arch = "x86_64")]
        Needs::RecentCpu => is_x86_feature_detected!("adx") && is_x86_feature_detected!("bmi2"),
        Needs::Room => gpu.is_none_or(|gpu| gpu.total_memory() > 12 << 30),
    }
}

pub(crate) fn run(modules: &[&'static [Test]]) -> ExitCode {
    let mut tests = modules.iter().copied().flatten();
    if let Ok(name) = env::var(CHILD_VARIABLE) {
        let child = tests.find(|test| test.name == name).expect("a listed child");
        return std::process::Termination::report((child.run)());
    }
    // SAFETY: no other thread has started.
    unsafe { env::set_var("IRONWARP_WARNINGS", "0") };
    let trials = tests.filter(|test| test.needs != Needs::Parent).map(|test| {
        let name = format!("{}::{}", test.module.split_once("::").unwrap().1, test.name);
        // A thread of its own, so that a fault which one test leaves cannot fail the next.
        let body = move || {
            CURRENT.set(Some(test));
            (test.run)()
        };
        let run = move || match std::thread::spawn(body).join() {
            Ok(result) => Ok(result?),
            Err(_) => Err("it panicked".into()),
        };
        Trial::test(name, run).with_ignored_flag(!is_met(test.needs))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// The command for a process of its own that runs the function called `name`.
pub(crate) fn command(name: &str) -> Command {
    let program = env::current_exe().unwrap().into_os_string();
    // Under an emulator such as qemu, a child needs that too.
    let runner =
        format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH.to_uppercase());
    let runner = env::var(runner).unwrap_or_default();
    let mut words = runner.split_whitespace().map(Into::into).chain([program]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command.env(CHILD_VARIABLE, name);
    command
}

/// Runs the function called `name` as a process of its own.
pub(crate) fn child(name: &str, environment: &[(&str, &str)]) -> Output {
    command(name).envs(environment.iter().copied()).output().unwrap()
}

/// Like [`child`], for one that must succeed. It returns what that printed.
#[track_caller]
pub(crate) fn alone(name: &str, environment: &[(&str, &str)]) -> Result<String> {
    let output = child(name, environment);
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout).unwrap())
}

/// Runs `body` alone in a new process of the calling test, with these settings and an empty cache.
///
/// The simulator assembles its kernels there, if the test needs that.
pub(crate) fn isolated(
    environment: &[(&str, &str)],
    body: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if env::var_os(CHILD_VARIABLE).is_some() {
        return body();
    }
    let (test, cache) =
        (CURRENT.get().expect("it is a test's own thread"), tempfile::tempdir().unwrap());
    let assembles = matches!(test.needs, Needs::Assembler | Needs::MachineCode | Needs::Nvrtc);
    let ours = [
        ("IRONWARP_CACHE_DIR", cache.path().to_str().unwrap()),
        ("IRONWARP_SIM_ASSEMBLE", if assembles { "sm_90" } else { "" }),
    ];
    alone(test.name, &[&ours, environment].concat()).map(drop)
}

#[track_caller]
pub(crate) fn assert_fails<T, E: Display>(result: Result<T, E>, text: &str) -> E {
    let Err(error) = result else { panic!("expected an error with `{text}`") };
    assert!(error.to_string().contains(text), "expected `{text}` in: {error}");
    error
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
