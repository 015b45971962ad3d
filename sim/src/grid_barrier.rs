//! Where the workers of a launch meet when its threads synchronise the grid.

use crate::lock;
use std::sync::{Condvar, Mutex, PoisonError};

pub(crate) struct GridBarrier {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    /// The blocks that have not ended.
    remaining: u64,
    waiting: u64,
    generation: u64,
    /// How things stand, and how they stood when the barrier last opened.
    next: Opening,
    last: Opening,
}

/// What has become of a worker's blocks since it last said.
#[derive(Default)]
pub(crate) struct Arrival {
    pub(crate) waiting: u64,
    pub(crate) ended: u64,
    pub(crate) lowest_ended: Option<u64>,
    pub(crate) has_failed: bool,
}

impl Arrival {
    pub(crate) fn add_ended(&mut self, block: u64) {
        self.ended += 1;
        self.lowest_ended = lower(self.lowest_ended, Some(block));
    }
}

fn lower(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

/// What those that pass the barrier are told.
#[derive(Clone, Copy, Default)]
pub(crate) struct Opening {
    pub(crate) has_failed: bool,
    /// The lowest block that has ended instead.
    pub(crate) absent: Option<u64>,
}

impl GridBarrier {
    pub(crate) fn new(blocks: u64) -> Self {
        let state = State { remaining: blocks, ..State::default() };
        Self { state: Mutex::new(state), released: Condvar::new() }
    }

    /// If any of the worker's blocks wait, so does it, until every block waits or has ended.
    pub(crate) fn arrive(&self, arrival: Arrival) -> Opening {
        let mut state = lock(&self.state);
        state.remaining -= arrival.ended;
        state.waiting += arrival.waiting;
        state.next.has_failed |= arrival.has_failed;
        state.next.absent = lower(state.next.absent, arrival.lowest_ended);
        let generation = state.generation;
        if state.waiting != 0 && state.waiting == state.remaining {
            (state.waiting, state.generation, state.last) = (0, generation + 1, state.next);
            self.released.notify_all();
        }
        let must_wait = |state: &mut State| arrival.waiting != 0 && state.generation == generation;
        self.released.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner).last
    }
}
