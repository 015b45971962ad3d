//! Asynchronous copies. Each lands as late as it may, so that a missing wait shows.

use crate::Span;
use std::collections::BTreeMap;

/// What runs a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Engine {
    /// `cp.async`, whose groups belong to a thread.
    Copies,
    /// The copy engine's stores, whose groups belong to a thread.
    Stores,
    /// A warpgroup's products, which read their tiles. Their groups belong to a thread.
    Products,
    /// The copy engine's loads, which any thread may wait for.
    Loads {
        /// The address of the barrier that they end a phase of.
        barrier: usize,
    },
}

/// Neighbouring elements.
#[derive(Clone, Copy)]
pub struct Elements {
    first: Span,
    len: usize,
}

impl Elements {
    /// Those of a slice.
    pub fn of<T>(slice: *const [T]) -> Self {
        Self { first: Span::of(slice.cast::<T>()), len: slice.len() }
    }

    pub(crate) fn each(self) -> impl Iterator<Item = Span> {
        let Span { address, bytes } = self.first;
        (0..self.len).map(move |i| Span { address: address + i * bytes, bytes })
    }
}

pub(crate) struct Transfer {
    /// The shared memory that it reads or writes.
    pub(crate) shared: Elements,
    pub(crate) work: Box<dyn FnOnce()>,
}

/// A block's copies that have not landed.
#[derive(Default)]
pub(crate) struct Deferred(BTreeMap<(Engine, u32), Groups>);

#[derive(Default)]
pub(crate) struct Groups {
    pub(crate) open: Vec<Transfer>,
    /// Oldest first.
    committed: Vec<Vec<Transfer>>,
    /// How many came before those.
    pub(crate) completed: usize,
}

impl Deferred {
    pub(crate) fn groups(&mut self, engine: Engine, thread: u32) -> &mut Groups {
        let owner = if matches!(engine, Engine::Loads { .. }) { 0 } else { thread };
        self.0.entry((engine, owner)).or_default()
    }

    pub(crate) fn complete_all(&mut self) {
        while let Some((_, mut groups)) = self.0.pop_first() {
            groups.due(0).for_each(|copy| (copy.work)());
        }
    }
}

impl Groups {
    /// It tells how many there have been.
    pub(crate) fn commit(&mut self) -> usize {
        self.committed.push(std::mem::take(&mut self.open));
        self.completed + self.committed.len()
    }

    /// Takes the copies of all but the latest `pending`.
    pub(crate) fn due(&mut self, pending: usize) -> impl Iterator<Item = Transfer> {
        let due = self.committed.len().saturating_sub(pending);
        self.completed += due;
        self.committed.drain(..due).flatten()
    }
}
