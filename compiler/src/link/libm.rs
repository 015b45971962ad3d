//! Builds the `libm` crate as the maths library, for machines without libdevice.
//!
//! It is built afresh from the source that cargo fetched, not replayed: the program's own build of
//! it may have overflow checks or x86 assembly, and none of its symbols need match.

use super::dependencies::{crate_name, unit_name};
use crate::{
    error::{Error, Result},
    files::{self, Scratch},
    invocation::Invocation,
    replay,
};
use std::path::{Path, PathBuf};

pub(super) fn bitcode(invocation: &Invocation, crates: &[PathBuf]) -> Result<Vec<u8>> {
    let mut builds = crates.iter().filter(|file| crate_name(file) == "libm");
    let (file, root) =
        builds.find_map(|file| Some((file, source_root(file)?))).ok_or_else(|| {
            Error::Setting("cannot find libdevice, or the source of the `libm` crate".into())
        })?;
    let directory = file.with_file_name("ironwarp").join("maths").join(unit_name(file));
    let cached = directory.join(files::key(&files::stamp(&root)?)).with_extension("bc");
    if let Ok(bitcode) = files::read(&cached) {
        return Ok(bitcode);
    }
    let options =
        ["--crate-name=libm", "--crate-type=rlib", "--edition=2021", "-O", "-Clink-dead-code"];
    let target = invocation.values("--target").map(|target| format!("--target={target}"));
    let words =
        options.map(str::to_owned).into_iter().chain(target).chain([root.to_string_lossy().into()]);
    let build = Invocation::parse(invocation.rustc.clone(), words)?;
    let scratch = Scratch::new(&invocation.work_dir(), "libm")?;
    let bitcode = replay::bitcode(replay::command(&build, scratch.path()), scratch.path())
        .map_err(|error| Error::Internal(format!("cannot build `libm`: {error}")))?;
    files::supersede(&cached, &bitcode)?;
    Ok(bitcode)
}

/// The `lib.rs` of a build of `libm` 0.2, which is the first input in its dep-info file.
fn source_root(file: &Path) -> Option<PathBuf> {
    let dep_info = files::read(&file.with_file_name(unit_name(file)).with_extension("d")).ok()?;
    let root = replay::prerequisites(&dep_info).next()?;
    root.with_file_name("libm_helper.rs").is_file().then_some(root)
}
