//! The devices, and which is current.

use crate::{
    Error, Result,
    backend::{self, Backend, Function},
    images, note,
    settings::{BackendChoice, Settings},
};
use ironwarp_abi::Record;
use std::{
    any::TypeId,
    cell::Cell,
    collections::HashMap,
    fmt,
    ops::Deref,
    ptr, slice,
    sync::{LazyLock, PoisonError, RwLock},
};

/// One device: a GPU, or one that the simulator plays.
#[derive(Clone, Copy)]
pub struct Gpu(&'static Device);

/// Lasts as long as the process, so that no kernel or buffer can outlive its context.
struct Device {
    ordinal: usize,
    backend: Box<dyn Backend>,
    functions: RwLock<HashMap<TypeId, &'static dyn Function>>,
}

thread_local! {
    static SCOPED: Cell<Option<Gpu>> = const { Cell::new(None) };
}

/// The devices. It is never empty, and derefs to a slice of them.
#[derive(Clone, Copy, Debug)]
pub struct Gpus(&'static [Gpu]);

/// The machine's GPUs, or simulated ones if it has none.
///
/// `IRONWARP_BACKEND=cuda` or `sim` overrides the choice. A driver that is present but fails is an
/// error, never a reason to simulate.
pub fn gpus() -> Result<Gpus> {
    static GPUS: LazyLock<Result<Gpus>> = LazyLock::new(discover);
    GPUS.clone()
}

fn discover() -> Result<Gpus> {
    let settings = Settings::from_environment()?;
    let simulated = || backend::sim::devices(settings.simulated_gpus);
    let backends = match settings.backend {
        Some(BackendChoice::Simulator) => simulated(),
        Some(BackendChoice::Cuda) => backend::cuda::devices()?,
        None => match backend::cuda::devices() {
            Err(Error::NoGpu { reason }) => {
                note(format_args!("{reason}, so kernels run on the CPU simulator"));
                simulated()
            }
            found => found?,
        },
    };
    let devices = backends.into_iter().enumerate().map(|(ordinal, backend)| {
        Gpu(Box::leak(Box::new(Device { ordinal, backend, functions: RwLock::default() })))
    });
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

    /// Its index in [`gpus`].
    pub fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    /// Its model, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &'static str {
        &self.backend().properties().name
    }

    /// Whether the CPU simulator plays it.
    pub fn is_simulated(&self) -> bool {
        self.backend().properties().simulated
    }

    /// Its memory in bytes.
    pub fn total_memory(&self) -> usize {
        self.backend().properties().total_memory
    }

    /// Runs `body` with this device current on this thread: buffers, streams and launches go to it.
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(Option<Gpu>);
        impl Drop for Restore {
            fn drop(&mut self) {
                SCOPED.set(self.0);
            }
        }
        let _restore = Restore(SCOPED.replace(Some(*self)));
        body()
    }

    pub(crate) fn backend(self) -> &'static dyn Backend {
        &*self.0.backend
    }

    /// The kernel's code on this device, loaded when it is first needed.
    pub(crate) fn function(self, record: &'static Record) -> Result<&'static dyn Function> {
        let functions = &self.0.functions;
        if let Some(&function) =
            functions.read().unwrap_or_else(PoisonError::into_inner).get(&record.id)
        {
            return Ok(function);
        }
        let loaded = self.backend().load(record, images::find(record)?)?;
        let mut functions = functions.write().unwrap_or_else(PoisonError::into_inner);
        Ok(*functions.entry(record.id).or_insert_with(|| Box::leak(loaded)))
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Gpu {}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {} ({})", self.ordinal(), self.name())
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
