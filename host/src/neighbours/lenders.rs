//! The streams of libraries that call us again and again, and the failures of the work that we leave there.
//!
//! Such a library reads our results with no word to us, so poison cannot stop it. Instead each call starts by
//! reporting any launch that has failed since the last, and a failure that no call comes to collect is printed.

use crate::{
    error::{Error, Result},
    gpu::{Gpu, PerGpu},
    locks::lock,
    memory::foreign_graph::{has_failed_replay, report_replays},
    note::note,
    settings,
    stream::Stream,
    track::{Track, at_exit, lent},
};
use std::{
    cell::RefCell,
    ffi::c_void,
    sync::{
        Arc, Mutex, Once,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

/// How many streams a thread remembers.
const REMEMBERED: usize = 64;

/// How long a failure waits for a call before it is printed.
const PATIENCE: Duration = Duration::from_secs(1);

/// Whether the device's alarm has been reset while a failure may still be uncollected.
fn may_have_failures(gpu: Gpu) -> &'static AtomicBool {
    static ALL: PerGpu<AtomicBool> = PerGpu::new();
    ALL.of(gpu, AtomicBool::default)
}

/// The stream that this thread has for `handle` on `gpu`, which `adopt` makes if there is none.
///
/// A new one costs a millisecond, and dropping one waits for its work.
pub(super) fn stream<E: From<Error>>(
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
    let gpu = track.gpu;
    lent::add(track);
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

/// For a call that is about to use `stream`: fails if a launch that was left with a lender has, or a replay.
///
/// It waits for nothing unless some launch has failed.
pub(super) fn report_if_alarmed(stream: &Stream) -> Result<()> {
    let (gpu, is_pending) = (stream.gpu(), may_have_failures(stream.gpu()));
    let Some(alarm) = gpu.backend().alarm()? else { return Ok(()) };
    if alarm.load(Relaxed) == 0 && !is_pending.load(Relaxed) || stream.queue().is_captured()? {
        return Ok(());
    }
    is_pending.store(true, Relaxed);
    alarm.store(0, Relaxed);
    let has_waited_for_all = lent::wait(Some(gpu))?;
    lent::report(Some(gpu))?;
    report_replays(Some(gpu)).map(|()| is_pending.store(!has_waited_for_all, Relaxed))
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
            may_have_failures(gpu).store(true, Relaxed);
            alarm.store(0, Relaxed);
            let warning = "another library may be reading the results of a launch that failed";
            _ = lent::wait(Some(gpu));
            for error in lent::on(Some(gpu)).iter().filter_map(|it| it.first_untold()) {
                note(format_args!("{warning}: {error}"));
            }
            // To say more would take a wait for the whole device, which could spoil a capture.
            if has_failed_replay(gpu) {
                note(format_args!("{warning} in its graph; `synchronize` says why"));
            }
        }
        was_alarmed = alarm.load(Relaxed) != 0;
    }
}
