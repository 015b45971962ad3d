//! File operations that say what failed, and that parallel builds can share.

use crate::error::{Error, Result};
use std::{
    fs,
    path::{Path, PathBuf},
    process,
    time::UNIX_EPOCH,
};

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::io("read", path))
}

pub(crate) fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(Error::io("create", path))
}

/// Changes whenever the file is rebuilt.
pub(crate) fn stamp(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path).map_err(Error::io("inspect", path))?;
    let modified = metadata.modified().map_err(Error::io("inspect", path))?;
    let nanoseconds = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    Ok(format!("{nanoseconds:x}-{:x}", metadata.len()))
}

/// Writes a file so that a reader sees all of it or none.
pub(crate) fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let partial = path.with_extension(format!("{}.partial", process::id()));
    fs::write(&partial, contents).map_err(Error::io("write", &partial))?;
    fs::rename(&partial, path).map_err(Error::io("write", path))
}

/// Removes the files in `directory` that `keep` does not want. One left behind only takes space.
pub(crate) fn sweep(directory: &Path, keep: impl Fn(&Path) -> bool) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if !keep(&entry.path()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// A directory for this process alone, removed on drop.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(crate) fn new(parent: &Path, purpose: &str) -> Result<Self> {
        let path = parent.join(format!("{purpose}-{}", process::id()));
        _ = fs::remove_dir_all(&path);
        create_dir(&path).map(|()| Self(path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
