//! File operations that say what failed, and that parallel builds can share.

use crate::error::{Error, Result};
use std::{
    fs,
    path::{Path, PathBuf},
    process,
    sync::LazyLock,
    time::{SystemTime, UNIX_EPOCH},
};
use xxhash_rust::xxh3::xxh3_128;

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

/// Tells a file from any other, and from any other version of itself, whatever its name is.
pub(crate) fn identity(path: &Path) -> Result<String> {
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(
        &fs::metadata(path).map_err(Error::io("inspect", path))?,
    );
    #[cfg(not(unix))]
    let inode = path.display();
    Ok(format!("{inode} {}", stamp(path)?))
}

/// What a directory holds, in order of name. Nothing, if it cannot be read.
pub(crate) fn children(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

/// A file name for what this compiler makes of `input`. Any other build of it gives another name.
pub(crate) fn key(input: &str) -> String {
    // Its version number does not change in a checkout, but the library that holds its code does.
    static COMPILER: LazyLock<String> = LazyLock::new(|| {
        let library = own_library().and_then(|path| Some((stamp(&path).ok()?, path)));
        library.map_or_else(|| format!("{:?}", SystemTime::now()), |library| format!("{library:?}"))
    });
    format!("{:032x}", xxh3_128(format!("{}\n{input}", *COMPILER).as_bytes()))
}

fn own_library() -> Option<PathBuf> {
    let here = (own_library as *const ()).addr();
    fs::read_to_string("/proc/self/maps").ok()?.lines().find_map(|line| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&here).then_some(line[line.find('/')?..].into())
    })
}

/// Writes a file so that a reader sees all of it or none.
pub(crate) fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let partial = path.with_extension(format!("{}.partial", process::id()));
    fs::write(&partial, contents).map_err(Error::io("write", &partial))?;
    fs::rename(&partial, path).map_err(Error::io("write", path))
}

/// Writes a file in place of all others of its kind in its directory.
pub(crate) fn supersede(path: &Path, contents: &[u8]) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    create_dir(directory)?;
    sweep(directory, |other| other == path || other.extension() != path.extension());
    write_atomically(path, contents)
}

/// Removes the files in `directory` that `keep` does not want. One left behind only takes space.
pub(crate) fn sweep(directory: &Path, keep: impl Fn(&Path) -> bool) {
    for path in children(directory).iter().filter(|path| !keep(path)) {
        _ = fs::remove_file(path);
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
