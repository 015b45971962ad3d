//! The tracks on the streams of libraries that call us. Those libraries read the results on any thread, so any
//! thread may wait for them and collect their failures.

use super::Track;
use crate::{error::Result, gpu::Gpu, locks::lock};
use std::sync::{Arc, Mutex};

static LENT: Mutex<Vec<Arc<Track>>> = Mutex::new(Vec::new());

/// It stays listed until nothing else has it, and it has nothing to report.
#[cfg(any(feature = "cudarc", feature = "pyo3"))]
pub(crate) fn add(track: &Arc<Track>) {
    let mut lent = lock(&LENT);
    let _spent =
        Vec::from_iter(lent.extract_if(.., |it| Arc::strong_count(it) == 1 && it.is_spent()));
    lent.push(Arc::clone(track));
    drop(lent);
}

/// Those on this device, or on any.
pub(crate) fn on(gpu: Option<Gpu>) -> Vec<Arc<Track>> {
    lock(&LENT).iter().filter(|it| gpu.is_none_or(|gpu| it.gpu == gpu)).cloned().collect()
}

/// Waits for those, but for any whose stream is being captured, and tells whether there was none such.
pub(crate) fn wait(gpu: Option<Gpu>) -> Result<bool> {
    let mut is_all = true;
    for track in on(gpu) {
        if !track.has_ended(track.latest()) && track.queue.is_captured()? {
            is_all = false;
        } else {
            track.wait_all()?;
        }
    }
    Ok(is_all)
}

/// Fails with a failure that is known among them, and collects it.
pub(crate) fn report(gpu: Option<Gpu>) -> Result<()> {
    on(gpu).iter().try_for_each(|track| track.uncollected.report(track.latest(), true))
}
