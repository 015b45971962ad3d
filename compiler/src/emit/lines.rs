//! Source lines in the PTX, for NVIDIA's tools.

use crate::{
    error::{Error, Result},
    llvm::{Frame, Instruction, Module},
    symbol,
};
use ironwarp_abi::LINE_DIRECTIVE;
use std::{collections::BTreeSet, env, path::PathBuf};

pub(crate) const VARIABLE: &str = "IRONWARP_LINE_INFO";

/// Chooses each instruction's line.
pub(crate) struct Lines {
    /// The folders of ironwarp's own source.
    ours: BTreeSet<PathBuf>,
}

impl Lines {
    /// `None` unless they are wanted. The module must still have all of its debug information.
    pub(crate) fn of(program: &Module<'_>) -> Result<Option<Self>> {
        match env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().as_ref() {
            "" | "0" => return Ok(None),
            "1" => {}
            other => {
                return Err(Error::Setting(format!(
                    "{VARIABLE} is `{other}`, but must be `0` or `1`"
                )));
            }
        }
        let is_ours = |frame: &Frame| {
            let path = symbol::path(&frame.symbol);
            ["ironwarp_device::", "ironwarp_abi::"]
                .iter()
                .any(|it| path.trim_start_matches('<').starts_with(it))
        };
        let first_frames = program
            .functions()
            .filter_map(|it| it.instructions().into_iter().flat_map(Instruction::frames).next());
        let in_our_files = first_frames.filter(|it| is_ours(it) && it.library_path().is_none());
        Ok(Some(Self {
            ours: in_our_files.filter_map(|it| Some(it.path().parent()?.to_owned())).collect(),
        }))
    }

    /// The innermost line that the user wrote. One inside `Slot::get` or an iterator would tell them nothing.
    pub(super) fn choose(&self, instruction: Instruction<'_>) -> Option<Frame> {
        let is_ours =
            |frame: &Frame| self.ours.iter().any(|folder| frame.path().starts_with(folder));
        instruction
            .frames()
            .into_iter()
            .rfind(|it| it.line != 0 && it.library_path().is_none() && !is_ours(it))
    }
}

/// Whether a line of PTX is there only to say where others come from.
pub(super) fn is_annotation(line: &str) -> bool {
    [LINE_DIRECTIVE, "\t.file\t", "$L__tmp", "$L__func_"].iter().any(|it| line.starts_with(it))
}
