//! Launches on the simulator.

use super::{LIMITS, memory::keep_pages_still, queue::Immediate};
use crate::{
    FaultKind, KernelFault, Location, Result,
    backend::{Command, Compiled, Function, Launcher, Queue, Stored, downcast},
    stream::Ticket,
};
use ironwarp_abi::{Geometry, RawArgument, Record};
use ironwarp_sim::{Cause, Failure, SourceLocation};
use std::{ops::RangeInclusive, sync::Arc};

const FORALL_BLOCK_THREADS: u32 = 256;

pub(super) struct HostFunction {
    pub(super) record: &'static Record,
    pub(super) static_shared_bytes: usize,
}

impl Function for HostFunction {
    fn max_block_threads(&self) -> u32 {
        match self.record.options.max_threads {
            0 => LIMITS.block_threads,
            bound => bound,
        }
    }

    fn max_shared_bytes(&self) -> u32 {
        LIMITS.shared_bytes - self.static_shared_bytes as u32
    }

    fn best_block_threads(&self, _: u32) -> Result<u32> {
        Ok(self.max_block_threads().min(FORALL_BLOCK_THREADS))
    }

    fn defers_output(&self) -> bool {
        false
    }
}

pub(super) struct HostLauncher {
    queue: Arc<Immediate>,
    first: Option<(RangeInclusive<Ticket>, KernelFault)>,
}

impl HostLauncher {
    pub(super) fn new(queue: Arc<Immediate>) -> Self {
        Self { queue, first: None }
    }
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
        let _still = keep_pages_still();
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

    unsafe fn replay(
        &mut self,
        commands: &[Stored],
        _: &mut Compiled,
        ticket: Ticket,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        commands.iter().try_for_each(|stored| unsafe {
            match stored.command {
                Command::Copy { route, bytes } => self.queue.copy(route, bytes),
                Command::Fill { start, ref pattern, bytes } => {
                    self.queue.fill(start, pattern, bytes)
                }
                Command::Launch { function, geometry, ref arguments, .. } => {
                    self.launch(function, geometry, arguments, ticket)
                }
            }
        })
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
