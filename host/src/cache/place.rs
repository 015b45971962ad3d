//! Finds a directory for the cache.

use crate::settings;
use std::{
    env,
    fs::DirBuilder,
    path::{self, Path, PathBuf},
};

/// The first that can be written of the one that the user chose and the user's own.
pub(super) fn find(chosen: Option<&Path>) -> Option<PathBuf> {
    let is_usable = |path: &&Path| {
        DirBuilder::new().recursive(true).create(path).is_ok() && os::is_writable(path)
    };
    let is_private = |path: &PathBuf| {
        private_directory().recursive(true).create(path).is_ok()
            && os::is_private(path)
            && os::is_writable(path)
    };
    let homes = [settings::path("XDG_CACHE_HOME"), env::home_dir().map(|home| home.join(".cache"))];
    let homes =
        homes.into_iter().flatten().filter(|it| it.is_absolute()).map(|it| it.join("ironwarp"));
    let mut own = homes.chain([env::temp_dir().join(os::temporary_name())]);
    path::absolute(chosen.filter(is_usable).map(Path::to_owned).or_else(|| own.find(is_private))?)
        .ok()
}

/// Makes directories that only this user can enter.
pub(crate) fn private_directory() -> DirBuilder {
    let mut builder = DirBuilder::new();
    os::restrict(&mut builder);
    builder
}

#[cfg(unix)]
mod os {
    use std::{
        ffi::CString,
        fs::DirBuilder,
        os::unix::{
            ffi::OsStrExt,
            fs::{DirBuilderExt, MetadataExt},
        },
        path::Path,
    };

    fn user() -> u32 {
        // SAFETY: it cannot fail.
        unsafe { libc::geteuid() }
    }

    pub(super) fn temporary_name() -> String {
        format!("ironwarp-cache-{}", user())
    }

    pub(super) fn restrict(builder: &mut DirBuilder) {
        builder.mode(0o700);
    }

    /// Anyone else who could write an entry could choose what this user's kernels do.
    pub(super) fn is_private(path: &Path) -> bool {
        path.symlink_metadata()
            .is_ok_and(|it| it.is_dir() && it.uid() == user() && it.mode() & 0o077 == 0)
    }

    /// It asks rather than tries, as a hit writes nothing.
    pub(super) fn is_writable(path: &Path) -> bool {
        let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return false };
        // SAFETY: the path ends in NUL.
        unsafe { libc::access(path.as_ptr(), libc::W_OK | libc::X_OK) == 0 }
    }
}

/// There, the home and the temporary directory are each user's own.
#[cfg(not(unix))]
mod os {
    use std::{fs::DirBuilder, path::Path};

    pub(super) fn temporary_name() -> String {
        "ironwarp-cache".into()
    }

    pub(super) fn restrict(_: &mut DirBuilder) {}

    pub(super) fn is_private(_: &Path) -> bool {
        true
    }

    pub(super) fn is_writable(path: &Path) -> bool {
        path.metadata().is_ok_and(|it| !it.permissions().readonly())
    }
}
