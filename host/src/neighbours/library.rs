//! Calls into NVIDIA's libraries that compute, such as cuBLAS.

use crate::{
    capture,
    error::{CodeError, Result},
    gpu::Gpu,
    stream::Stream,
    submit::{Effect, Operation, Used},
};
use ironwarp_abi::Resources;
use std::{ffi::c_void, sync::LazyLock};

pub(super) struct Library {
    pub(super) name: &'static str,
    /// NVIDIA's Python package of it.
    pub(super) package: &'static str,
    /// cudarc would panic if it were missing.
    pub(super) is_present: LazyLock<bool>,
}

/// Whether a crate on the CPU stands in for the libraries.
pub(super) fn is_on_cpu(gpu: Gpu) -> bool {
    gpu.is_simulated() || gpu.is_emulated()
}

impl Library {
    pub(super) fn check_present(&self) -> Result<()> {
        if *self.is_present {
            return Ok(());
        }
        let advice = format!(
            "install the CUDA toolkit, or run `pip install {}` and add its `lib` folder to LD_LIBRARY_PATH",
            self.package
        );
        Err(CodeError::NoTool { tool: self.name, advice }.into())
    }
}

/// A graph holds only our own commands.
pub(super) fn check_not_capturing() -> Result<()> {
    capture::forbid("use another library")
}

/// Has `enqueue` put a library's work on the `CUstream` that it is given, which is this thread's default one on the
/// current device. It is ordered as a launch is, and poison follows the data.
pub(super) fn compute(
    spans: &[Used<'_>],
    mut enqueue: impl FnMut(*mut c_void) -> Result<()>,
) -> Result<()> {
    let stream = Stream::current()?;
    let track = stream.track();
    spans.iter().try_for_each(|&(span, mode)| span.allocation.check_use(track.gpu, mode))?;
    let effect = Effect::Compute { unordered: &[] };
    let in_context =
        |_| track.gpu.backend().with_context(&mut || enqueue(stream.as_raw())).map(|()| None);
    Operation { track: &track, needs: Resources::default(), effect }
        .queue(spans, in_context)
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::{LazyLock, Library};

    #[test]
    fn a_missing_library_says_how_to_install_it() {
        let library =
            Library { name: "cuFFT", package: "nvidia-cufft", is_present: LazyLock::new(|| false) };
        let message = library.check_present().unwrap_err().to_string();
        assert!(
            message.contains("cuFFT") && message.contains("`pip install nvidia-cufft`"),
            "{message}"
        );
    }
}
