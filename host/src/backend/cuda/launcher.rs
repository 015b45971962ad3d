//! Launches on a CUDA stream.

use super::{
    faults::FaultChannel, function::CudaFunction, graph::Executable, output::OutputLog,
    queue::CudaQueue,
};
use crate::{
    KernelFault, Result,
    backend::{Command, Compiled, Function, Launcher, Queue, Stored, downcast},
    lock,
    stream::Ticket,
};
use ironwarp_abi::{Access, Geometry, LaunchContext, RawArgument};
use std::{ops::RangeInclusive, sync::Arc};

/// A graph's arguments are fixed, so its launches count from here in every replay. No ticket does.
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

    fn expect_output(&mut self) -> Result<()> {
        let log = self.output.take().map_or_else(|| OutputLog::new(&self.queue), Ok)?;
        self.output.insert(log).is_written = true;
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Launcher::launch`]. If the function prints, there must be a log.
    unsafe fn launch_on(
        &self,
        queue: &CudaQueue,
        function: &CudaFunction,
        geometry: Geometry,
        arguments: &[RawArgument],
        ticket: u64,
    ) -> Result<()> {
        let Geometry { grid, block, .. } = geometry;
        let context = LaunchContext {
            output: self.output.as_ref().map_or(0, |log| log.address().0 as u64),
            threads: geometry.threads(),
            is_flat: ([grid.y, grid.z, block.y, block.z] == [1; 4]).into(),
            faults: self.faults.address(),
            ticket,
            kernel: function.number,
        };
        let mut parameters = function.parameters();
        // SAFETY: the caller's promise, and these are the entry's parameters.
        unsafe {
            for (param, argument) in function.record.params.iter().zip(arguments) {
                if param.access != Access::Value {
                    parameters.push(&raw const argument.address);
                }
                if param.size != 0 {
                    parameters.push(argument.data);
                }
            }
            let words = (&raw const context).cast::<u64>();
            (0..LaunchContext::WORDS).for_each(|word| parameters.push(words.add(word)));
            function.launch(queue, geometry, &mut parameters)
        }
    }

    /// # Safety
    ///
    /// As for [`Launcher::replay`]. If a kernel prints, there must be a log.
    unsafe fn compile(&self, commands: &[Stored]) -> Result<Executable> {
        // SAFETY: the caller's promise.
        Executable::capture(self.queue.device, |queue| unsafe {
            for (stored, ticket) in commands.iter().zip(IN_A_GRAPH..) {
                match stored.command {
                    Command::Copy { route, bytes } => queue.copy(route, bytes),
                    Command::Fill { start, ref pattern, bytes } => {
                        queue.fill(start, pattern, bytes)
                    }
                    Command::Launch { function, geometry, ref arguments, .. } => {
                        self.launch_on(queue, downcast(function), geometry, arguments, ticket)
                    }
                }?;
            }
            self.faults.forget_latest(queue)
        })
    }
}

impl Launcher for CudaLauncher {
    unsafe fn launch(
        &mut self,
        function: &'static dyn Function,
        geometry: Geometry,
        arguments: &[RawArgument],
        ticket: Ticket,
    ) -> Result<()> {
        let function = downcast::<CudaFunction>(function);
        if function.defers_output() {
            self.expect_output()?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.launch_on(&self.queue, function, geometry, arguments, ticket.0) }
    }

    unsafe fn replay(
        &mut self,
        commands: &[Stored],
        compiled: &mut Compiled,
        ticket: Ticket,
    ) -> Result<()> {
        if commands.iter().any(|stored| stored.command.defers_output()) {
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
