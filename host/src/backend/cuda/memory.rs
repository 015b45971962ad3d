//! The driver's allocations.

use super::{
    Cuda,
    driver::{self, check, output},
    properties,
    sys::{self, CUdeviceptr, CUresult, DeviceAttribute, PointerAttribute},
};
use crate::{
    backend::{Address, ExportKey, Memory, MemoryKind},
    error::{Error, IpcError, Result},
};
use std::{mem::ManuallyDrop, ptr};

/// A whole allocation. Ours come from `cuMemAlloc`, as no other kind can be exported in 64 bytes.
pub(super) struct CudaMemory {
    device: &'static Cuda,
    address: CUdeviceptr,
    bytes: usize,
    kind: MemoryKind,
    origin: Origin,
}

enum Origin {
    Allocated,
    Imported,
    Adopted {
        /// Where it is mapped. The driver may give the start of a reservation, with nothing there.
        within: CUdeviceptr,
        /// The driver never gives this to another allocation.
        id: u64,
    },
}

/// What the driver knows of an address. All is zero if it knows nothing.
#[derive(Default)]
struct Attributes {
    context: usize,
    memory_type: u32,
    is_managed: u32,
    ordinal: i32,
    start: CUdeviceptr,
    bytes: usize,
    id: u64,
    is_exportable: u32,
}

impl Attributes {
    fn of(address: CUdeviceptr) -> Result<Self> {
        let mut it = Self::default();
        let wanted = [
            (PointerAttribute::CONTEXT, (&raw mut it.context).cast::<std::ffi::c_void>()),
            (PointerAttribute::MEMORY_TYPE, (&raw mut it.memory_type).cast()),
            (PointerAttribute::IS_MANAGED, (&raw mut it.is_managed).cast()),
            (PointerAttribute::DEVICE_ORDINAL, (&raw mut it.ordinal).cast()),
            (PointerAttribute::RANGE_START_ADDR, (&raw mut it.start).cast()),
            (PointerAttribute::RANGE_SIZE, (&raw mut it.bytes).cast()),
            (PointerAttribute::BUFFER_ID, (&raw mut it.id).cast()),
            (PointerAttribute::IS_LEGACY_CUDA_IPC_CAPABLE, (&raw mut it.is_exportable).cast()),
        ];
        let (mut names, mut values) = (wanted.map(|it| it.0), wanted.map(|it| it.1));
        let (count, names, values) = (names.len() as u32, names.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: each value has room for its attribute.
        let result = unsafe { sys::cuPointerGetAttributes(count, names, values, address) };
        check("describe an address", result).map(|()| it)
    }

    fn kind(&self) -> Option<MemoryKind> {
        match self.memory_type {
            0 => None,
            _ if self.is_managed != 0 => Some(MemoryKind::Managed),
            it if it == sys::CU_MEMORYTYPE_HOST => Some(MemoryKind::Pinned),
            _ => Some(MemoryKind::Device),
        }
    }
}

impl CudaMemory {
    pub(super) fn allocate(
        device: &'static Cuda,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<Option<Self>> {
        if kind == MemoryKind::Device && bytes > device.properties.total_memory {
            return Ok(None);
        }
        // Without this, the host may not touch managed memory while any kernel runs.
        let concurrent = DeviceAttribute::CONCURRENT_MANAGED_ACCESS;
        if kind == MemoryKind::Managed
            && properties::attribute(device.context.device, concurrent)? == 0
        {
            return Err(Error::Unsupported { what: "managed memory on this device and system" });
        }
        device.context.run(|| {
            let mut address = 0;
            // SAFETY: a context is current. Pinned memory has one address on the host and every GPU.
            let result = unsafe {
                match kind {
                    MemoryKind::Device => sys::cuMemAlloc_v2(&mut address, bytes),
                    MemoryKind::Pinned => {
                        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
                        sys::cuMemHostAlloc((&raw mut address).cast(), bytes, flags)
                    }
                    MemoryKind::Managed => {
                        let flags = sys::CU_MEM_ATTACH_GLOBAL;
                        sys::cuMemAllocManaged(&mut address, bytes, flags)
                    }
                }
            };
            if result == CUresult::OUT_OF_MEMORY {
                return Ok(None);
            }
            check(format_args!("allocate {bytes} bytes"), result)?;
            Ok(Some(Self { device, address, bytes, kind, origin: Origin::Allocated }))
        })
    }

