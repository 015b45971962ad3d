//! Bitcode for a dependency's functions that are neither generic nor inline.
//!
//! It comes from a replay of that dependency, and is kept until the dependency is rebuilt.

use super::{
    cargo::{self, Unit},
    defines_any, sysroot,
};
use crate::{
    error::{Error, Result},
    files::{self, Scratch},
    invocation::Invocation,
    llvm::{Context, Module},
    replay, symbol,
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

pub(super) struct Dependencies<'a> {
    invocation: &'a Invocation,
    crates: Vec<PathBuf>,
    planner: cargo::Planner<'a>,
    /// The bitcode of each crate that has been tried, by its file.
    bitcode: HashMap<PathBuf, Option<Vec<u8>>>,
    obstacle: Option<String>,
}

/// The name of the build that made a crate's file: `libm-4a2f…` for `liblibm-4a2f….rmeta`.
pub(super) fn unit_name(file: &Path) -> &str {
    let stem = file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    stem.strip_prefix("lib").unwrap_or(stem)
}

pub(super) fn crate_name(file: &Path) -> &str {
    unit_name(file).split('-').next().unwrap_or_default()
}

impl<'a> Dependencies<'a> {
    pub(super) fn new(invocation: &'a Invocation, crates: Vec<PathBuf>) -> Self {
        let planner = cargo::Planner::new(invocation);
        Self { invocation, crates, planner, bitcode: HashMap::new(), obstacle: None }
    }

    pub(super) fn into_obstacle(self) -> Option<String> {
        self.obstacle
    }

    pub(super) fn library_defining<'c>(
        &mut self,
        context: &'c Context,
        wanted: &[String],
    ) -> Result<Option<Module<'c>>> {
        if wanted.is_empty() {
            return Ok(None);
        }
        for file in self.candidates(wanted) {
            if !self.bitcode.contains_key(&file) {
                let bitcode = self.load(&file).inspect_err(|error| {
                    let name = crate_name(&file);
                    self.obstacle.get_or_insert(format!("no GPU code for crate `{name}`: {error}"));
                });
                self.bitcode.insert(file.clone(), bitcode.ok());
            }
            if let Some(bitcode) = &self.bitcode[&file] {
                let module = context.open_lazily(bitcode)?;
                if defines_any(&module, wanted) {
                    return Ok(Some(module));
                }
            }
        }
        Ok(None)
    }

    /// The crates that may define a wanted symbol, likeliest first. A wrong guess only costs time.
    fn candidates(&self, wanted: &[String]) -> Vec<PathBuf> {
        let paths: Vec<_> = wanted.iter().map(|name| symbol::path(name)).collect();
        let is_named = |file: &Path| {
            let prefix = format!("{}::", crate_name(file));
            let mut words =
                paths.iter().flat_map(|path| path.split(['<', '>', ' ', '&', '(', '[', '*']));
            words.any(|word| word.starts_with(&prefix))
        };
        // With pipelining, cargo starts us before a dependency's archive is up to date.
        let may_define = |file: &Path| {
            let archive = file.with_extension("rlib");
            let modified = |path: &Path| path.metadata().and_then(|data| data.modified()).ok();
            if modified(&archive) < modified(file) {
                return wanted.iter().any(|name| symbol::is_rust(name));
            }
            sysroot::symbols(&archive).iter().any(|(name, _)| wanted.contains(name))
        };
        let (mut named, others): (Vec<_>, Vec<_>) =
            self.crates.iter().cloned().partition(|file| is_named(file));
        named.extend(others.into_iter().filter(|file| may_define(file)));
        named
    }

    fn load(&mut self, file: &Path) -> Result<Vec<u8>> {
        let directory = file.with_file_name("ironwarp").join("dependencies").join(unit_name(file));
        let stamp = files::stamp(&file.with_extension("rmeta")).or_else(|_| files::stamp(file))?;
        let cached = directory.join(files::key(&stamp)).with_extension("bc");
        if let Ok(bitcode) = files::read(&cached) {
            return Ok(bitcode);
        }
        let scratch = Scratch::new(&self.invocation.work_dir(), "dependency")?;
        let Unit { invocation, directory: cwd, environment } =
            self.planner.unit(unit_name(file)).map_err(Error::Setting)?;
        let bitcode = replay::dependency(invocation, cwd, environment, scratch.path())?;
        files::supersede(&cached, &bitcode)?;
        Ok(bitcode)
    }
}
