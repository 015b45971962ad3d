//! What can go wrong with code from elsewhere.

use super::Error;
use std::{
    io,
    path::{Path, PathBuf},
};

/// Why code could not be compiled, linked or called.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodeError {
    /// A file could not be read or written.
    #[error("cannot use `{}`: {description}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        description: String,
    },

    /// Some bytes are not what they were said to be.
    #[error("`{name}` is not {expected}")]
    #[non_exhaustive]
    Malformed {
        /// The file, or a name for what was in memory.
        name: String,
        /// What it should be.
        expected: &'static str,
    },

    /// NVRTC, `ptxas` or `nvlink` is needed, and was not found.
    #[error("cannot find {tool}: {advice}")]
    #[non_exhaustive]
    NoTool {
        /// Which.
        tool: &'static str,
        /// What to do.
        advice: String,
    },

    /// NVRTC refused CUDA C++.
    #[error("cannot compile `{name}`:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The file, or a name for what was in memory.
        name: String,
        /// NVRTC's own words.
        log: String,
    },

    /// PTX could not be assembled, or the parts could not be linked.
    #[error("cannot assemble and link {what}:\n{log}")]
    #[non_exhaustive]
    Link {
        /// The kernel or the module.
        what: String,
        /// The assembler's and the linker's own words.
        log: String,
    },

    /// A kernel calls a foreign function, for which the simulator has nothing to run.
    #[error(
        "cannot simulate `{kernel}`: give the foreign function `{function}` a `#[simulate(..)]`"
    )]
    #[non_exhaustive]
    NoStandIn {
        /// The kernel's name.
        kernel: &'static str,
        /// The function's symbol.
        function: &'static str,
    },

    /// A module has no kernel of that name.
    #[error("the module has no kernel `{name}`; C++ mangles a name unless it is `extern \"C\"`")]
    #[non_exhaustive]
    NoSuchKernel {
        /// The name that was asked for.
        name: String,
    },

    /// A foreign kernel's arguments do not match its parameters.
    #[error("`{kernel}` has parameters of {expected:?} bytes, and was given {found:?}")]
    #[non_exhaustive]
    Arguments {
        /// The kernel's name.
        kernel: &'static str,
        /// The size of each parameter.
        expected: Vec<usize>,
        /// The size of each argument, with a slice as two.
        found: Vec<usize>,
    },
}

impl CodeError {
    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::File { path: path.into(), description: error.to_string() }
    }
}

impl From<CodeError> for Error {
    fn from(error: CodeError) -> Self {
        Self::Code(Box::new(error))
    }
}
