//! A GPU, through the CUDA driver.

mod context;
mod driver;
#[cfg(feature = "emulator")]
mod emulated;
mod event;
mod fault_record;
mod faults;
mod function;
mod graph;
mod guest;
mod launcher;
mod linker;
mod memory;
mod module;
mod output;
mod parameters;
mod premises;
mod properties;
mod ptx_compiler;
mod queue;
mod reports;
mod staging;
pub(crate) mod sys;
#[cfg(test)]
mod sys_tests;
mod tensor_map;

pub(crate) use driver::Driver;
#[cfg(feature = "emulator")]
pub(crate) use graph::NeighboursGraph;

use super::{
    Address, Backend, ExportKey, Function, Kernel, LoadedModule, Memory, Owner, Panels, Queue,
};
use crate::{
    backend::MemoryKind,
    code::Assembler,
    error::{Error, IpcError, Result},
    gpu::Properties,
    locks::lock,
};
use context::Context;
use driver::{check, output};
use fault_record::FaultChannel;
use memory::CudaMemory;
use module::CudaModule;
use queue::CudaQueue;
use staging::Staging;
use std::{
    any::Any,
    collections::BTreeMap,
    ffi::c_void,
    ptr,
    sync::{Arc, Mutex, OnceLock, atomic::AtomicU64},
};
use sys::CUresult;

/// The GPUs. Each appears `contexts` times, so that one can stand in for several.
pub(crate) fn devices(driver: Driver, contexts: u8) -> Result<Vec<Box<dyn Backend>>> {
    driver::initialise(driver)?;
    // SAFETY: the driver is initialised, and writes the count.
    let count = unsafe { output("count the GPUs", |count| sys::cuDeviceGetCount(count)) }?;
    if count == 0 {
        return Err(Error::NoGpu { reason: "the NVIDIA driver finds no GPU" });
    }
    let copies = (0..contexts).flat_map(|copy| (0..count).map(move |ordinal| (ordinal, copy)));
    copies.map(|(ordinal, copy)| Ok(Box::new(Cuda::new(driver, ordinal, copy)?) as _)).collect()
}

struct Cuda {
    ordinal: i32,
    context: Context,
    properties: Properties,
    /// Making one takes about a millisecond, and freeing one stalls the device.
    spare_fault_channels: Mutex<Vec<FaultChannel>>,
    /// Likewise.
    spare_sheets: Mutex<Vec<Address>>,
    alarm: OnceLock<&'static AtomicU64>,
    /// The kernel that ends each replay of a graph.
    replay_ender: Mutex<Option<driver::Handle<sys::CUfunction>>>,
    staging: Staging,
    /// The addresses of the devices that `connect` has dealt with.
    connected: Mutex<BTreeMap<usize, bool>>,
}

impl Cuda {
    fn new(driver: Driver, ordinal: i32, copy: u8) -> Result<Self> {
        // SAFETY: the call writes the device.
        let device = unsafe { output("find a GPU", |it| sys::cuDeviceGet(it, ordinal)) }?;
        let mut properties = properties::query(driver, device)?;
        properties.uuid.0[15] ^= copy;
        Ok(Self {
            ordinal,
            context: Context::new(device, &properties.name, copy == 0),
            properties,
            spare_fault_channels: Mutex::default(),
            spare_sheets: Mutex::default(),
            alarm: OnceLock::new(),
            replay_ender: Mutex::default(),
            staging: Staging::default(),
            connected: Mutex::default(),
        })
    }

    /// Copies from device memory that no launch is writing. Any bits must be a `T`.
    fn read<T: Copy>(&self, address: u64, into: &mut [T]) -> Result<()> {
        let (start, bytes) = (into.as_mut_ptr().cast(), size_of_val(into));
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the slice has room, and the driver refuses an address that is not the device's.
        let copy = || unsafe { sys::cuMemcpyDtoH_v2(start, address, bytes) };
        self.context.run(|| check("read a kernel's message", copy()))
    }

    fn read_constant(&self, [address, len]: [u64; 2]) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len as u32 as usize];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// `peer`, if this device can address its memory.
    fn accessible<'a>(&self, peer: &'a dyn Backend) -> Result<Option<&'a Self>> {
        let Some(peer) = (peer as &dyn Any).downcast_ref::<Self>() else { return Ok(None) };
        let (ours, theirs) = (self.context.device, peer.context.device);
        // SAFETY: the call writes the answer.
        let answer = unsafe {
            output("ask about peer access", |it| sys::cuDeviceCanAccessPeer(it, ours, theirs))
        }?;
        Ok((answer != 0).then_some(peer))
    }
}