    /// For the backend's own needs, where running out is a failure of the driver.
    pub(super) fn require(device: &'static Cuda, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let operation = format_args!("allocate {bytes} bytes for the runtime");
        let full = || driver::describe(operation, CUresult::OUT_OF_MEMORY).into();
        Self::allocate(device, kind, bytes)?.ok_or_else(full)
    }

    pub(super) fn adopt(device: &'static Cuda, address: Address) -> Result<Option<Self>> {
        let found = Attributes::of(address.0 as u64)?;
        let Some(kind) = found.kind() else { return Ok(None) };
        let is_usable = match kind {
            // A pool's memory belongs to no context.
            MemoryKind::Device => {
                found.ordinal == device.ordinal
                    && [0, device.context.handle()?.addr()].contains(&found.context)
            }
            // Registered memory may have another address on the device, or none.
            MemoryKind::Pinned => device.context.run(|| {
                let mut mapped = 0;
                // SAFETY: a context is current.
                _ = unsafe {
                    sys::cuMemHostGetDevicePointer_v2(&mut mapped, address.as_pointer(), 0)
                };
                Ok(mapped == address.0 as u64)
            })?,
            MemoryKind::Managed => true,
        };
        let origin = Origin::Adopted { within: address.0 as u64, id: found.id };
        let (address, bytes) = (found.start, found.bytes);
        Ok(is_usable.then(|| Self { device, address, bytes, kind, origin }))
    }

    pub(super) fn import(device: &'static Cuda, key: &ExportKey) -> Result<Self> {
        let operation = "open another process's memory";
        let handle = sys::CUipcMemHandle(key.0);
        let flags = sys::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
        // SAFETY: a context is current, and each call writes its output.
        device.context.run(|| unsafe {
            let address = output(operation, |it| sys::cuIpcOpenMemHandle_v2(it, handle, flags))?;
            let (kind, origin) = (MemoryKind::Device, Origin::Imported);
            let mut memory = Self { device, address, bytes: 0, kind, origin };
            memory.bytes =
                output(operation, |it| sys::cuMemGetAddressRange_v2(ptr::null_mut(), it, address))?;
            Ok(memory)
        })
    }
}

impl Memory for CudaMemory {
    fn address(&self) -> Address {
        Address(self.address as usize)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn kind(&self) -> MemoryKind {
        self.kind
    }

    fn is_live(&self) -> bool {
        let Origin::Adopted { within, id } = self.origin else { return true };
        Attributes::of(within).is_ok_and(|now| now.kind().is_some() && now.id == id)
    }

    fn is_mapped_at(&self, address: Address) -> bool {
        Attributes::of(address.0 as u64).is_ok_and(|it| it.kind().is_some())
    }

    fn export(&self) -> Result<ExportKey> {
        self.device.context.run(|| {
            if Attributes::of(self.address)?.is_exportable == 0 {
                let what = "memory from a pool or from the virtual memory API";
                return Err(IpcError::NotExportable { what }.into());
            }
            // The call may leave some of the bytes alone.
            let mut handle = sys::CUipcMemHandle([0; 64]);
            // SAFETY: a context is current.
            check("export memory", unsafe { sys::cuIpcGetMemHandle(&mut handle, self.address) })?;
            Ok(ExportKey(handle.0))
        })
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        // SAFETY: it is ours, and no queue is using it.
        let release = || unsafe {
            match (&self.origin, self.kind) {
                (Origin::Adopted { .. }, _) => CUresult::SUCCESS,
                (Origin::Imported, _) => sys::cuIpcCloseMemHandle(self.address),
                (_, MemoryKind::Pinned) => sys::cuMemFreeHost(self.address().as_pointer()),
                _ => sys::cuMemFree_v2(self.address),
            }
        };
        // If the context is lost, so is the memory.
        _ = self.device.context.run(|| check("free memory", release()));
    }
}

impl Cuda {
    /// Zeroed host memory that the device addresses alike. It is never freed, as that stalls the device.
    pub(super) fn map_for_good(&'static self, bytes: usize) -> Result<Address> {
        let start =
            ManuallyDrop::new(CudaMemory::require(self, MemoryKind::Pinned, bytes)?).address();
        // SAFETY: nothing else has these bytes.
        unsafe { start.as_pointer::<u8>().write_bytes(0, bytes) };
        Ok(start)
    }
}
