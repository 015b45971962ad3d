//! The memory through which a GPU thread reports its panic.

use super::{
    Cuda,
    driver::{Handle, output},
    queue::CudaQueue,
    sys,
};
use crate::{
    FaultKind, KernelFault, Location, Result,
    backend::{Address, Queue, Route},
    fault, lock, message,
    stream::Ticket,
};
use ironwarp_abi::{self as abi, FaultRecord, FaultReport, Log};
use std::{
    mem::offset_of,
    ops::RangeInclusive,
    sync::atomic::{self, AtomicU64, Ordering},
};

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
        queue.device.context.run(|| unsafe {
            let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP;
            let host =
                output(operation, |it| sys::cuMemHostAlloc(it, size_of::<FaultReport>(), flags))?;
            host.write_bytes(0, size_of::<FaultReport>());
            let mapped = output(operation, |it| sys::cuMemHostGetDevicePointer_v2(it, host, 0))?;
            let record = output(operation, |it| sys::cuMemAlloc_v2(it, size_of::<FaultRecord>()))?;
            let contents = FaultRecord {
                latest_failure: AtomicU64::new(0),
                report: mapped as *mut FaultReport,
                grid_barrier: AtomicU64::new(0),
            };
            let route =
                Route::Upload { from: (&raw const contents).cast(), to: Address(record as usize) };
            queue.copy(route, size_of::<FaultRecord>())?;
            queue.synchronize()?;
            let mut channel = Self { record, report: Handle(host.cast()) };
            channel.clear();
            Ok(channel)
        })
    }

    pub(super) fn address(&self) -> u64 {
        self.record
    }

    /// Queues what lets a launch with any ticket claim the record again.
    pub(super) fn forget_latest(&self, queue: &CudaQueue) -> Result<()> {
        self.zero_word(queue, offset_of!(FaultRecord, latest_failure))
    }

    pub(super) fn reset_grid_barrier(&self, queue: &CudaQueue) -> Result<()> {
        self.zero_word(queue, offset_of!(FaultRecord, grid_barrier))
    }

    fn zero_word(&self, queue: &CudaQueue, offset: usize) -> Result<()> {
        // SAFETY: the record is never freed.
        unsafe {
            queue.fill(Address(self.record as usize).offset(offset), &[0; 4], size_of::<u64>())
        }
    }

    /// Call it only while no launch is running.
    pub(super) fn clear(&mut self) {
        let log = Log { cursor: AtomicU64::new(0), capacity: FaultReport::PIECES as u64 };
        // SAFETY: the report is live, and the device is not using it.
        unsafe {
            (&raw mut (*self.report.0).message).write_volatile(log);
            (&raw mut (*self.report.0).failures).write_volatile(0);
        }
    }

    pub(super) fn failed(&self) -> Option<RangeInclusive<Ticket>> {
        let report = self.report.0;
        // SAFETY: the report is live, and the device writes the tickets before the count.
        unsafe {
            if (&raw const (*report).failures).read_volatile() == 0 {
                return None;
            }
            atomic::fence(Ordering::Acquire);
            let [first, latest] = (&raw const (*report).tickets).read_volatile();
            Some(Ticket(first)..=Ticket(latest))
        }
    }

    /// Call it only once the first launch that failed has ended.
    pub(super) fn describe(&self, device: &Cuda) -> Result<KernelFault> {
        // SAFETY: the report is live, and any bits are valid. Later launches change only counters.
        let report = unsafe { self.report.0.read_volatile() };
        let FaultReport {
            line, column, position: [block, thread], details: [first, second], ..
        } = report;
        let record = lock(&device.kernels).get(report.kernel as usize).copied();
        let (kind, message) = match abi::FaultKind::from_number(report.kind) {
            Some(abi::FaultKind::OutOfBounds) => (
                FaultKind::Panic,
                format!("index out of bounds: the len is {second} but the index is {first}"),
            ),
            Some(abi::FaultKind::Panic) => {
                let pieces = &report.pieces
                    [..FaultReport::PIECES.min(report.message.cursor.into_inner() as usize)];
                (
                    FaultKind::Panic,
                    message::decode(pieces, &mut |place| device.read_constant(place))?,
                )
            }
            Some(abi::FaultKind::StackOverflow) => {
                let bytes = record.map_or(0, |record| record.options.stack_bytes);
                let advice = "raise that with `#[kernel(stack_bytes = ..)]`";
                (
                    FaultKind::StackOverflow,
                    format!("its recursion overflowed {bytes} bytes of stack; {advice}"),
                )
            }
            Some(abi::FaultKind::OutOfHeap) => fault::out_of_heap(first),
            Some(abi::FaultKind::CpuFeature) => {
                (FaultKind::Abort, "it used a CPU feature that detection had denied".into())
            }
            Some(abi::FaultKind::Abort) | None => (FaultKind::Abort, "it called `abort`".into()),
        };
        let file =
            (kind == FaultKind::Panic).then(|| device.read_constant(report.file)).transpose()?;
        let location = file.map(|file| Location {
            file: String::from_utf8_lossy(&file).into_owned(),
            line,
            column,
        });
        let kernel = record.map_or("unknown", |record| record.name);
        Ok(KernelFault {
            kernel,
            kind,
            message,
            location,
            block,
            thread,
            later_failures: report.failures.saturating_sub(1),
            other: None,
            element: None,
        })
    }
}
