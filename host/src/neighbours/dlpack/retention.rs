//! Keeps other libraries' tensors alive until our work on them has ended, while their callers go on.

use crate::{
    backend::{Marker, Owner, Purpose},
    error::Result,
    gpu::{Gpu, PerGpu},
    locks::lock,
    memory::foreign_graph::{ForeignGraph, release_destroyed},
    stream::Stream,
};
use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, OnceLock, PoisonError},
    thread,
};

/// A caller that runs ahead of the device waits once what is kept is this share of the device's memory.
const SHARE_OF_MEMORY: usize = 16;

/// It never waits with fewer tensors than this, so that the device always has work queued.
const FEW: usize = 16;

#[derive(Default)]
struct Retention {
    state: Mutex<State>,
    changed: Condvar,
    has_thread: OnceLock<bool>,
}

#[derive(Default)]
struct State {
    /// Oldest first, each with the end of its work and its size.
    kept: VecDeque<(Arc<dyn Marker>, usize, Owner)>,
    bytes: usize,
    /// Those that are kept, or are being dropped.
    unreleased: usize,
}

fn retention(gpu: Gpu) -> &'static Retention {
    static ALL: PerGpu<Retention> = PerGpu::new();
    ALL.of(gpu, Retention::default)
}

/// Drops `owner` once what `stream` holds now has ended.
pub(super) fn keep(stream: &Stream, bytes: usize, owner: Owner) {
    let mut owner = Some(owner);
    if !stream.gpu().is_simulated() && hand_over(stream, bytes, &mut owner).is_err() {
        // This fails only if the context is lost, and then nothing is running.
        _ = stream.queue().synchronize();
    }
}

fn hand_over(stream: &Stream, bytes: usize, owner: &mut Option<Owner>) -> Result<()> {
    if let Some(graph) = ForeignGraph::being_captured(&stream.track())? {
        owner.take().into_iter().for_each(|owner| graph.keep_owner(owner));
        return Ok(());
    }
    release_destroyed();
    let (retention, limit) =
        (retention(stream.gpu()), stream.gpu().total_memory() / SHARE_OF_MEMORY);
    let start = || {
        thread::Builder::new()
            .name("ironwarp-release".into())
            .spawn(|| retention.release_for_ever())
    };
    if !retention.has_thread.get_or_init(|| start().is_ok()) {
        return stream.queue().synchronize();
    }
    let end = Arc::<dyn Marker>::from(stream.queue().mark(Purpose::Sleeping)?);
    let mut state = lock(&retention.state);
    state.kept.extend(owner.take().map(|owner| (end, bytes, owner)));
    (state.bytes, state.unreleased) = (state.bytes + bytes, state.unreleased + 1);
    drop(state);
    retention.changed.notify_all();
    // The caller releases them itself, as it may hold a lock that their deleters need.
    while retention.release_oldest(|it| it.bytes > limit && it.kept.len() > FEW) {}
    Ok(())
}

impl Retention {
    /// Waits for the oldest's work and releases it, if that `is_due`.
    fn release_oldest(&self, is_due: impl FnOnce(&State) -> bool) -> bool {
        let state = lock(&self.state);
        let Some(end) = state.kept.front().filter(|_| is_due(&state)).map(|it| Arc::clone(&it.0))
        else {
            return false;
        };
        drop(state);
        // This fails only if the context is lost, and then nothing is running.
        _ = end.wait();
        let mut state = lock(&self.state);
        if let Some((_, bytes, owner)) = state.kept.pop_front_if(|it| Arc::ptr_eq(&it.0, &end)) {
            state.bytes -= bytes;
            drop(state);
            drop(owner);
            lock(&self.state).unreleased -= 1;
            self.changed.notify_all();
        }
        true
    }

    fn wait_while(&self, condition: impl Fn(&State) -> bool) {
        drop(
            self.changed
                .wait_while(lock(&self.state), |it| condition(it))
                .unwrap_or_else(PoisonError::into_inner),
        );
    }

    fn release_for_ever(&self) {
        loop {
            self.wait_while(|it| it.kept.is_empty());
            self.release_oldest(|_| true);
        }
    }
}

/// Waits until every owner has been told. The caller must hold no lock that a deleter needs.
#[cfg(feature = "pyo3")]
pub(in crate::neighbours) fn drain(gpu: Gpu) {
    retention(gpu).wait_while(|it| it.unreleased > 0);
}
