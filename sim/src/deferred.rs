//! Asynchronous copies. Each lands as late as it may, so that a missing wait shows.

use std::collections::BTreeMap;

/// What runs a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Engine {
    /// `cp.async`, whose groups belong to a thread.
    Copies,
    /// The copy engine's stores, whose groups belong to a thread.
    Stores,
    /// Its loads, which any thread may wait for.
    Loads {
        /// The address of the barrier that they end a phase of.
        barrier: usize,
    },
}

pub(crate) type Work = Box<dyn FnOnce()>;

/// A block's copies that have not landed.
#[derive(Default)]
pub(crate) struct Deferred(BTreeMap<(Engine, usize), Groups>);

#[derive(Default)]
pub(crate) struct Groups {
    pub(crate) open: Vec<Work>,
    /// Oldest first.
    committed: Vec<Vec<Work>>,
}

impl Deferred {
    pub(crate) fn groups(&mut self, engine: Engine, thread: usize) -> &mut Groups {
        let owner = if matches!(engine, Engine::Loads { .. }) { 0 } else { thread };
        self.0.entry((engine, owner)).or_default()
    }

    pub(crate) fn complete_all(&mut self) {
        self.0.values_mut().for_each(|groups| groups.complete(0));
    }
}

impl Groups {
    pub(crate) fn commit(&mut self) {
        self.committed.push(std::mem::take(&mut self.open));
    }

    /// Runs all but the latest `pending`.
    pub(crate) fn complete(&mut self, pending: usize) {
        let due = self.committed.len().saturating_sub(pending);
        self.committed.drain(..due).flatten().for_each(|work| work());
    }
}
