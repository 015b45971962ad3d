//! Source lines in the PTX, for NVIDIA's tools.

use crate::{
    error::{Error, Result},
    llvm::{Frame, Instruction},
    symbol,
};
use ironwarp_abi::LINE_DIRECTIVE;
use std::env;

pub(crate) const VARIABLE: &str = "IRONWARP_LINE_INFO";

pub(crate) fn are_wanted() -> Result<bool> {
    match env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().as_ref() {
        "" | "0" => Ok(false),
        "1" => Ok(true),
        other => Err(Error::Setting(format!("{VARIABLE} is `{other}`, but must be `0` or `1`"))),
    }
}

/// The innermost line that the user wrote. One inside `Slot::get` or an iterator would tell them nothing.
pub(super) fn users_frame(instruction: Instruction<'_>) -> Option<Frame> {
    let is_ours = |frame: &Frame| {
        let path = symbol::path(&frame.symbol);
        ["ironwarp_device::", "ironwarp_abi::"]
            .iter()
            .any(|it| path.trim_start_matches('<').starts_with(it))
    };
    instruction
        .frames()
        .into_iter()
        .rfind(|it| it.line != 0 && it.library_path().is_none() && !is_ours(it))
}

/// Whether a line of PTX is there only to say where others come from.
pub(super) fn is_annotation(line: &str) -> bool {
    [LINE_DIRECTIVE, "\t.file\t", "$L__tmp", "$L__func_"].iter().any(|it| line.starts_with(it))
}
