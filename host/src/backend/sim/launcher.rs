//! Launches on the simulator.

use super::{faults, function::HostEntry, memory::keep_pages_still, queue::Immediate};
use crate::{
    Error, FaultKind, KernelFault, Result,
    backend::{Call, Command, Compiled, Kernel, Launcher, Queue, Stored, downcast},
    sim::Choices,
    stream::Ticket,
};
use ironwarp_device::Heap;
use ironwarp_sim::{HeapAccess, Job};
use std::{ops::RangeInclusive, sync::Arc};

pub(super) struct HostLauncher {
    queue: Arc<Immediate>,
    first: Option<(RangeInclusive<Ticket>, KernelFault)>,
}

impl HostLauncher {
    pub(super) fn new(queue: Arc<Immediate>) -> Self {
        Self { queue, first: None }
    }

    /// It returns what only the simulator finds, and keeps for later what a GPU would report later.
    ///
    /// # Safety
    ///
    /// As for [`Launcher::launch`].
    unsafe fn run(&mut self, call: &Call<'_>, ticket: Ticket, Ticket(owner): Ticket) -> Result<()> {
        let Kernel { record, image, heap, .. } =
            downcast::<HostEntry>(&*call.function.entry).kernel;
        let heap = heap.map(|heap| HeapAccess { heap: heap.as_pointer(), owner });
        let choices = Choices::current()?;
        let job = Job {
            record,
            arguments: call.arguments.as_ptr(),
            geometry: call.geometry,
            cluster: call.function.cluster,
            heap,
            is_checked: choices.checks(record),
            // Printing and stand-ins run the host's code, which may keep what it allocates.
            owns_its_allocations: image
                .is_some_and(|it| !it.resources.prints && it.foreign.is_empty()),
            seed: choices.seed,
        };
        let _still = keep_pages_still();
        // SAFETY: the caller's promise.
        let Err(failure) = (unsafe { ironwarp_sim::run(job) }) else { return Ok(()) };
        // SAFETY: the heap has admitted the launch, whose threads have all ended.
        heap.inspect(|&heap| unsafe { Heap::new(heap).reclaim([0; 2], [1; 2]) });
        // SAFETY: the caller's promise.
        let fault = unsafe { faults::describe(call, *failure) };
        let is_finding = !matches!(fault.kind, FaultKind::Panic | FaultKind::OutOfMemory);
        match &mut self.first {
            // After a panic, what it has spoilt is the likelier cause.
            None if is_finding => return Err(Error::Kernel(Box::new(fault))),
            Some((tickets, first)) => {
                *tickets = *tickets.start()..=ticket;
                first.later_failures = first.later_failures.saturating_add(1);
            }
            None => self.first = Some((ticket..=ticket, fault)),
        }
        Ok(())
    }
}

impl Launcher for HostLauncher {
    unsafe fn launch(&mut self, call: &Call<'_>, ticket: Ticket) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run(call, ticket, ticket) }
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
                Command::Launch(ref call) => self.run(call, ticket, owner),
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
