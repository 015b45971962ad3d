//! Finds the devices, and knows which is current.

use super::install;
use crate::{
    backend::{self, cuda::Driver},
    error::{Error, Result},
    gpu::Gpu,
    note::note,
    settings::{self, BackendChoice},
};
use std::{cell::Cell, ops::Deref, slice, sync::LazyLock};

thread_local! {
    static SCOPED: Cell<Option<Gpu>> = const { Cell::new(None) };
}

/// The devices. It is never empty, and derefs to a slice of them.
#[derive(Clone, Copy, Debug)]
pub struct Gpus(&'static [Gpu]);

/// The machine's GPUs, or simulated ones if it has none.
///
/// `IRONWARP_BACKEND=cuda`, `sim` or `ptx` overrides the choice. A driver that is present but fails is an
/// error, never a reason to simulate.
pub fn gpus() -> Result<Gpus> {
    static GPUS: LazyLock<Result<Gpus>> = LazyLock::new(discover);
    GPUS.clone()
}

/// The device at `ordinal` in [`gpus`], or an error that says how many there are.
pub fn gpu(ordinal: usize) -> Result<Gpu> {
    let gpus = gpus()?;
    gpus.get(ordinal).copied().ok_or(Error::NoSuchDevice { ordinal, count: gpus.len() })
}

/// One more device, which the simulator plays even on a machine with a GPU. It is not in [`gpus`].
///
/// Its buffers and a real GPU's cannot be copied to each other, other than through the host.
pub fn simulator() -> Result<Gpu> {
    static SIMULATOR: LazyLock<Result<Gpu>> =
        LazyLock::new(|| Ok(install(gpus()?.len(), backend::sim::device(u8::MAX, None))));
    SIMULATOR.clone()
}

fn discover() -> Result<Gpus> {
    let settings = settings::get()?;
    let simulated = || {
        let mut targets = settings.simulated_targets.iter().copied().cycle();
        (0..settings.simulated_gpus)
            .map(|number| backend::sim::device(number, targets.next()))
            .collect()
    };
    let through = |driver| backend::cuda::devices(driver, settings.contexts_per_gpu);
    let backends = match settings.backend {
        Some(BackendChoice::Simulator) => simulated(),
        Some(BackendChoice::Cuda) => through(Driver::Nvidia)?,
        #[cfg(feature = "emulator")]
        Some(BackendChoice::Emulator) => through(Driver::Emulator)?,
        #[cfg(not(feature = "emulator"))]
        Some(BackendChoice::Emulator) => {
            let accepted = "`cuda` or `sim`, unless ironwarp is built with its `emulator` feature";
            return Err(Error::Setting {
                variable: "IRONWARP_BACKEND",
                value: "ptx".into(),
                accepted,
            });
        }
        None => match through(Driver::Nvidia) {
            Err(Error::NoGpu { reason }) => {
                note(format_args!("{reason}, so kernels run on the CPU simulator"));
                simulated()
            }
            found => found?,
        },
    };
    let devices = backends.into_iter().enumerate().map(|(ordinal, it)| install(ordinal, it));
    Ok(Gpus(devices.collect::<Vec<_>>().leak()))
}

impl Gpus {
    /// The device of this thread's innermost [`Gpu::scope`], or else the first.
    pub fn current(&self) -> Gpu {
        SCOPED.get().unwrap_or(self.0[0])
    }
}

impl Deref for Gpus {
    type Target = [Gpu];

    fn deref(&self) -> &[Gpu] {
        self.0
    }
}

impl IntoIterator for Gpus {
    type Item = Gpu;
    type IntoIter = std::iter::Copied<slice::Iter<'static, Gpu>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().copied()
    }
}

impl<'a> IntoIterator for &'a Gpus {
    type Item = &'a Gpu;
    type IntoIter = slice::Iter<'a, Gpu>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl Gpu {
    pub(crate) fn current() -> Result<Self> {
        Ok(gpus()?.current())
    }

    /// Runs `body` with this device current on this thread: buffers, streams and launches go to it.
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let _current = self.enter();
        body()
    }

    pub(crate) fn enter(self) -> Current {
        Current { former: SCOPED.replace(Some(self)) }
    }
}

/// Keeps a device current until it is dropped.
pub(crate) struct Current {
    former: Option<Gpu>,
}

impl Drop for Current {
    fn drop(&mut self) {
        SCOPED.set(self.former);
    }
}
