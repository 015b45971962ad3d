//! NCCL itself, which is loaded when it is first needed.
//!
//! cudarc's bindings fix its version for the whole program, and look only for a name that few installations have.

#![allow(non_snake_case)]

use super::member::Abortable;
use crate::{
    device::gpus,
    error::{CodeError, Error, Result},
    gpu::Gpu,
    locks::lock,
    settings,
};
use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
    sync::{LazyLock, Mutex, TryLockError},
};

/// An `ncclUniqueId`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct UniqueId(pub(super) [u8; 128]);

/// An `ncclComm_t`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Raw(*mut c_void);

// SAFETY: NCCL lets any one thread at a time use it, which `Session` sees to.
unsafe impl Send for Raw {}
// SAFETY: as for `Send`.
unsafe impl Sync for Raw {}

/// An `ncclResult_t`.
#[must_use]
#[repr(transparent)]
pub(super) struct Status(c_int);

type Memory = *mut c_void;
type Stream = *mut c_void;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        pub(super) struct Nccl {
            $(pub(super) $name: unsafe extern "C" fn($($parameter: $type),*) -> $result,)*
            /// It is new in version 2.28.
            revoke: Option<unsafe extern "C" fn(Raw, flags: c_int) -> Status>,
            _library: Library,
        }

        impl Nccl {
            fn open(path: &std::path::Path) -> Result<Self, libloading::Error> {
                // SAFETY: NVIDIA's library is safe to initialise, and these are its functions' signatures.
                unsafe {
                    let library = Library::new(path)?;
                    let revoke = library.get("ncclCommRevoke").ok().map(|it| *it);
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* revoke, _library: library })
                }
            }
        }
    };
}

functions! {
    fn ncclGetErrorString(status: Status) -> *const c_char;
    fn ncclGetUniqueId(id: *mut UniqueId) -> Status;
    fn ncclCommInitRank(raw: *mut Raw, ranks: c_int, id: UniqueId, rank: c_int) -> Status;
    fn ncclCommGetAsyncError(raw: Raw, status: *mut Status) -> Status;
    fn ncclCommAbort(raw: Raw) -> Status;
    fn ncclCommDestroy(raw: Raw) -> Status;
    fn ncclGroupStart() -> Status;
    fn ncclGroupEnd() -> Status;
    fn ncclAllReduce(from: Memory, to: Memory, len: usize, element: c_int, reduction: c_int, raw: Raw, stream: Stream) -> Status;
    fn ncclReduceScatter(from: Memory, to: Memory, len: usize, element: c_int, reduction: c_int, raw: Raw, stream: Stream) -> Status;
    fn ncclBroadcast(from: Memory, to: Memory, len: usize, element: c_int, root: c_int, raw: Raw, stream: Stream) -> Status;
    fn ncclAllGather(from: Memory, to: Memory, len: usize, element: c_int, raw: Raw, stream: Stream) -> Status;
    fn ncclSend(from: Memory, len: usize, element: c_int, peer: c_int, raw: Raw, stream: Stream) -> Status;
    fn ncclRecv(to: Memory, len: usize, element: c_int, peer: c_int, raw: Raw, stream: Stream) -> Status;
}

pub(super) fn failure(description: String) -> Error {
    Error::Neighbour { library: "NCCL", description }
}

/// NCCL works in each GPU's primary context, which is the first that is listed for it.
pub(super) fn usable_gpus() -> Result<Vec<Gpu>> {
    let all = gpus()?;
    let is_first =
        |gpu: &Gpu| all.iter().find(|it| it.properties().id == gpu.properties().id) == Some(gpu);
    Ok(all.into_iter().filter(is_first).collect())
}

