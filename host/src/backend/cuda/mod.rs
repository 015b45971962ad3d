//! A GPU, through the CUDA driver.

mod driver;
mod faults;
mod function;
mod output;
mod queue;

use super::{Address, Backend, Function, Memory, Properties, Queue};
use crate::{Error, Result, images::Embedded};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use driver::{Handle, check, output};
use faults::FaultChannel;
use function::CudaFunction;
use ironwarp_abi::{ComputeCapability, Record};
use queue::CudaQueue;
use std::{
    ffi::CStr,
    ptr,
    sync::{Arc, Mutex, OnceLock},
};

pub(crate) fn devices() -> Result<Vec<Box<dyn Backend>>> {
    driver::initialise()?;
    // SAFETY: the driver is initialised, and writes the count.
    let count = unsafe { output("count the GPUs", |count| sys::cuDeviceGetCount(count)) }?;
    if count == 0 {
        return Err(Error::NoGpu { reason: "the NVIDIA driver finds no GPU" });
    }
    (0..count).map(|ordinal| Ok(Box::new(Cuda::new(ordinal)?) as Box<dyn Backend>)).collect()
}

struct Cuda {
    device: sys::CUdevice,
    properties: Properties,
    generation: ComputeCapability,
    max_shared_bytes: u32,
    /// The primary context, retained when first needed and never released.
    context: OnceLock<Handle<sys::CUcontext>>,
    /// Making one takes about a millisecond, and freeing one stalls the device.
    spare_fault_channels: Mutex<Vec<FaultChannel>>,
    /// Each loaded kernel, by the number that its faults carry.
    kernels: Mutex<Vec<&'static Record>>,
}

impl Cuda {
    fn new(ordinal: i32) -> Result<Self> {
        let operation = format_args!("describe GPU {ordinal}");
        let mut name = [0_u8; 256];
        // SAFETY: each call writes its output, and the name keeps its last NUL.
        let (device, total_memory) = unsafe {
            let device = output(operation, |device| sys::cuDeviceGet(device, ordinal))?;
            check(operation, sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            (device, output(operation, |bytes| sys::cuDeviceTotalMem_v2(bytes, device))?)
        };
        let attribute = |attribute| {
            // SAFETY: the call writes the value.
            let value = unsafe {
                output(operation, |value| sys::cuDeviceGetAttribute(value, attribute, device))
            };
            value.map(i32::unsigned_abs)
        };
        let name =
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self {
            device,
            properties: Properties { name, simulated: false, total_memory },
            generation: ComputeCapability {
                major: attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                minor: attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            },
            max_shared_bytes: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
            context: OnceLock::new(),
            spare_fault_channels: Mutex::default(),
            kernels: Mutex::default(),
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
        self.bound(|| check("read a kernel's message", copy()))
    }

    fn read_constant(&self, [address, len]: [u64; 2]) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len as u32 as usize];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// Runs `body` with this device's context current, then puts back any other that was.
    fn bound<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let operation = "select the device";
        // SAFETY: each call writes its output, and the context is never released.
        let displaced = unsafe {
            let &Handle(context) = match self.context.get() {
                Some(context) => context,
                None => {
                    let context =
                        output(operation, |it| sys::cuDevicePrimaryCtxRetain(it, self.device))?;
                    self.context.get_or_init(|| Handle(context))
                }
            };
            let previous = output(operation, |it| sys::cuCtxGetCurrent(it))?;
            if previous != context {
                check(operation, sys::cuCtxSetCurrent(context))?;
            }
            if previous == context { ptr::null_mut() } else { previous }
        };
        let result = body();
        if !displaced.is_null() {
            // SAFETY: it was current a moment ago.
            _ = unsafe { sys::cuCtxSetCurrent(displaced) };
        }
        result
    }
}

impl Backend for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&'static self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        if bytes > self.properties.total_memory {
            return Ok(None);
        }
        self.bound(|| {
            let mut address = 0;
            // SAFETY: a context is current.
            match unsafe { sys::cuMemAlloc_v2(&mut address, bytes) } {
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
                result => {
                    check(format_args!("allocate {bytes} bytes"), result)?;
                    Ok(Some(Box::new(CudaMemory { device: self, address }) as Box<dyn Memory>))
                }
            }
        })
    }

    fn queue(&'static self) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(CudaQueue::new(self)?))
    }

    fn load(&'static self, record: &'static Record, code: Embedded) -> Result<Box<dyn Function>> {
        Ok(Box::new(CudaFunction::load(self, record, code.require(record)?)?))
    }
}

/// A whole `cuMemAlloc` allocation, which is the only kind that another process can open.
struct CudaMemory {
    device: &'static Cuda,
    address: sys::CUdeviceptr,
}

impl Memory for CudaMemory {
    fn address(&self) -> Address {
        Address(self.address as usize)
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        // SAFETY: it is ours, and no queue is using it. If the context is lost, so is the memory.
        _ = self.device.bound(|| check("free memory", unsafe { sys::cuMemFree_v2(self.address) }));
    }
}
