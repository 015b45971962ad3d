//! Launches on the simulator.

use super::{function::HostEntry, memory::keep_pages_still, queue::Immediate};
use crate::{
    FaultKind, KernelFault, Location, Result,
    backend::{Call, Command, Compiled, Kernel, Launcher, Queue, Stored, downcast},
    fault,
    stream::Ticket,
};
use ironwarp_abi::Record;
use ironwarp_device::Heap;
use ironwarp_sim::{Cause, Failure, HeapAccess, SourceLocation};
use std::{ops::RangeInclusive, sync::Arc};

pub(super) struct HostLauncher {
    queue: Arc<Immediate>,
    first: Option<(RangeInclusive<Ticket>, KernelFault)>,
}

impl HostLauncher {
    pub(super) fn new(queue: Arc<Immediate>) -> Self {
        Self { queue, first: None }
    }

    /// # Safety
    ///
    /// As for [`Launcher::launch`].
    unsafe fn run(&mut self, call: &Call<'_>, ticket: Ticket, Ticket(owner): Ticket) {
        let Kernel { record, heap, .. } = downcast::<HostEntry>(&*call.function.entry).kernel;
        let heap = heap.map(|heap| HeapAccess { heap: heap.as_pointer(), owner });
        let _still = keep_pages_still();
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            ironwarp_sim::run(
                record.entry,
                &call.arguments,
                call.geometry,
                call.function.cluster,
                heap,
            )
        };
        if let Err(failure) = outcome {
            // SAFETY: the heap has admitted the launch, whose threads have all ended.
            heap.inspect(|&heap| unsafe { Heap::new(heap).reclaim([0; 2], [1; 2]) });
            match &mut self.first {
                Some((tickets, first)) => {
                    *tickets = *tickets.start()..=ticket;
                    first.later_failures = first.later_failures.saturating_add(1);
                }
                None => self.first = Some((ticket..=ticket, describe(record, failure))),
            }
        }
    }
}

impl Launcher for HostLauncher {
    unsafe fn launch(&mut self, call: &Call<'_>, ticket: Ticket) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run(call, ticket, ticket) };
        Ok(())
    }

    unsafe fn replay(
        &mut self,
        commands: &[Stored],
        compiled: &mut Compiled,
        ticket: Ticket,
    ) -> Result<()> {
        // As on a GPU, a launch's blocks of the heap have the same owner in every replay.
        let owners = || Box::new(commands.iter().map(|_| Ticket::next()).collect::<Vec<_>>()) as _;
        let owners = downcast::<Vec<Ticket>>(&**compiled.get_or_insert_with(owners));
        // SAFETY: the caller's promise.
        commands.iter().zip(owners).try_for_each(|(stored, &owner)| unsafe {
            match stored.command {
                Command::Copy { route, bytes } => self.queue.copy(route, bytes),
                Command::Fill { start, ref pattern, bytes } => {
                    self.queue.fill(start, pattern, bytes)
                }
                Command::Launch(ref call) => {
                    self.run(call, ticket, owner);
                    Ok(())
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
        Cause::OutOfHeap(bytes) => fault::out_of_heap(bytes as u64),
        Cause::OutOfMemory => {
            (FaultKind::OutOfMemory, "the simulator has no memory to run it".into())
        }
    };
    let location =
        location.map(|SourceLocation { file, line, column }| Location { file, line, column });
    KernelFault { kernel: record.name, kind, message, location, block, thread, later_failures: 0 }
}
