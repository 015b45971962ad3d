//! Launches on a CUDA stream.

use super::{
    faults::FaultChannel, function::CudaEntry, graph::Executable, output::OutputLog,
    parameters::Parameters, queue::CudaQueue,
};
use crate::{
    KernelFault, Result,
    backend::{Call, Command, Compiled, Launcher, Queue, Stored, downcast},
    lock,
    stream::Ticket,
};
use ironwarp_abi::{Geometry, LaunchContext};
use std::{ops::RangeInclusive, sync::Arc};

/// A graph's arguments are fixed, so a launch has the same ticket in every replay, with this bit.
const IN_A_GRAPH: u64 = 1 << 63;

pub(super) struct CudaLauncher {
    queue: Arc<CudaQueue>,
    faults: FaultChannel,
    /// Made for the first kernel that prints.
    output: Option<OutputLog>,
    /// The first and the latest replay since the fault record was cleared.
    replays: Option<RangeInclusive<Ticket>>,
}

impl CudaLauncher {
    pub(super) fn new(queue: Arc<CudaQueue>) -> Result<Self> {
        let spare = lock(&queue.device.spare_fault_channels).pop();
        let faults = spare.map_or_else(|| FaultChannel::new(&queue), Ok)?;
        Ok(Self { queue, faults, output: None, replays: None })
    }

    #[cold]
    fn expect_output(&mut self) -> Result<()> {
        let log = self.output.take().map_or_else(|| OutputLog::new(&self.queue), Ok)?;
        self.output.insert(log).is_written = true;
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Launcher::launch`]. If the function prints, there must be a log.
    #[inline(always)]
    unsafe fn launch_on(&self, queue: &CudaQueue, call: &Call<'_>, ticket: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        let entry = unsafe { downcast::<CudaEntry>(&*call.function.entry).form_for(call) };
        let hidden = entry.hidden.as_ref();
        let context = hidden.map(|hidden| self.context(call.geometry, hidden.number, ticket));
        if call.function.needs.is_cooperative {
            self.faults.reset_grid_barrier(queue)?;
        }
        // SAFETY: the caller's promise, and only a kernel of ours has a context.
        unsafe {
            entry.launch(queue, &Parameters { call, context })?;
            hidden.map_or(Ok(()), |hidden| hidden.reclaim(queue, self.faults.address(), ticket))
        }
    }

    fn context(&self, geometry: Geometry, kernel: u64, ticket: u64) -> LaunchContext {
        LaunchContext {
            output: self.output.as_ref().map_or(0, |log| log.address().0 as u64),
            threads: geometry.threads(),
            is_flat: geometry.is_flat().into(),
            faults: self.faults.address(),
            ticket,
            kernel,
        }
    }

    /// # Safety
    ///
    /// As for [`Launcher::replay`]. If a kernel prints, there must be a log.
    unsafe fn compile(&self, commands: &[Stored]) -> Result<Executable> {
        // SAFETY: the caller's promise.
        Executable::capture(self.queue.device, |queue| unsafe {
            for stored in commands {
                match stored.command {
                    Command::Copy { route, bytes } => queue.copy(route, bytes),
                    Command::Fill { start, ref pattern, bytes } => {
                        queue.fill(start, pattern, bytes)
                    }
                    Command::Launch(ref call) => {
                        self.launch_on(queue, call, IN_A_GRAPH | Ticket::next().0)
                    }
                }?;
            }
            self.faults.forget_latest(queue)
        })
    }
}

impl Launcher for CudaLauncher {
    unsafe fn launch(&mut self, call: &Call<'_>, ticket: Ticket) -> Result<()> {
        if call.function.needs.prints {
            self.expect_output()?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.launch_on(&self.queue, call, ticket.0) }
    }

    unsafe fn replay(
        &mut self,
        commands: &[Stored],
        compiled: &mut Compiled,
        ticket: Ticket,
    ) -> Result<()> {
        if commands.iter().any(|stored| stored.command.needs().prints) {
            self.expect_output()?;
        }
        let executable = match compiled {
            Some(executable) => executable,
            // SAFETY: the caller's promise.
            None => compiled.insert(Box::new(unsafe { self.compile(commands) }?)),
        };
        self.replays = Some(self.replays.as_ref().map_or(ticket, |it| *it.start())..=ticket);
        // SAFETY: the caller's promise.
        unsafe { downcast::<Executable>(&**executable).launch(&self.queue) }
    }

    fn flush_output(&mut self) -> Result<()> {
        self.output.as_mut().map_or(Ok(()), |log| log.flush(&self.queue))
    }

    fn failed(&self) -> Option<RangeInclusive<Ticket>> {
        let (first, latest) = self.faults.failed()?.into_inner();
        let Some(replays) = &self.replays else { return Some(first..=latest) };
        let or =
            |ticket: Ticket, replay: &Ticket| if ticket.0 < IN_A_GRAPH { ticket } else { *replay };
        Some(or(first, replays.start())..=or(latest, replays.end()))
    }

    fn fault(&self) -> Result<Option<KernelFault>> {
        self.failed().map(|_| self.faults.describe(self.queue.device)).transpose()
    }

    fn clear_fault(&mut self) {
        self.faults.clear();
        self.replays = None;
    }
}

impl Drop for CudaLauncher {
    fn drop(&mut self) {
        // A channel that a launch may still write is never used again.
        if self.queue.synchronize().is_ok() {
            _ = self.flush_output();
            self.faults.clear();
            lock(&self.queue.device.spare_fault_channels).push(self.faults);
        }
    }
}
