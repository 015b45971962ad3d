//! Prints the failures that nothing has been told of, as their thread or the process ends.

use super::{Track, profile};
use crate::{locks::lock, note::note, sweep::SweepTimer};
use std::{
    ffi::c_int,
    sync::{Arc, LazyLock, Mutex, Weak, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

/// Every track, so that those of threads which outlast `main` are heard from too.
static LIVE: LazyLock<Mutex<(Vec<Weak<Track>>, SweepTimer)>> = LazyLock::new(|| {
    // After the driver's own hook, so that this one runs before it.
    atexit(abandon_idle_tracks);
    Mutex::default()
});

/// Has `hook` run as the process ends, before the tracks' failures are printed.
pub(crate) fn at_exit(hook: extern "C" fn()) {
    LazyLock::force(&LIVE);
    atexit(hook);
}

pub(super) fn watch(track: &Arc<Track>) {
    let (live, timer) = &mut *lock(&LIVE);
    timer.tick(live.len(), || {
        live.retain(|track| track.strong_count() > 0);
        live.len()
    });
    live.push(Arc::downgrade(track));
}

extern "C" fn abandon_idle_tracks() {
    profile::print();
    let live = Vec::from_iter(lock(&LIVE).0.iter().filter_map(Weak::upgrade));
    // Long enough for a short kernel's fault to be printed, and no reason to hang.
    let deadline = Instant::now() + Duration::from_millis(200);
    let is_idle = |track: &&Arc<Track>| loop {
        let is_idle = !track.launcher.is_held() && track.queue.is_idle();
        if is_idle || Instant::now() > deadline || track.gpu.backend().check_context().is_err() {
            break is_idle;
        }
        thread::sleep(Duration::from_millis(1));
    };
    live.iter().filter(is_idle).for_each(|track| track.abandon());
    // Dropping one could wait for its queue.
    std::mem::forget(live);
}

pub(super) fn print_untold(track: &Track) {
    // So that the process does not end between a thread's claim and its line.
    let _one_at_a_time = lock(&LIVE);
    if !track.is_abandoned.swap(true, Ordering::AcqRel)
        && let Some(fault) = track.first_untold()
    {
        note(format_args!("nothing waited for a launch that failed: {fault}"));
    }
}
