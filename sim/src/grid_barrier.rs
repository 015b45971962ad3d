//! Where the workers of a launch meet when its threads synchronise the grid.

use crate::block::Reply;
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
    has_failed: bool,
    /// Whether one had when the barrier last opened.
    had_failed: bool,
}

/// What has become of a worker's blocks since it last said.
pub(crate) struct Arrival {
    pub(crate) waiting: u64,
    pub(crate) ended: u64,
    pub(crate) has_failed: bool,
}

impl GridBarrier {
    pub(crate) fn new(blocks: u64) -> Self {
        let state = State { remaining: blocks, ..State::default() };
        Self { state: Mutex::new(state), released: Condvar::new() }
    }

    /// If any of the worker's blocks wait, so does it, until every block waits or has ended.
    pub(crate) fn arrive(&self, arrival: Arrival) -> Reply {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.remaining -= arrival.ended;
        state.waiting += arrival.waiting;
        state.has_failed |= arrival.has_failed;
        let generation = state.generation;
        if state.waiting != 0 && state.waiting == state.remaining {
            (state.waiting, state.generation) = (0, generation + 1);
            state.had_failed = state.has_failed;
            self.released.notify_all();
        }
        let must_wait = |state: &mut State| arrival.waiting != 0 && state.generation == generation;
        let state =
            self.released.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        if state.had_failed { Reply::Abandon } else { Reply::Continue(0) }
    }
}
