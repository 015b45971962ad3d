//! A device's context: making it current, and noticing that it is lost.

use super::{
    driver::{Handle, check, output},
    sys::{self, CUcontext, CUresult},
};
use crate::{
    error::{DriverError, Error, Result},
    locks::lock,
};
use std::{
    ptr,
    sync::{Mutex, OnceLock},
};

/// After one of these, the driver fails every call until the process ends.
const FATAL: [CUresult; 15] = [
    CUresult::CONTAINED,
    CUresult::TENSOR_MEMORY_LEAK,
    CUresult::MPS_CLIENT_TERMINATED,
    CUresult::EXTERNAL_DEVICE,
    CUresult::ECC_UNCORRECTABLE,
    CUresult::ILLEGAL_ADDRESS,
    CUresult::LAUNCH_TIMEOUT,
    CUresult::CONTEXT_IS_DESTROYED,
    CUresult::ASSERT,
    CUresult::HARDWARE_STACK_ERROR,
    CUresult::ILLEGAL_INSTRUCTION,
    CUresult::MISALIGNED_ADDRESS,
    CUresult::INVALID_ADDRESS_SPACE,
    CUresult::INVALID_PC,
    CUresult::LAUNCH_FAILED,
];

pub(super) struct Context {
    pub(super) device: sys::CUdevice,
    device_name: String,
    /// Whether it is the one that other libraries share.
    is_primary: bool,
    /// Made when first needed, and never released.
    handle: OnceLock<Handle<CUcontext>>,
    lost: OnceLock<DriverError>,
}

/// The context that was current, if any was. Dropping it makes it so again.
struct Previous(CUcontext);

impl Drop for Previous {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it was current a moment ago.
            _ = unsafe { sys::cuCtxSetCurrent(self.0) };
        }
    }
}

/// This thread's former mode of capture. While it lasts, the thread may allocate and wait although another
/// library is capturing a graph. In the usual mode, the driver would spoil that capture.
struct Relaxed(u32);

impl Relaxed {
    fn new() -> Self {
        let mut relaxed = Self(sys::CU_STREAM_CAPTURE_MODE_RELAXED);
        relaxed.exchange();
        relaxed
    }

    fn exchange(&mut self) {
        // SAFETY: the call reads and writes the mode.
        _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.0) };
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        self.exchange();
    }
}

impl Context {
    pub(super) fn new(device: sys::CUdevice, name: &str, is_primary: bool) -> Self {
        let (handle, lost) = Default::default();
        Self { device, device_name: name.into(), is_primary, handle, lost }
    }

    #[inline]
    pub(super) fn handle(&self) -> Result<CUcontext> {
        self.handle.get().map_or_else(|| self.create(), |handle| Ok(handle.0))
    }

    #[cold]
    fn create(&self) -> Result<CUcontext> {
        static CREATING: Mutex<()> = Mutex::new(());
        let _only_creator = lock(&CREATING);
        if let Some(handle) = self.handle.get() {
            return Ok(handle.0);
        }
        let operation = format_args!("start the {}", self.device_name);
        // SAFETY: each call writes its output. Creating a context also pushes it.
        let context = unsafe {
            if self.is_primary {
                output(operation, |it| sys::cuDevicePrimaryCtxRetain(it, self.device))?
            } else {
                output(operation, |it| sys::cuCtxCreate_v2(it, 0, self.device))?;
                output(operation, |it| sys::cuCtxPopCurrent_v2(it))?
            }
        };
        Ok(self.handle.get_or_init(|| Handle(context)).0)
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(self.loss(cause)))
    }

    #[cold]
    fn loss(&self, cause: &DriverError) -> Error {
        Error::ContextLost { device: self.device_name.clone(), cause: Box::new(cause.clone()) }
    }

    /// Runs `body` with this context current, then puts back any other that was.
    pub(super) fn run<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_capturable(|| {
            let _mode = Relaxed::new();
            body()
        })
    }

    /// The same, more quickly, for calls that any capture allows.
    #[inline(always)]
    pub(super) fn run_capturable<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let _previous = if self.is_ready() { None } else { Some(self.enter()?) };
        body().map_err(|error| self.notice(error))
    }

    /// Whether it is current and whole.
    #[inline]
    fn is_ready(&self) -> bool {
        let mut current = ptr::null_mut();
        // SAFETY: the call writes its output, or leaves it null.
        _ = unsafe { sys::cuCtxGetCurrent(&mut current) };
        self.handle.get() == Some(&Handle(current)) && self.lost.get().is_none()
    }

    #[cold]
    fn enter(&self) -> Result<Previous> {
        self.check()?;
        let (operation, context) = ("select the device", self.handle()?);
        // SAFETY: the first call writes its output, and our context is never released.
        let entered = unsafe {
            output(operation, |it| sys::cuCtxGetCurrent(it)).and_then(|previous| {
                check(operation, sys::cuCtxSetCurrent(context)).map(|()| Previous(previous))
            })
        };
        entered.map_err(|error| self.notice(error))
    }

    #[cold]
    fn notice(&self, error: Error) -> Error {
        match error {
            Error::Driver(cause) if FATAL.iter().any(|&code| cause.code == Some(code.0)) => {
                self.loss(self.lost.get_or_init(|| *cause))
            }
            other => other,
        }
    }
}
