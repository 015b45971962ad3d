//! Launches on a CUDA stream.

use super::{
    fault_record::FaultChannel,
    function::{CudaEntry, Hidden},
    graph::Executable,
    output::OutputLog,
    parameters::Parameters,
    queue::CudaQueue,
    reports::{GraphReports, Sheet},
};
use crate::{
    backend::{Call, Command, Compiled, Launcher, Queue, Receipt, Stored, Ticket, downcast},
    error::Result,
};
use ironwarp_abi::{FaultReport, LaunchContext};
use std::{hint, ptr, sync::Arc};

pub(super) struct CudaLauncher {
    queue: Arc<CudaQueue>,
    faults: FaultChannel,
    sheet: Arc<Sheet>,
    /// How many of its reports have been given out.
    used: usize,
    /// Made for the first kernel that prints.
    output: Option<OutputLog>,
}

struct CompiledGraph {
    executable: Executable,
    reports: Arc<GraphReports>,
}

/// # Safety
///
/// As for [`Launcher::launch`]. If the function prints, there must be a log. If it is ours, the report
/// must last until it has run.
#[inline(always)]
unsafe fn launch(
    queue: &CudaQueue,
    call: &Call<'_>,
    entry: &CudaEntry,
    faults: &FaultChannel,
    output: Option<&OutputLog>,
    ticket: u64,
    report: *mut FaultReport,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let entry = unsafe { entry.form_for(call) };
    let hidden = entry.hidden.as_ref();
    let context = hidden.map(|_| LaunchContext {
        threads: call.geometry.threads(),
        is_flat: call.geometry.is_flat().into(),
        faults: faults.address(),
        ticket,
        report: report as u64,
        output: output.map_or(0, |log| log.address().0 as u64),
    });
    if call.function.needs.is_cooperative {
        hint::cold_path();
        faults.reset_grid_barrier(queue)?;
    }
    // SAFETY: the caller's promise, and only a kernel of ours has a context.
    unsafe {
        entry.launch(queue, &Parameters { call, context })?;
        let Some(hidden @ Hidden { reclaim: Some(_), .. }) = hidden else { return Ok(()) };
        hint::cold_path();
        hidden.reclaim(queue, faults.address(), ticket)
    }
}

/// Launches on a queue that is being captured, as the command with this number.
///
/// # Safety
///
/// As for [`launch`], in each replay. The reports must outlast those.
pub(super) unsafe fn launch_in_graph(
    queue: &CudaQueue,
    call: &Call<'_>,
    faults: &FaultChannel,
    output: Option<&OutputLog>,
    reports: &mut GraphReports,
    command: usize,
) -> Result<()> {
    let entry = downcast::<CudaEntry>(&*call.function.entry);
    let report = entry.hidden.as_ref().map(|it| reports.add(queue.device, command, it.record));
    let (ticket, report) =
        (LaunchContext::IN_A_GRAPH | Ticket::next().0, report.unwrap_or(Ok(ptr::null_mut()))?);
    // SAFETY: the caller's promise.
    unsafe { launch(queue, call, entry, faults, output, ticket, report) }
}

impl CudaLauncher {
    pub(super) fn new(queue: Arc<CudaQueue>) -> Result<Self> {
        let sheet = Arc::new(Sheet::new(queue.device)?);
        let faults = FaultChannel::take(queue.device)?;
        Ok(Self { queue, faults, sheet, used: 0, output: None })
    }

    #[cold]
    fn expect_output(&mut self) -> Result<()> {
        let log = self.output.take().map_or_else(|| OutputLog::new(&self.queue), Ok)?;
        self.output.insert(log).is_written = true;
        Ok(())
    }

    #[cold]
    fn turn_sheet(&mut self) -> Result<()> {
        (self.sheet, self.used) = (Arc::new(Sheet::new(self.queue.device)?), 0);
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Launcher::replay`]. If a kernel prints, there must be a log.
    unsafe fn compile(&self, commands: &[Stored]) -> Result<CompiledGraph> {
        let (device, mut reports) = (self.queue.device, GraphReports::default());
        let ender = device.replay_ender()?;
        // SAFETY: the caller's promise, and each replay's receipt keeps the reports.
        let executable = Executable::capture(device, |queue| unsafe {
            for (number, stored) in commands.iter().enumerate() {
                match &stored.command {
                    Command::Launch(call) => launch_in_graph(
                        queue,
                        call,
                        &self.faults,
                        self.output.as_ref(),
                        &mut reports,
                        number,
                    )?,
                    transfer => transfer.transfer(queue)?,
                }
            }
            self.faults.end_replay(queue, ender)
        })?;
        Ok(CompiledGraph { executable, reports: Arc::new(reports) })
    }
}

impl Launcher for CudaLauncher {
    unsafe fn launch(&mut self, call: &Call<'_>, ticket: Ticket) -> Result<Option<Receipt>> {
        if call.function.needs.prints {
            self.expect_output()?;
        }
        if self.used == Sheet::REPORTS {
            self.turn_sheet()?;
        }
        let (entry, number) = (downcast::<CudaEntry>(&*call.function.entry), self.used);
        let (output, report) = (self.output.as_ref(), self.sheet.report(number));
        // SAFETY: the caller's promise, and the receipt keeps the report.
        unsafe { launch(&self.queue, call, entry, &self.faults, output, ticket.0, report) }?;
        self.used += 1;
        Ok(entry.hidden.as_ref().map(|hidden| Receipt {
            issuer: Arc::clone(&self.sheet) as _,
            number,
            kernel: Some(hidden.record),
            is_finding: false,
        }))
    }

    unsafe fn replay(
        &mut self,
        commands: &[Stored],
        compiled: &mut Compiled,
    ) -> Result<Option<Receipt>> {
        if commands.iter().any(|stored| stored.command.needs().prints) {
            self.expect_output()?;
        }
        let graph = match compiled {
            Some(graph) => graph,
            // SAFETY: the caller's promise.
            None => compiled.insert(Box::new(unsafe { self.compile(commands) }?)),
        };
        let CompiledGraph { executable, reports } = downcast(&**graph);
        // SAFETY: the caller's promise.
        unsafe { executable.launch(&self.queue) }?;
        let number = self.faults.replays;
        self.faults.replays += 1;
        Ok(Some(Receipt {
            issuer: Arc::clone(reports) as _,
            number,
            kernel: None,
            is_finding: false,
        }))
    }

    fn flush_output(&mut self) -> Result<()> {
        self.output.as_mut().map_or(Ok(()), |log| log.flush(&self.queue))
    }
}

impl Drop for CudaLauncher {
    fn drop(&mut self) {
        // A channel that a launch may still write is never used again.
        if self.queue.synchronize().is_ok() {
            _ = self.flush_output();
            self.faults.give_back(self.queue.device);
        }
    }
}
