//! Runs a rustc command again, for unoptimised bitcode.
//!
//! The target and `-C metadata` stay the same, so layouts, symbols and `TypeId`s are the host's.

use crate::{
    error::{Error, Result},
    files,
    invocation::{Flag, Invocation, REPLAY_VARIABLE},
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

/// Options that only choose outputs or their form.
const DROPPED_OPTIONS: [&str; 6] =
    ["--emit", "--out-dir", "-o", "--error-format", "--json", "--cap-lints"];

/// Settings that shape the host's machine code but not what the program means.
const DROPPED_CODEGEN: [&str; 15] = [
    "codegen-units",
    "debuginfo",
    "embed-bitcode",
    "extra-filename",
    "incremental",
    "instrument-coverage",
    "linker-plugin-lto",
    "llvm-args",
    "lto",
    "passes",
    "profile-generate",
    "profile-use",
    "save-temps",
    "split-debuginfo",
    "strip",
];

pub(crate) struct Replay {
    /// The bitcode files.
    pub(crate) units: Vec<PathBuf>,
    /// The metadata file of every crate that rustc loaded.
    pub(crate) crates: Vec<PathBuf>,
}

/// Replays the crate that holds the kernels.
pub(crate) fn kernel_crate(invocation: &Invocation, directory: &Path) -> Result<Replay> {
    let mut command = command(invocation, directory);
    // At this level rustc instantiates generic code here rather than sharing a dependency's copy.
    command.arg("-Copt-level=3");
    // The search for host pointers needs types.
    command.arg("-Cdebuginfo=2");
    command.arg(joined("-Cincremental=", &directory.join("incremental")));
    // Without the second, rustc would run ThinLTO across the units.
    command.args(["-Ccodegen-units=256", "-Clto=off"]);
    // These symbols spell out generic arguments, by which formatters are recognised.
    command.arg("-Csymbol-mangling-version=v0");
    command.args(["-Zbinary-dep-depinfo", "--emit=dep-info"]);
    let units = run(command, directory)?;
    let dep_info = files::read(&directory.join(invocation.crate_name()).with_extension("d"))?;
    let is_crate = |path: &PathBuf| path.extension().is_some_and(|e| e == "rmeta" || e == "rlib");
    let mut crates: Vec<_> = prerequisites(&dep_info).filter(is_crate).collect();
    crates.dedup_by_key(|path| path.with_extension(""));
    Ok(Replay { units, crates })
}

/// Replays a dependency, given the directory and the environment that cargo built it in.
pub(crate) fn dependency(
    invocation: &Invocation,
    current_dir: &Path,
    environment: &[(String, String)],
    directory: &Path,
) -> Result<Vec<u8>> {
    let mut command = command(invocation, directory);
    let ours: Vec<_> = command.get_envs().map(|(name, _)| name.to_owned()).collect();
    command
        .envs(environment.iter().filter(|(name, _)| !ours.iter().any(|it| it == &**name)).cloned());
    command.current_dir(current_dir).arg("-Cdebuginfo=line-tables-only");
    // `RUSTC_BOOTSTRAP` changes the default scheme, and these symbols must be the real build's.
    if invocation.codegen("symbol-mangling-version").is_none() {
        let scheme = default_mangling(&invocation.rustc, directory)?;
        command.args(["-Zunstable-options", &format!("-Csymbol-mangling-version={scheme}")]);
    }
    bitcode(command, directory)
}

fn default_mangling(rustc: &Path, directory: &Path) -> Result<&'static str> {
    let source = directory.join("probe.rs");
    files::write_atomically(&source, b"pub static PROBE: u8 = 0;")?;
    let mut command = Command::new(rustc);
    command.arg(source).args(["--crate-type=lib", "--emit=llvm-ir=-", "--out-dir"]).arg(directory);
    let output = command.env_remove("CARGO_MAKEFLAGS").output().map_err(Error::io("run", rustc))?;
    Ok(if String::from_utf8_lossy(&output.stdout).contains("@_ZN5probe") { "legacy" } else { "v0" })
}

/// The command that replays `invocation` into `directory`.
pub(crate) fn command(invocation: &Invocation, directory: &Path) -> Command {
    let kept = |flag: &&Flag| {
        !DROPPED_OPTIONS.contains(&&*flag.name)
            && flag.codegen().is_none_or(|(key, _)| !DROPPED_CODEGEN.contains(&&*key))
    };
    let mut command = Command::new(&invocation.rustc);
    command.args(invocation.flags.iter().filter(kept).flat_map(Flag::words));
    // It defaults from the optimisation level, and `cfg(debug_assertions)` can change a layout.
    command.arg(format!("-Cdebug-assertions={}", invocation.debug_assertions()));
    command.args(["-Cno-prepopulate-passes", "--cap-lints=allow"]);
    // Jump threading copies barriers, as MIR has no notion of a convergent call.
    command.arg("-Zmir-enable-passes=-JumpThreading");
    // Every function of the real build must be in the bitcode, under its own name.
    command.args(["-Zinline-mir=no", "-Zcross-crate-inline-threshold=never"]);
    // These test only that unsafe code is sound, and would slow every kernel of a dev build.
    command.arg("-Zub-checks=no");
    command.arg("--out-dir").arg(directory);
    command.env("RUSTC_BOOTSTRAP", invocation.crate_name()).env(REPLAY_VARIABLE, "1");
    if !invocation.has("--crate-name") {
        command.arg("--crate-name").arg(invocation.crate_name());
    }
    // The jobserver's descriptors may be closed by now.
    command.env_remove("CARGO_MAKEFLAGS");
    command
}

/// Runs a replay that writes to `directory`, and returns its bitcode as one module.
pub(crate) fn bitcode(mut command: Command, directory: &Path) -> Result<Vec<u8>> {
    command.arg("-Ccodegen-units=1");
    let units = run(command, directory)?;
    files::read(units.first().ok_or_else(|| Error::Internal("rustc wrote no bitcode".into()))?)
}

fn run(mut command: Command, directory: &Path) -> Result<Vec<PathBuf>> {
    let is_bitcode = |path: &Path| path.extension().is_some_and(|extension| extension == "bc");
    files::create_dir(directory)?;
    files::sweep(directory, |path| !is_bitcode(path));
    let output =
        command.arg("--emit=llvm-bc").output().map_err(Error::io("run", command.get_program()))?;
    if !output.status.success() {
        return Err(Error::Replay(String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    Ok(files::children(directory).into_iter().filter(|path| is_bitcode(path)).collect())
}

fn joined(option: &str, path: &Path) -> OsString {
    [option.as_ref(), path.as_os_str()].into_iter().collect()
}

/// The inputs in a dep-info file, each of which has a rule of its own with no prerequisites.
pub(crate) fn prerequisites(dep_info: &[u8]) -> impl Iterator<Item = PathBuf> {
    let text = String::from_utf8_lossy(dep_info);
    let rules =
        text.lines().filter(|line| !line.starts_with('#')).filter_map(|l| l.strip_suffix(':'));
    rules.map(|path| PathBuf::from(path.replace("\\ ", " "))).collect::<Vec<_>>().into_iter()
}
