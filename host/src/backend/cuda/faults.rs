//! The memory through which a GPU thread reports its panic.

use super::{
    Cuda,
    driver::{Handle, check, output},
    queue::CudaQueue,
};
use crate::{
    FaultKind, KernelFault, Location, Result,
    backend::{Address, Fault, Queue, Route},
    lane::Ticket,
    lock,
};
use cudarc::driver::sys;
use ironwarp_abi::{self as abi, FaultRecord, FaultReport, RawText};
use std::sync::atomic::{self, AtomicU64, Ordering};

/// Longer text is cut short.
const MAX_TEXT_BYTES: u64 = 1 << 16;

/// A [`FaultRecord`] and its [`FaultReport`]. Their memory is never freed.
#[derive(Clone, Copy)]
pub(super) struct FaultChannel {
    record: sys::CUdeviceptr,
    report: Handle<*mut FaultReport>,
}

impl FaultChannel {
    pub(super) fn new(queue: &CudaQueue) -> Result<Self> {
        let operation = "allocate a fault record";
        // SAFETY: a context is current, each call writes its output, and the copy is awaited.
        queue.device.bound(|| unsafe {
            let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP;
            let host =
                output(operation, |it| sys::cuMemHostAlloc(it, size_of::<FaultReport>(), flags))?;
            host.write_bytes(0, size_of::<FaultReport>());
            let mapped = output(operation, |it| sys::cuMemHostGetDevicePointer_v2(it, host, 0))?;
            let record = output(operation, |it| sys::cuMemAlloc_v2(it, size_of::<FaultRecord>()))?;
            let contents = FaultRecord {
                latest_failure: AtomicU64::new(0),
                report: mapped as *mut FaultReport,
            };
            let route =
                Route::Upload { from: (&raw const contents).cast(), to: Address(record as usize) };
            queue.copy(route, size_of::<FaultRecord>())?;
            queue.synchronize()?;
            Ok(Self { record, report: Handle(host.cast()) })
        })
    }

    pub(super) fn address(&self) -> u64 {
        self.record
    }

    pub(super) fn clear(&mut self) {
        // SAFETY: the report is live, and no launch is running.
        unsafe { (&raw mut (*self.report.0).failures).write_volatile(0) };
    }

    pub(super) fn read(&self, device: &Cuda) -> Result<Option<Fault>> {
        // SAFETY: the report is live, any bits are valid, and the device writes the count last.
        let report = unsafe {
            if (&raw const (*self.report.0).failures).read_volatile() == 0 {
                return Ok(None);
            }
            atomic::fence(Ordering::Acquire);
            self.report.0.read_volatile()
        };
        Ok(Some(Fault { ticket: Ticket(report.ticket), details: describe(device, &report)? }))
    }
}

fn describe(device: &Cuda, report: &FaultReport) -> Result<KernelFault> {
    let FaultReport { line, column, block, thread, details: [first, second], .. } = *report;
    let record = lock(&device.kernels).get(report.kernel as usize).copied();
    let panic = |message| -> Result<_> {
        Ok((
            FaultKind::Panic,
            message,
            Some(Location { file: read_text(device, report.file)?, line, column }),
        ))
    };
    let (kind, message, location) = if report.kind == abi::FaultKind::OutOfBounds as u32 {
        panic(format!("index out of bounds: the len is {second} but the index is {first}"))?
    } else if report.kind == abi::FaultKind::StackOverflow as u32 {
        let bytes = record.map_or(0, |record| record.options.stack_bytes);
        let advice = "raise that with `#[kernel(stack_bytes = ..)]`";
        (
            FaultKind::StackOverflow,
            format!("its recursion overflowed {bytes} bytes of stack; {advice}"),
            None,
        )
    } else {
        panic(read_text(device, RawText { address: first, len: second })?)?
    };
    let (kernel, later_failures) =
        (record.map_or("unknown", |record| record.name), report.failures - 1);
    Ok(KernelFault { kernel, kind, message, location, block, thread, later_failures })
}

fn read_text(device: &Cuda, RawText { address, len }: RawText) -> Result<String> {
    let mut bytes = vec![0_u8; len.min(MAX_TEXT_BYTES) as usize];
    if !bytes.is_empty() {
        let (start, len) = (bytes.as_mut_ptr().cast(), bytes.len());
        device.bound(|| {
            // SAFETY: the vector has room, and the driver refuses an address that is not the device's.
            check("read a kernel's panic", unsafe { sys::cuMemcpyDtoH_v2(start, address, len) })
        })?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