impl Nccl {
    /// The library, if it can be used on `gpu`.
    pub(super) fn on(gpu: Gpu) -> Result<&'static Self> {
        static NCCL: LazyLock<Result<Nccl>> = LazyLock::new(|| {
            let path = settings::get()?.nccl.clone().unwrap_or_else(|| "libnccl.so.2".into());
            let advice = format!(
                "`{}` cannot be loaded; install NCCL, as `pip install nvidia-nccl-cu13` does, and set IRONWARP_NCCL to the path of its `libnccl.so.2`",
                path.display()
            );
            Nccl::open(&path).map_err(|_| CodeError::NoTool { tool: "NCCL", advice }.into())
        });
        if gpu.is_simulated() {
            return Err(Error::Unsupported { what: "NCCL on the simulator" });
        }
        if gpu.is_emulated() {
            return Err(Error::Unsupported { what: "NCCL on the emulator" });
        }
        if !usable_gpus()?.contains(&gpu) {
            return Err(Error::Unsupported { what: "NCCL in a GPU's second context" });
        }
        NCCL.as_ref().map_err(Error::clone)
    }

    pub(super) fn check(&self, operation: &str, status: Status) -> Result<()> {
        if status.0 == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static string for any number.
        let words = unsafe { CStr::from_ptr((self.ncclGetErrorString)(status)) }.to_string_lossy();
        Err(failure(format!("it could not {operation}: {words}")))
    }

    pub(super) fn unique_id(&self) -> Result<UniqueId> {
        let mut id = UniqueId([0; _]);
        // SAFETY: the call writes the id.
        self.check("make an id", unsafe { (self.ncclGetUniqueId)(&mut id) }).map(|()| id)
    }
}

/// One of NCCL's communicators. One thread makes its calls, and another may abort it.
pub(super) struct Session {
    nccl: &'static Nccl,
    gpu: Gpu,
    raw: Raw,
    /// Locked during each call.
    is_open: Mutex<bool>,
}

impl Session {
    /// It waits until every rank has called it.
    pub(super) fn open(gpu: Gpu, id: UniqueId, rank: u32, ranks: u32) -> Result<Self> {
        let (nccl, mut raw) = (Nccl::on(gpu)?, Raw(ptr::null_mut()));
        gpu.backend().with_context(&mut || {
            // SAFETY: the call writes the communicator.
            nccl.check("start", unsafe {
                (nccl.ncclCommInitRank)(&mut raw, ranks as c_int, id, rank as c_int)
            })
        })?;
        Ok(Self { nccl, gpu, raw, is_open: true.into() })
    }

    /// Runs `body` with the device's context current, unless it has been aborted.
    pub(super) fn call(&self, mut body: impl FnMut(&Nccl, Raw) -> Result<()>) -> Result<()> {
        let is_open = lock(&self.is_open);
        if !*is_open {
            return Err(failure("the communicator has been aborted".into()));
        }
        self.gpu.backend().with_context(&mut || body(self.nccl, self.raw))
    }
}

impl Abortable for Session {
    fn check_health(&self) -> Result<()> {
        let mut status = Status(0);
        // SAFETY: it is open, and any thread may make this call, which writes the status.
        let asked = unsafe { (self.nccl.ncclCommGetAsyncError)(self.raw, &mut status) };
        self.nccl.check("go on", asked).and(self.nccl.check("go on", status))
    }

    fn abort(&self) {
        // SAFETY: it is open, as only this and its drop close it. NCCL lets a second thread end a call that is stuck.
        _ = self.gpu.backend().with_context(&mut || unsafe {
            let is_in_call = matches!(self.is_open.try_lock(), Err(TryLockError::WouldBlock));
            match self.nccl.revoke {
                // Unlike an abort, that frees nothing under the call.
                Some(revoke) if is_in_call => _ = revoke(self.raw, 0),
                None if is_in_call => {
                    _ = (self.nccl.ncclCommAbort)(self.raw);
                    *lock(&self.is_open) = false;
                }
                _ => {}
            }
            if std::mem::take(&mut *lock(&self.is_open)) {
                _ = (self.nccl.ncclCommAbort)(self.raw);
            }
            Ok(())
        });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: it has no more uses.
        _ = self.call(|nccl, raw| nccl.check("end", unsafe { (nccl.ncclCommDestroy)(raw) }));
    }
}