impl Backend for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn check_context(&self) -> Result<()> {
        self.context.check()
    }

    #[cfg(any(feature = "arrow", feature = "cublas", feature = "cufft", feature = "nccl"))]
    fn with_context(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.context.run(body)
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: a context is current.
        self.context.run(|| check("finish a device's work", unsafe { sys::cuCtxSynchronize() }))
    }

    #[cfg(any(feature = "cudarc", feature = "pyo3"))]
    fn alarm(&'static self) -> Result<Option<&'static AtomicU64>> {
        self.alarm_word().map(Some)
    }

    fn free_memory(&self) -> Result<usize> {
        // SAFETY: a context is current, and the call writes both outputs.
        self.context.run(|| unsafe {
            output("measure free memory", |free| sys::cuMemGetInfo_v2(free, &mut 0))
        })
    }

    fn allocate(&'static self, kind: MemoryKind, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        Ok(CudaMemory::allocate(self, kind, bytes)?.map(|memory| Box::new(memory) as _))
    }

    fn adopt(&'static self, address: Address) -> Result<Option<Box<dyn Memory>>> {
        Ok(CudaMemory::adopt(self, address)?.map(|memory| Box::new(memory) as _))
    }

    fn import(&'static self, key: &ExportKey) -> Result<Box<dyn Memory>> {
        match CudaMemory::import(self, key) {
            Err(error @ Error::Driver(_)) if !error.is_out_of_device_memory() => {
                Err(IpcError::Refused { description: error.to_string() }.into())
            }
            outcome => Ok(Box::new(outcome?)),
        }
    }

    fn can_access(&self, peer: &dyn Backend) -> Result<bool> {
        Ok(self.accessible(peer)?.is_some())
    }

    fn connect(&self, peer: &dyn Backend) -> Result<()> {
        let mut connected = lock(&self.connected);
        let identity = ptr::from_ref(peer).addr();
        if connected.contains_key(&identity) {
            return Ok(());
        }
        let mut is_direct = false;
        if let Some(peer) = self.accessible(peer)? {
            let theirs = peer.context.handle()?;
            // Where this is refused, as for a ninth peer, the driver stages the copies.
            // SAFETY: both contexts are live.
            let answer =
                self.context.run(|| Ok(unsafe { sys::cuCtxEnablePeerAccess(theirs, 0) }))?;
            is_direct =
                [CUresult::SUCCESS, CUresult::PEER_ACCESS_ALREADY_ENABLED].contains(&answer);
        }
        connected.insert(identity, is_direct);
        Ok(())
    }

    fn is_connected(&self, peer: &dyn Backend) -> bool {
        lock(&self.connected).get(&ptr::from_ref(peer).addr()) == Some(&true)
    }

    fn queue(&'static self) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(CudaQueue::new(self)?))
    }

    unsafe fn adopt_queue(&'static self, raw: *mut c_void, owner: Owner) -> Result<Arc<dyn Queue>> {
        // SAFETY: the caller's promise.
        Ok(Arc::new(unsafe { CudaQueue::adopt(self, raw.cast(), owner) }?))
    }

    fn map_panels(&self, panels: Panels<'_>) -> Result<[u64; 16]> {
        tensor_map::encode(self, panels)
    }

    fn assembler(&self) -> Option<&dyn Assembler> {
        Some(self)
    }

    fn load(&'static self, kernel: Kernel, programs: &[Vec<u8>]) -> Result<Function> {
        CudaModule::load(self, programs)?.into_kernel(kernel)
    }

    fn load_module(&'static self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        Ok(Box::new(CudaModule::load(self, &[image])?))
    }
}

/// Waits for another library's `CUevent`.
///
/// # Safety
///
/// The event must be live.
#[cfg(feature = "arrow")]
pub(crate) unsafe fn await_event(backend: &dyn Backend, event: *mut c_void) -> Result<()> {
    backend.with_context(&mut || {
        // SAFETY: the caller's promise, and only a GPU has a context.
        driver::check("wait for an event", unsafe { sys::cuEventSynchronize(event.cast()) })
    })
}
