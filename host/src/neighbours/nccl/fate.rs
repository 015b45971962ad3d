//! Which of a rank's operations can be trusted.
//!
//! An operation whose peer has failed ends only when NCCL is aborted, and an aborted rank may still send rubbish.
//! So a rank tells the hub, and waits for [`GRACE`] before it aborts. Each echo of a beat that comes before any such
//! news then proves that no rank has aborted yet, or will for a while: it renews a *lease*. An operation is sound if
//! it is seen to have ended during a lease, and otherwise it has failed.

use super::wire::{Message, Tally};
use crate::{
    backend::{Fault, Issuer, Marker, Receipt},
    error::{Error, RankError, Result},
    locks::lock,
};
use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

pub(super) const GRACE: Duration = Duration::from_secs(1);

/// The rest of the grace is for the news to reach the hub.
const LEASE: Duration = GRACE.checked_div(2).unwrap();

pub(super) struct Fate {
    rank: u32,
    /// What the times of beats count from.
    epoch: Instant,
    state: Mutex<State>,
    changed: Condvar,
}

pub(super) struct State {
    pub(super) timeout: Duration,
    pub(super) failure: Option<Error>,
    /// The hub has hung up, or has gone.
    pub(super) is_disconnected: bool,
    pub(super) is_leaving: bool,
    pub(super) tally: Tally,
    /// The ranks that have left in good order.
    departed: Vec<(u32, Tally)>,
    /// When the beat was sent that was last echoed.
    lease_start: Instant,
    /// The end of each operation that is not yet known to be sound, oldest first.
    running: VecDeque<Box<dyn Marker>>,
    /// How many came before those.
    sound: usize,
    /// When the first of those became the first.
    waiting_since: Instant,
}

impl State {
    fn has_lease(&self) -> bool {
        self.lease_start.elapsed() < LEASE
    }

    pub(super) fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Fails if a call of rank `me` needs a rank that has left.
    fn check_departures(&mut self, me: u32) {
        let calls =
            |tally: &Tally, peer: u32| tally.by_peer.get(peer as usize).copied().unwrap_or(0);
        let is_needed = |(rank, theirs): &&(u32, Tally)| {
            self.tally.collectives > theirs.collectives
                || calls(&self.tally, *rank) > calls(theirs, me)
        };
        if let Some(&(rank, _)) = self.departed.iter().find(is_needed) {
            self.fail(RankError::Left { rank }.into());
        }
    }
}

impl Fate {
    pub(super) fn new(rank: u32, ranks: u32, timeout: Duration) -> Self {
        let now = Instant::now();
        let state = State {
            timeout,
            failure: None,
            is_disconnected: false,
            is_leaving: false,
            tally: Tally { collectives: 0, by_peer: vec![0; ranks as usize] },
            departed: Vec::new(),
            lease_start: now,
            running: VecDeque::new(),
            sound: 0,
            waiting_since: now,
        };
        Self { rank, epoch: now, state: state.into(), changed: Condvar::new() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn change<R>(&self, body: impl FnOnce(&mut State) -> R) -> R {
        let result = body(&mut self.state());
        self.changed.notify_all();
        result
    }

    /// Waits until `is_done`, or for so long.
    pub(super) fn wait(
        &self,
        limit: Duration,
        is_done: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_timeout_while(self.state(), limit, |it| !is_done(it));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Only the first failure counts, and this gives that.
    pub(super) fn fail(&self, error: Error) -> Error {
        self.change(|state| state.failure.get_or_insert(error).clone())
    }

    pub(super) fn beat(&self) -> Message {
        Message::Beat { micros: self.epoch.elapsed().as_micros() as u64 }
    }

    /// Takes in what the hub has said.
    pub(super) fn hear(&self, message: Message) {
        self.change(|state| match message {
            Message::Beat { micros } if state.failure.is_none() => {
                state.lease_start = self.epoch + Duration::from_micros(micros);
            }
            Message::Left { rank, tally } => {
                state.departed.push((rank, tally));
                state.check_departures(self.rank);
            }
            Message::Failed { rank, reason } => {
                state.fail(RankError::Failed { rank, reason }.into())
            }
            Message::Lost { rank } => state.fail(RankError::Lost { rank }.into()),
            _ => {}
        });
    }

    /// The hub, which is in the process of rank `host`, has hung up or gone.
    pub(super) fn lose_hub(&self, host: Option<u32>) {
        let reason = "the process that made their id has been lost".into();
        let error = host.map_or(RankError::Connection { reason }, |rank| RankError::Lost { rank });
        self.change(|state| {
            state.is_disconnected = true;
            if !(state.is_leaving && state.is_idle()) {
                state.fail(error.into());
            }
        });
    }

    /// Counts the calls of an operation, each with its peer unless it is a collective, and fails if they cannot succeed.
    pub(super) fn admit(&self, peers: impl Iterator<Item = Option<u32>>) -> Result<()> {
        let mut state = self.state();
        for peer in peers {
            match peer {
                Some(peer) => state.tally.by_peer[peer as usize] += 1,
                None => state.tally.collectives += 1,
            }
        }
        state.check_departures(self.rank);
        state.check()
    }

    /// Watches an operation that has been queued, and ends at this marker.
    pub(super) fn watch(self: &Arc<Self>, end: Box<dyn Marker>) -> Receipt {
        let mut state = self.state();
        if state.is_idle() {
            state.waiting_since = Instant::now();
        }
        state.running.push_back(end);
        Receipt::new(Arc::clone(self) as _, state.sound + state.running.len() - 1)
    }

    /// Notes the operations that have ended, and fails if the next, or the hub, has been silent for too long.
    pub(super) fn review(&self) {
        loop {
            // One at a time, as the rank's next call needs the lock.
            let mut state = self.state();
            match state.running.front().map(|end| end.is_reached()) {
                Some(Ok(true)) if state.has_lease() => {
                    state.running.pop_front();
                    (state.sound, state.waiting_since) = (state.sound + 1, Instant::now());
                }
                Some(Err(error)) => break state.fail(error),
                _ => {
                    let (limit, is_late) =
                        (state.timeout, |since: Instant| since.elapsed() > state.timeout);
                    if !state.is_idle() && is_late(state.waiting_since)
                        || !state.has_lease() && is_late(state.lease_start)
                    {
                        state.fail(RankError::Timeout { limit }.into());
                    }
                    break;
                }
            }
        }
        self.changed.notify_all();
    }
}

impl Issuer for Fate {
    unsafe fn faults(&self, receipt: &Receipt) -> Vec<Fault> {
        let is_sound = |state: &State| receipt.number < state.sound || state.has_lease();
        let state = self.wait(Duration::MAX, |state| is_sound(state) || state.failure.is_some());
        let failure = state.check().err().filter(|_| !is_sound(&state));
        Vec::from_iter(
            failure
                .map(|error| Fault { command: 0, describe: Arc::new(move || Err(error.clone())) }),
        )
    }
}
