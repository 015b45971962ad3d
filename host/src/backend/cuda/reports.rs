//! Gives each launch a [`FaultReport`] of its own, in host memory, so that checking one needs no copy.

use super::{Cuda, faults::Reported};
use crate::{
    backend::{Address, Fault, Issuer, Receipt},
    error::Result,
    locks::lock,
};
use ironwarp_abi::{FaultReport, Log, Piece, REPLAY_MARKS, Record, ReplayReport};
use std::{
    slice,
    sync::{
        Arc, Mutex,
        atomic::{
            self,
            Ordering::{Relaxed, Release},
        },
    },
};

const SHEET_BYTES: usize = 32 << 10;

/// Mapping memory takes about a millisecond, however little it is.
const SHEETS_AT_ONCE: usize = 32;

/// Room for some reports, none of which is filled when it is given out.
pub(super) struct Sheet {
    device: &'static Cuda,
    start: Address,
}

impl Sheet {
    pub(super) const REPORTS: usize = SHEET_BYTES / size_of::<FaultReport>();

    pub(super) fn new(device: &'static Cuda) -> Result<Self> {
        let mut spare = lock(&device.spare_sheets);
        if let Some(start) = spare.pop() {
            return Ok(Self { device, start });
        }
        let start = device.map_for_good(SHEETS_AT_ONCE * SHEET_BYTES)?;
        spare.extend((1..SHEETS_AT_ONCE).map(|number| start.offset(number * SHEET_BYTES)));
        Ok(Self { device, start })
    }

    #[inline]
    pub(super) fn report(&self, number: usize) -> *mut FaultReport {
        self.start.offset(number * size_of::<FaultReport>()).as_pointer()
    }

    fn wipe(&mut self) {
        // SAFETY: no launch is using it.
        unsafe { self.start.as_pointer::<u8>().write_bytes(0, SHEET_BYTES) };
    }
}

impl Drop for Sheet {
    fn drop(&mut self) {
        lock(&self.device.spare_sheets).push(self.start);
    }
}

impl Issuer for Sheet {
    unsafe fn faults(&self, receipt: &Receipt) -> Vec<Fault> {
        // SAFETY: the caller's promise.
        Vec::from_iter(
            unsafe { take(self.device, self.report(receipt.number), receipt.kernel) }
                .map(|it| fault(0, it)),
        )
    }
}

fn fault(command: usize, reported: Arc<Reported>) -> Fault {
    Fault { command, describe: Arc::new(move || reported.describe()) }
}

/// Empties a report, if it is filled.
///
/// # Safety
///
/// No thread may be part of the way through filling it.
unsafe fn take(
    device: &'static Cuda,
    report: *mut FaultReport,
    record: Option<&'static Record>,
) -> Option<Arc<Reported>> {
    // SAFETY: the caller's promise. A long message is the report's until it is marked free.
    unsafe {
        if (&raw const (*report).is_filled).read_volatile() == 0 {
            return None;
        }
        let long = (*report).long_message;
        let log: *const Log =
            if long.is_null() { &raw const (*report).message } else { &raw const (*long).message };
        let len = (*log).cursor.load(Relaxed).min((*log).capacity) as usize;
        let pieces = slice::from_raw_parts(log.add(1).cast::<Piece>(), len).to_vec();
        let reported = Reported { device, record, site: (*report).site, pieces };
        (&raw mut (*report).replay).write_volatile(u64::MAX);
        atomic::fence(Release);
        if !long.is_null() {
            (&raw mut (*long).is_taken).write_volatile(0);
        }
        (&raw mut (*report).is_filled).write_volatile(0);
        Some(Arc::new(reported))
    }
}

/// Those of a graph's launches, which serve all of its replays on one launcher.
#[derive(Default)]
pub(super) struct GraphReports {
    sheets: Vec<Sheet>,
    launches: Vec<GraphLaunch>,
}

struct GraphLaunch {
    command: usize,
    record: &'static Record,
    report: Address,
    /// A replay that fails before the host has seen an earlier one's failure is described by that.
    latest: Mutex<Option<Arc<Reported>>>,
}

impl GraphReports {
    pub(super) fn add(
        &mut self,
        device: &'static Cuda,
        command: usize,
        record: &'static Record,
    ) -> Result<*mut FaultReport> {
        let place = self.launches.len() % (SHEET_BYTES / size_of::<ReplayReport>());
        if place == 0 {
            self.sheets.push_mut(Sheet::new(device)?).wipe();
        }
        let report =
            self.sheets[self.sheets.len() - 1].start.offset(place * size_of::<ReplayReport>());
        self.launches.push(GraphLaunch { command, record, report, latest: Mutex::default() });
        Ok(report.as_pointer())
    }

    pub(super) fn len(&self) -> usize {
        self.launches.len()
    }

    /// The numbers of those that a thread has begun to fill.
    pub(super) fn filled(&self) -> Vec<usize> {
        let is_filled = |&number: &usize| {
            let report = self.launches[number].report.as_pointer::<FaultReport>();
            // SAFETY: the sheets keep it.
            unsafe { (&raw const (*report).is_filled).read_volatile() != 0 }
        };
        (0..self.len()).filter(is_filled).collect()
    }

    /// # Safety
    ///
    /// As for [`take`].
    pub(super) unsafe fn take(&self, number: usize) -> Option<Fault> {
        let GraphLaunch { command, record, report, .. } = self.launches[number];
        // SAFETY: the caller's promise.
        unsafe { take(self.sheets[0].device, report.as_pointer(), Some(record)) }
            .map(|it| fault(command, it))
    }
}

impl Drop for GraphReports {
    fn drop(&mut self) {
        self.sheets.iter_mut().for_each(Sheet::wipe);
    }
}

impl Issuer for GraphReports {
    unsafe fn faults(&self, receipt: &Receipt) -> Vec<Fault> {
        // SAFETY: the caller's promise, which also means that every earlier replay has ended.
        let failure = |launch: &GraphLaunch| unsafe {
            let whole = launch.report.as_pointer::<ReplayReport>();
            let (report, mark) =
                (&raw mut (*whole).report, &raw mut (*whole).marks[receipt.number % REPLAY_MARKS]);
            if mark.read_volatile() == 0 {
                return None;
            }
            mark.write_volatile(0);
            let mut latest = lock(&launch.latest);
            if (&raw const (*report).replay).read_volatile() <= receipt.number as u64 {
                *latest =
                    take(self.sheets[0].device, report, Some(launch.record)).or(latest.take());
            }
            Some(fault(launch.command, latest.clone()?))
        };
        self.launches.iter().filter_map(failure).collect()
    }
}
