//! Launches that have failed, and who has been told.

use super::Track;
use crate::{
    backend::{Fault, Ticket},
    error::{Error, Result},
    fault::KernelFault,
    locks::lock,
};
use std::{
    collections::VecDeque,
    ops::{Range, RangeInclusive},
    sync::{Arc, Mutex, OnceLock, Weak},
};

/// The most failures that one [`Poison`] lists. A loop may fail in every turn.
const MAX_LISTED: usize = 16;

pub(crate) struct Failure {
    track: Weak<Track>,
    ticket: Ticket,
    fault: Fault,
    /// When the program was first given it as an error.
    told_at: OnceLock<Ticket>,
}

impl Failure {
    /// Adds it to what its track has to report.
    pub(super) fn new(track: &Weak<Track>, ticket: Ticket, fault: Fault) -> Arc<Self> {
        let failure =
            Arc::new(Self { track: track.clone(), ticket, fault, told_at: OnceLock::new() });
        if let Some(track) = track.upgrade() {
            let mut list = lock(&track.uncollected.0);
            let place = list.partition_point(|it| it.order() < failure.order());
            list.insert(place, Arc::clone(&failure));
        }
        failure
    }

    /// Its place among a graph's commands, or 0.
    pub(crate) fn command(&self) -> usize {
        self.fault.command
    }

    fn order(&self) -> Order {
        (self.ticket, self.fault.command)
    }

    fn note_told(&self) {
        self.told_at.get_or_init(Ticket::next);
    }

    fn describe(&self, later_failures: usize) -> Error {
        let later_failures = later_failures.try_into().unwrap_or(u32::MAX);
        match (self.fault.describe)() {
            Ok(fault) => Error::Kernel(Box::new(KernelFault { later_failures, ..fault })),
            Err(error) => error,
        }
    }
}

type Order = (Ticket, usize);

/// A track's failures that its owner has not been told of, oldest first.
#[derive(Default)]
pub(super) struct Uncollected(Mutex<VecDeque<Arc<Failure>>>);

fn places(list: &VecDeque<Arc<Failure>>, orders: RangeInclusive<Order>) -> Range<usize> {
    list.partition_point(|it| it.order() < *orders.start())
        ..list.partition_point(|it| it.order() <= *orders.end())
}

impl Uncollected {
    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    pub(super) fn starts_at(&self, ticket: Ticket) -> bool {
        lock(&self.0).front().is_some_and(|it| it.ticket == ticket)
    }

    pub(super) fn report(&self, through: Ticket, collects: bool) -> Result<()> {
        let mut list = lock(&self.0);
        let count = list.partition_point(|it| it.ticket <= through);
        let Some(first) = list.front().filter(|_| count > 0) else { return Ok(()) };
        let error = first.describe(count - 1);
        list.range(..count).for_each(|failure| failure.note_told());
        if collects {
            list.drain(..count);
        }
        Err(error)
    }

    pub(super) fn first_untold(&self) -> Option<Error> {
        let list = lock(&self.0);
        let mut untold = list.iter().filter(|it| it.told_at.get().is_none());
        Some(untold.next()?.describe(untold.count()))
    }
}

/// The failures that may have spoilt some data, oldest first. If there are many, it lacks some between
/// the last two.
#[derive(Clone, Default)]
pub(crate) struct Poison(Vec<Arc<Failure>>);

impl Poison {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(&mut self, failure: &Arc<Failure>) {
        if let Err(place) = self.0.binary_search_by_key(&failure.order(), |it| it.order()) {
            self.0.insert(place, Arc::clone(failure));
        }
        if self.0.len() > MAX_LISTED {
            self.0.remove(MAX_LISTED - 1);
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|failure| self.add(failure));
    }

    /// What is left of it in elements that are written at this time.
    pub(crate) fn after_write(mut self, written_at: Ticket) -> Self {
        self.0.retain(|failure| failure.told_at.get().is_none_or(|&told_at| told_at > written_at));
        self
    }

    /// Fails with the first, unless there is none. That tells the program of them all.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(first) = self.0.first() else { return Ok(()) };
        let later = first.track.upgrade().map_or(0, |track| {
            let list = lock(&track.uncollected.0);
            list.len() - places(&list, first.order()..=first.order()).end
        });
        let error = first.describe(later);
        for (place, failure) in self.0.iter().enumerate() {
            failure.note_told();
            let Some(track) = failure.track.upgrade() else { continue };
            let from = if place == MAX_LISTED - 1 { &self.0[place - 1] } else { failure };
            let mut list = lock(&track.uncollected.0);
            let told = places(&list, from.order()..=failure.order());
            list.range(told.clone()).for_each(|failure| failure.note_told());
            if track.is_collector() {
                list.drain(told);
            }
        }
        Err(error)
    }
}
