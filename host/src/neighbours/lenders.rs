//! The streams of libraries that call us again and again, and the failures of the work that we leave there.
//!
//! Such a library reads our results with no word to us, so poison cannot stop it. Instead each call starts by
//! reporting any launch that has failed since the last, and a failure that no call comes to collect is printed.

use crate::{
    error::Result,
    gpu::{Gpu, PerGpu},
    locks::lock,
    memory::foreign_graph::failed_replays,
    note::note,
    settings,
    stream::Stream,
    track::{Track, at_exit},
};
use std::{
    cell::RefCell,
    ffi::c_void,
    sync::{
        Arc, Mutex, Once, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

/// How many streams a thread remembers.
const REMEMBERED: usize = 64;

/// How long a failure waits for a call before it is printed.
const PATIENCE: Duration = Duration::from_secs(1);

/// What a device has for all of its lenders.
#[derive(Default)]
struct Lenders {
    tracks: Mutex<Vec<Weak<Track>>>,
    /// The alarm has been reset, and a failure may still be uncollected.
    may_have_failures: AtomicBool,
}

fn lenders(gpu: Gpu) -> &'static Lenders {
    static ALL: PerGpu<Lenders> = PerGpu::new();
    ALL.of(gpu, Lenders::default)
}

/// The stream that this thread has for `handle` on `gpu`, which `adopt` makes if there is none.
///
/// A new one costs a millisecond, and dropping one waits for its work.
pub(super) fn stream<E: From<crate::Error>>(
    gpu: Gpu,
    handle: *mut c_void,
    adopt: impl FnOnce() -> Result<Stream, E>,
) -> Result<Stream, E> {
    thread_local! {
        /// From the least recently made.
        static KNOWN: RefCell<Vec<((Gpu, *mut c_void), Stream)>> = const { RefCell::new(Vec::new()) };
    }
    let find = |known: &RefCell<Vec<(_, Stream)>>| {
        known.borrow().iter().rfind(|it| it.0 == (gpu, handle)).map(|it| it.1.share())
    };
    if let Ok(Some(stream)) = KNOWN.try_with(find) {
        return Ok(stream);
    }
    let stream = adopt()?;
    let stream = if settings::get()?.launches_block { stream.blocking() } else { stream };
    watch(&stream.track())?;
    let _forgotten = KNOWN.try_with(|known| {
        let mut known = known.borrow_mut();
        known.push(((gpu, handle), stream.share()));
        (known.len() > REMEMBERED).then(|| known.remove(0))
    });
    Ok(stream)
}

fn watch(track: &Arc<Track>) -> Result<()> {
    static WATCHERS: PerGpu<Once> = PerGpu::new();
    let (gpu, mut tracks) = (track.gpu, lock(&lenders(track.gpu).tracks));
    tracks.retain(|it| it.strong_count() > 0);
    tracks.push(Arc::downgrade(track));
    if let Some(alarm) = gpu.backend().alarm()? {
        WATCHERS.of(gpu, Once::new).call_once(|| {
            at_exit(stop_printing);
            // With no such thread, a failure is still printed as the process ends.
            _ = thread::Builder::new()
                .name("ironwarp-alarm".into())
                .spawn(move || print_neglected(gpu, alarm));
        });
    }
    Ok(())
}

fn tracks(gpu: Gpu) -> Vec<Arc<Track>> {
    lock(&lenders(gpu).tracks).iter().filter_map(Weak::upgrade).collect()
}

/// Waits for the lenders' streams, other than any that is being captured, and gives the tracks with failures.
fn failed_tracks(gpu: Gpu) -> Result<Vec<Arc<Track>>> {
    let mut tracks = tracks(gpu);
    for track in &tracks {
        if !track.has_ended(track.latest()) && track.queue.is_captured()? {
            lenders(gpu).may_have_failures.store(true, Relaxed);
            continue;
        }
        track.wait_all()?;
    }
    tracks.retain(|it| it.has_failures());
    tracks.extend(failed_replays(Some(gpu))?);
    Ok(tracks)
}

/// Fails if waiting for the whole device would spoil a capture that we know of.
#[cfg(feature = "pyo3")]
pub(super) fn check_none_is_captured(gpu: Gpu) -> Result<()> {
    tracks(gpu).iter().try_for_each(|track| track.queue.check_not_captured("wait"))
}

/// Waits for all that any thread has left with a lender, and fails if a launch there, or a replay, has.
pub(super) fn report(gpu: Gpu) -> Result<()> {
    let flag = &lenders(gpu).may_have_failures;
    flag.store(false, Relaxed);
    gpu.backend().alarm()?.inspect(|alarm| alarm.store(0, Relaxed));
    let report = |track: &Arc<Track>| track.report(track.latest(), true);
    failed_tracks(gpu)
        .and_then(|all| all.iter().try_for_each(report))
        .inspect_err(|_| flag.store(true, Relaxed))
}

/// The same, for a call that is about to use `stream`. It waits for nothing unless some launch has failed.
pub(super) fn report_if_alarmed(stream: &Stream) -> Result<()> {
    let gpu = stream.gpu();
    let is_alarmed = gpu.backend().alarm()?.is_some_and(|alarm| alarm.load(Relaxed) != 0)
        || lenders(gpu).may_have_failures.load(Relaxed);
    if is_alarmed && !stream.queue().is_captured()? { report(gpu) } else { Ok(()) }
}

/// Whether the process is ending. It is locked while a watcher uses the driver.
static IS_ENDING: Mutex<bool> = Mutex::new(false);

extern "C" fn stop_printing() {
    *lock(&IS_ENDING) = true;
}

/// A notebook or a server may neither call again nor end.
fn print_neglected(gpu: Gpu, alarm: &AtomicU64) {
    let mut was_alarmed = false;
    loop {
        thread::sleep(PATIENCE);
        let is_ending = lock(&IS_ENDING);
        if *is_ending {
            return;
        }
        if was_alarmed && alarm.load(Relaxed) != 0 {
            lenders(gpu).may_have_failures.store(true, Relaxed);
            alarm.store(0, Relaxed);
            for error in failed_tracks(gpu).iter().flatten().filter_map(|it| it.first_untold()) {
                note(format_args!(
                    "another library may be reading the results of a launch that failed: {error}"
                ));
            }
        }
        was_alarmed = alarm.load(Relaxed) != 0;
    }
}
