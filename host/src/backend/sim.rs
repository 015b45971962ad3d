//! The simulator as a device. Every operation has run by the time that it returns.

use super::{Address, Backend, Function, Launcher, Memory, Properties, Queue, Route, downcast};
use crate::{FaultKind, KernelFault, Location, Result, images::Embedded, lane::Ticket};
use ironwarp_abi::{Geometry, MAX_BLOCK_THREADS, RawArgument, Record};
use ironwarp_device::MAX_ALIGN;
use ironwarp_sim::{Cause, Failure, SourceLocation};
use memmap2::{MmapOptions, MmapRaw};
use std::{
    fs,
    mem::MaybeUninit,
    ops::RangeInclusive,
    ptr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// As on an H100.
const MAX_SHARED_BYTES: usize = 227 * 1024;

const FORALL_BLOCK_THREADS: u32 = 256;

/// From this size on, a buffer is a mapping, whose pages cost nothing until they are touched.
const MAPPING_BYTES: usize = 1 << 16;

pub(crate) fn devices(count: usize) -> Vec<Box<dyn Backend>> {
    let total_memory = host_memory().unwrap_or(16 << 30);
    let device = |_| -> Box<dyn Backend> {
        let properties = Properties { name: "CPU simulator".into(), simulated: true, total_memory };
        Box::new(Simulator { properties, allocated: AtomicUsize::new(0) })
    };
    (0..count).map(device).collect()
}

fn host_memory() -> Option<usize> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = text.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    let installed =
        kibibytes.trim().strip_suffix(" kB")?.parse::<usize>().ok()?.checked_mul(1024)?;
    let allowed =
        fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|it| it.trim().parse().ok());
    Some(installed.min(allowed.unwrap_or(usize::MAX)))
}

struct Simulator {
    properties: Properties,
    allocated: AtomicUsize,
}

impl Backend for Simulator {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&'static self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        let reserve = |used: usize| {
            used.checked_add(bytes).filter(|&sum| sum <= self.properties.total_memory)
        };
        if self.allocated.try_update(Ordering::Relaxed, Ordering::Relaxed, reserve).is_err() {
            return Ok(None);
        }
        let reservation = Reservation { device: self, bytes };
        Ok(Storage::new(bytes).map(|(storage, address)| -> Box<dyn Memory> {
            Box::new(HostMemory { address, storage, _reservation: reservation })
        }))
    }

    fn queue(&'static self) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(Immediate))
    }

    fn load(&'static self, record: &'static Record, code: Embedded) -> Result<Box<dyn Function>> {
        let static_shared_bytes =
            code.require(record).map_or(0, |image| image.resources.static_shared_bytes);
        Ok(Box::new(HostFunction { record, static_shared_bytes }))
    }
}

struct Reservation {
    device: &'static Simulator,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.device.allocated.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[repr(align(256))]
struct Chunk(#[expect(dead_code, reason = "reached by address")] [MaybeUninit<u8>; MAX_ALIGN]);

#[expect(dead_code, reason = "reached by address")]
enum Storage {
    Heap(Vec<Chunk>),
    Mapping(MmapRaw),
}

impl Storage {
    fn new(bytes: usize) -> Option<(Self, Address)> {
        if bytes >= MAPPING_BYTES {
            let mapping = MmapRaw::from(MmapOptions::new().len(bytes).map_anon().ok()?);
            let address = Address(mapping.as_mut_ptr().expose_provenance());
            return Some((Self::Mapping(mapping), address));
        }
        let mut chunks = Vec::<Chunk>::new();
        chunks.try_reserve_exact(bytes.div_ceil(size_of::<Chunk>())).ok()?;
        let address = Address(chunks.as_mut_ptr().expose_provenance());
        Some((Self::Heap(chunks), address))
    }
}

struct HostMemory {
    address: Address,
    storage: Storage,
    _reservation: Reservation,
}

impl Memory for HostMemory {
    fn address(&self) -> Address {
        self.address
    }

    fn starts_zeroed(&self) -> bool {
        matches!(self.storage, Storage::Mapping(_))
    }
}

struct Immediate;

impl Queue for Immediate {
    unsafe fn copy(&self, route: Route, bytes: usize) -> Result<()> {
        let (from, to) = match route {
            Route::Upload { from, to } => (from, to.as_pointer()),
            Route::Download { from, to } => (from.as_pointer::<u8>().cast_const(), to),
            Route::Within { from, to } => (from.as_pointer::<u8>().cast_const(), to.as_pointer()),
        };
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
        Ok(())
    }

    unsafe fn zero(&self, start: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { start.as_pointer::<u8>().write_bytes(0, bytes) };
        Ok(())
    }

    fn follow(&self, _: &dyn Queue) -> Result<()> {
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self) -> bool {
        true
    }

    fn launcher(self: Arc<Self>) -> Result<Box<dyn Launcher>> {
        Ok(Box::new(HostLauncher { first: None }))
    }
}

struct HostFunction {
    record: &'static Record,
    static_shared_bytes: usize,
}

impl Function for HostFunction {
    fn max_block_threads(&self) -> u32 {
        match self.record.options.max_threads {
            0 => MAX_BLOCK_THREADS,
            bound => bound,
        }
    }

    fn max_shared_bytes(&self) -> u32 {
        (MAX_SHARED_BYTES - self.static_shared_bytes) as u32
    }

    fn best_block_threads(&self, _: u32) -> Result<u32> {
        Ok(self.max_block_threads().min(FORALL_BLOCK_THREADS))
    }
}

struct HostLauncher {
    first: Option<(RangeInclusive<Ticket>, KernelFault)>,
}

impl Launcher for HostLauncher {
    unsafe fn launch(
        &mut self,
        function: &'static dyn Function,
        geometry: Geometry,
        arguments: &[RawArgument],
        ticket: Ticket,
    ) -> Result<()> {
        let record = downcast::<HostFunction>(function).record;
        // SAFETY: the caller's promise.
        if let Err(failure) = unsafe { ironwarp_sim::run(record.entry, arguments, geometry) } {
            match &mut self.first {
                Some((tickets, first)) => {
                    *tickets = *tickets.start()..=ticket;
                    first.later_failures = first.later_failures.saturating_add(1);
                }
                None => self.first = Some((ticket..=ticket, describe(record, failure))),
            }
        }
        Ok(())
    }

    fn flush_output(&mut self) -> Result<()> {
        Ok(())
    }

    fn failed(&self) -> Option<RangeInclusive<Ticket>> {
        self.first.as_ref().map(|(tickets, _)| tickets.clone())
    }

    fn fault(&self) -> Result<Option<KernelFault>> {
        Ok(self.first.as_ref().map(|(_, fault)| fault.clone()))
    }

    fn clear_fault(&mut self) {
        self.first = None;
    }
}

fn describe(record: &Record, Failure { block, thread, location, cause }: Failure) -> KernelFault {
    let (kind, message) = match cause {
        Cause::Panic(message) => (FaultKind::Panic, message),
        Cause::Deadlock => {
            (FaultKind::Deadlock, "deadlock: it waits for threads that wait elsewhere".into())
        }
        Cause::OutOfMemory => {
            (FaultKind::OutOfMemory, "the simulator has no memory to run it".into())
        }
    };
    let location =
        location.map(|SourceLocation { file, line, column }| Location { file, line, column });
    KernelFault { kernel: record.name, kind, message, location, block, thread, later_failures: 0 }
}
