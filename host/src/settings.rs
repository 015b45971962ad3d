//! Environment variables. They are read once, when first needed.

use crate::{
    error::{Error, Result},
    gpu::ComputeCapability,
};
use std::{env, path::PathBuf, sync::LazyLock, time::Duration};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BackendChoice {
    Cuda,
    Simulator,
    Emulator,
}

pub(crate) struct Settings {
    pub(crate) backend: Option<BackendChoice>,
    pub(crate) simulated_gpus: u8,
    /// What the simulated devices, in turn, assemble their kernels for.
    pub(crate) simulated_targets: Vec<ComputeCapability>,
    pub(crate) simulator_checks: Option<bool>,
    pub(crate) simulator_seed: Option<u64>,
    #[cfg_attr(not(feature = "emulator"), allow(dead_code))]
    pub(crate) emulator_timeout: Duration,
    pub(crate) warns: bool,
    pub(crate) profiles: bool,
    #[cfg(any(feature = "cudarc", feature = "pyo3"))]
    pub(crate) launches_block: bool,
    pub(crate) contexts_per_gpu: u8,
    pub(crate) heap_bytes: usize,
    pub(crate) heap_statistics: bool,
    pub(crate) cache_directory: Option<PathBuf>,
    pub(crate) cache_bytes: usize,
    pub(crate) nvrtc: Option<PathBuf>,
    #[cfg(feature = "nccl")]
    pub(crate) nccl: Option<PathBuf>,
    #[cfg(feature = "nccl")]
    pub(crate) nccl_timeout: Duration,
}

pub(crate) fn get() -> Result<&'static Settings> {
    static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(from_environment);
    SETTINGS.as_ref().map_err(Error::clone)
}

fn from_environment() -> Result<Settings> {
    let backend = read("IRONWARP_BACKEND", "`cuda`, `sim` or `ptx`", |value| match value {
        "cuda" => Some(BackendChoice::Cuda),
        "sim" => Some(BackendChoice::Simulator),
        "ptx" => Some(BackendChoice::Emulator),
        _ => None,
    })?;
    let count = |variable| {
        read(variable, "a number from 1 to 64", |value| {
            value.parse().ok().filter(|count| (1..=64).contains(count))
        })
    };
    let bytes =
        |variable| read(variable, "a number of bytes, which may end in `K`, `M` or `G`", size);
    let switch = |variable| {
        read(variable, "`0` or `1`", |value| ["0", "1"].contains(&value).then_some(value == "1"))
    };
    let seconds = |variable| {
        read(variable, "a number of seconds above 0", |value| {
            Duration::try_from_secs_f64(value.parse().ok()?).ok().filter(|it| !it.is_zero())
        })
    };
    let targets = read("IRONWARP_SIM_ASSEMBLE", "a list such as `sm_80,sm_90`", |value| {
        value.split(',').map(generation).collect()
    })?;
    Ok(Settings {
        backend,
        simulated_gpus: count("IRONWARP_SIM_GPUS")?.unwrap_or(2),
        simulated_targets: targets.unwrap_or_default(),
        simulator_checks: switch("IRONWARP_SIM_CHECK")?,
        simulator_seed: read("IRONWARP_SIM_SEED", "a whole number below 2^64", |value| {
            value.parse().ok()
        })?,
        emulator_timeout: seconds("IRONWARP_PTX_TIMEOUT")?.unwrap_or(Duration::from_secs(30)),
        warns: switch("IRONWARP_WARNINGS")?.unwrap_or(true),
        profiles: switch("IRONWARP_PROFILE")?.unwrap_or(false),
        #[cfg(any(feature = "cudarc", feature = "pyo3"))]
        launches_block: env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|it| it == "1"),
        contexts_per_gpu: count("IRONWARP_CONTEXTS_PER_GPU")?.unwrap_or(1),
        heap_bytes: bytes("IRONWARP_HEAP_BYTES")?.unwrap_or(64 << 20),
        heap_statistics: switch("IRONWARP_NRT_STATS")?.unwrap_or(false),
        cache_directory: path("IRONWARP_CACHE_DIR"),
        cache_bytes: bytes("IRONWARP_CACHE_BYTES")?.unwrap_or(256 << 20),
        nvrtc: path("IRONWARP_NVRTC"),
        #[cfg(feature = "nccl")]
        nccl: path("IRONWARP_NCCL"),
        #[cfg(feature = "nccl")]
        nccl_timeout: seconds("IRONWARP_NCCL_TIMEOUT")?.unwrap_or(Duration::from_secs(300)),
    })
}

fn size(text: &str) -> Option<usize> {
    let units = [('K', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
    let scaled =
        units.into_iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)));
    let (number, unit) = scaled.unwrap_or((text, 1));
    number.parse::<usize>().ok()?.checked_mul(unit)
}

fn generation(text: &str) -> Option<ComputeCapability> {
    let number: u32 = text.strip_prefix("sm_")?.parse().ok()?;
    Some(ComputeCapability { major: number / 10, minor: number % 10 })
}

/// An empty variable counts as unset.
pub(crate) fn path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn read<T>(
    variable: &'static str,
    accepted: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let Some(value) = path(variable) else { return Ok(None) };
    let value = value.to_string_lossy().into_owned();
    parse(&value).map(Some).ok_or(Error::Setting { variable, value, accepted })
}
