//! Assembles with the CUDA toolkit's programs, which need no GPU.

use super::{Assembler, Input, Kind};
use crate::{CodeError, ComputeCapability, Result, cache};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

pub(crate) struct Toolkit(pub(crate) ComputeCapability);

/// A private directory that is deleted on drop.
struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// What it printed, as `Ok` if it succeeded.
fn run(
    tool: &'static str,
    arguments: &[String],
    directory: &Path,
) -> Result<Result<String, String>> {
    let output =
        Command::new(tool).args(arguments).current_dir(directory).output().map_err(|error| {
            let advice = format!("IRONWARP_SIM_ASSEMBLE needs it on the path ({error})");
            CodeError::NoTool { tool, advice }
        })?;
    let text =
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    Ok(if output.status.success() { Ok(text) } else { Err(text) })
}

impl Assembler for Toolkit {
    fn target(&self) -> ComputeCapability {
        self.0
    }

    fn version(&self) -> Result<String> {
        let (Ok(text) | Err(text)) = run("ptxas", &["--version".into()], Path::new("/"))?;
        Ok(text)
    }

    fn link(
        &self,
        inputs: &[Input<'_>],
        max_registers: Option<u32>,
    ) -> Result<Result<Vec<u8>, String>> {
        let path = env::temp_dir().join(format!("ironwarp-{}", cache::unique_name()));
        cache::private_directory().create(&path).map_err(CodeError::file(&path))?;
        let scratch = Scratch(path);
        let exact = format!(".target {}a", self.0);
        let is_exact = inputs.iter().any(|it| String::from_utf8_lossy(&it.bytes).contains(&exact));
        let architecture = format!("-arch={}{}", self.0, if is_exact { "a" } else { "" });
        let mut link = vec![architecture.clone(), "-o=linked.cubin".into()];
        for (number, input) in inputs.iter().enumerate() {
            let mut name = format!("{number}.{}", input.kind.extension());
            let path = scratch.0.join(&name);
            fs::write(&path, &input.bytes).map_err(CodeError::file(&path))?;
            if input.kind == Kind::Ptx {
                let source = std::mem::replace(&mut name, format!("{number}.cubin"));
                let mut assemble =
                    vec![architecture.clone(), "-c".into(), format!("-o={name}"), source];
                assemble.extend(max_registers.map(|cap| format!("-maxrregcount={cap}")));
                if let Err(log) = run("ptxas", &assemble, &scratch.0)? {
                    return Ok(Err(log));
                }
            }
            link.push(name);
        }
        let linked = scratch.0.join("linked.cubin");
        Ok(match run("nvlink", &link, &scratch.0)? {
            Ok(_) => Ok(fs::read(&linked).map_err(CodeError::file(&linked))?),
            Err(log) => Err(log),
        })
    }
}
