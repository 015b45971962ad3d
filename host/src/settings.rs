//! Environment variables.

use crate::{Error, Result};
use std::env;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BackendChoice {
    Cuda,
    Simulator,
}

pub(crate) struct Settings {
    pub(crate) backend: Option<BackendChoice>,
    pub(crate) simulated_gpus: u8,
    pub(crate) contexts_per_gpu: u8,
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Self> {
        let backend = read("IRONWARP_BACKEND", "`cuda` or `sim`", |value| match value {
            "cuda" => Some(BackendChoice::Cuda),
            "sim" => Some(BackendChoice::Simulator),
            _ => None,
        })?;
        let count = |variable| {
            read(variable, "a number from 1 to 64", |value| {
                value.parse().ok().filter(|count| (1..=64).contains(count))
            })
        };
        Ok(Self {
            backend,
            simulated_gpus: count("IRONWARP_SIM_GPUS")?.unwrap_or(2),
            contexts_per_gpu: count("IRONWARP_CONTEXTS_PER_GPU")?.unwrap_or(1),
        })
    }
}

/// An empty variable counts as unset.
fn read<T>(
    variable: &'static str,
    accepted: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let value = value.to_string_lossy().into_owned();
    parse(&value).map(Some).ok_or(Error::Setting { variable, value, accepted })
}
