//! Happens-before, as one block's threads know it.

use super::clock::{Clock, Group, Maker, Time};
use crate::{Scope, rendezvous::lanes_in};
use ironwarp_abi::WARP_SIZE;
use std::{array, collections::BTreeMap, mem, panic::Location, sync::atomic::Ordering};

/// The time of an access that is before all that remain to be made.
pub(super) const LONG_AGO: Time = 0;

/// Accesses that some lanes of one warp made, at one time and one place in the source.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub(super) location: &'static Location<'static>,
    pub(super) block: u32,
    pub(super) time: Time,
    pub(super) lanes: u32,
    pub(super) warp: u8,
    pub(super) maker: Maker,
}

impl Stamp {
    /// The first of its threads.
    pub(super) fn thread(&self) -> u32 {
        u32::from(self.warp) * WARP_SIZE + self.lanes.trailing_zeros()
    }
}

/// A clock for each scope. That of the block includes that of the device.
#[derive(Clone, Default)]
struct Scoped {
    block: Clock,
    device: Clock,
}

impl Scoped {
    fn join(&mut self, other: &Self) {
        self.block.join(&other.block);
        self.device.join(&other.device);
    }
}

/// What an atomic's value passes to those that acquire it.
#[derive(Clone, Default)]
pub(super) struct Released {
    device: Clock,
    /// For the block that released it.
    within: BTreeMap<u32, Clock>,
}

#[derive(Clone, Default)]
struct Knowledge {
    clock: Clock,
    /// What relaxed loads have seen, which the next fence acquires.
    seen: Scoped,
    /// What fences have released, which any later store passes on.
    fenced: Scoped,
}

impl Knowledge {
    /// Threads that meet share their fences. So all may fence, and after a barrier one may raise a flag.
    fn join(&mut self, other: &Self) {
        self.clock.join(&other.clock);
        self.seen.join(&other.seen);
        self.fenced.join(&other.fenced);
    }
}

fn acquires(order: Ordering) -> bool {
    !matches!(order, Ordering::Relaxed | Ordering::Release)
}

fn releases(order: Ordering) -> bool {
    !matches!(order, Ordering::Relaxed | Ordering::Acquire)
}

pub(super) struct Order {
    block: u32,
    block_threads: usize,
    cluster_size: u32,
    /// The grid barriers that it has passed.
    pub(super) era: u32,
    /// Until a thread uses a slot, the block has no access that anything could race with.
    pub(super) uses_slots: bool,
    now: Time,
    /// When its threads last met at a barrier.
    met: Time,
    /// What all of them knew then.
    common: Knowledge,
    /// What each knows, or nothing if none has learnt more since.
    threads: Vec<Knowledge>,
}

impl Order {
    pub(super) fn new(block: u32, block_threads: u32, cluster_size: u32) -> Self {
        Self {
            block,
            block_threads: block_threads as usize,
            cluster_size,
            era: 0,
            uses_slots: false,
            now: LONG_AGO + 1,
            met: LONG_AGO,
            common: Knowledge::default(),
            threads: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn view(&self, thread: u32, location: &'static Location<'static>) -> View<'_> {
        let (warp, lanes) = ((thread / WARP_SIZE) as u8, 1 << (thread % WARP_SIZE));
        View {
            stamp: Stamp {
                location,
                block: self.block,
                time: self.now,
                lanes,
                warp,
                maker: Maker::Thread,
            },
            met: self.met,
            cluster_size: self.cluster_size,
            clock: &self.knowledge(thread).clock,
        }
    }

    #[inline(always)]
    fn knowledge(&self, thread: u32) -> &Knowledge {
        if self.threads.is_empty() { &self.common } else { &self.threads[thread as usize] }
    }

    fn knowledge_mut(&mut self, thread: u32) -> &mut Knowledge {
        if self.threads.is_empty() {
            self.threads.resize(self.block_threads, self.common.clone());
        }
        &mut self.threads[thread as usize]
    }

    /// Ends the present time, and returns it. A block that runs out of times can only miss races.
    fn step(&mut self) -> Time {
        let next = self.now.saturating_add(1);
        mem::replace(&mut self.now, next)
    }

    /// What some lanes have done so far.
    fn past_of(&mut self, maker: Maker, warp: u32, lanes: u32) -> Clock {
        if !self.uses_slots {
            return Clock::default();
        }
        let now = self.step();
        let times = array::from_fn(|lane| if lanes >> lane & 1 == 1 { now } else { LONG_AGO });
        Clock::of(Group::warp(self.block, warp as u8, maker), times)
    }

    /// What a thread has done so far.
    fn past_of_thread(&mut self, maker: Maker, thread: u32) -> Clock {
        self.past_of(maker, thread / WARP_SIZE, 1 << (thread % WARP_SIZE))
    }

    /// The loads that have landed on a barrier so far.
    pub(super) fn past_of_loads(&mut self, maker: Maker) -> Clock {
        self.past_of(maker, 0, u32::MAX)
    }

    /// `clock`, with what the block did before it last met, which its own threads need not be told.
    fn for_others(&self, mut clock: Clock) -> Clock {
        if self.uses_slots && self.met != LONG_AGO {
            clock.join(&Clock::of(Group::block(self.block), [self.met; _]));
        }
        clock
    }

    /// All that happens before this point in a thread.
    pub(super) fn publish(&mut self, thread: u32) -> Clock {
        let mut clock = self.past_of_thread(Maker::Thread, thread);
        clock.join(&self.knowledge(thread).clock);
        self.for_others(clock)
    }

    pub(super) fn learn(&mut self, thread: u32, clock: &Clock) {
        if !clock.is_empty() {
            self.knowledge_mut(thread).clock.join(clock);
        }
    }

    pub(super) fn meet_warp(&mut self, warp: u32, lanes: u32) {
        let threads = || lanes_in(lanes).map(|lane| warp * WARP_SIZE + lane);
        let mut all =
            Knowledge { clock: self.past_of(Maker::Thread, warp, lanes), ..Knowledge::default() };
        threads().for_each(|thread| all.join(self.knowledge(thread)));
        threads().for_each(|thread| self.knowledge_mut(thread).clone_from(&all));
    }

    pub(super) fn meet_block(&mut self) {
        self.met = self.step();
        self.threads.drain(..).for_each(|it| self.common.join(&it));
    }

    /// All that the block has done, for a barrier with others.
    pub(super) fn publish_all(&mut self) -> Clock {
        self.meet_block();
        self.for_others(self.common.clock.clone())
    }

    /// Follows [`publish_all`](Self::publish_all), before any thread has run.
    pub(super) fn learn_all(&mut self, clock: &Clock) {
        self.common.clock.join(clock);
    }

    pub(super) fn meet_grid(&mut self) {
        self.meet_block();
        (self.era, self.common) = (self.era.wrapping_add(1), Knowledge::default());
    }

    pub(super) fn fence(&mut self, thread: u32, scope: Scope, order: Ordering) {
        if acquires(order) {
            let Knowledge { clock, seen, .. } = self.knowledge_mut(thread);
            clock.join(&seen.block);
            if scope == Scope::Device {
                clock.join(&seen.device);
            }
        }
        if releases(order) {
            let past = self.publish(thread);
            let fenced = &mut self.knowledge_mut(thread).fenced;
            fenced.block.join(&past);
            if scope == Scope::Device {
                fenced.device.join(&past);
            }
        }
    }

    pub(super) fn load(&mut self, thread: u32, released: &Released, order: Ordering) {
        let block = released.within.get(&self.block).cloned().unwrap_or_default();
        let seen = Scoped { block, device: released.device.clone() };
        if acquires(order) {
            self.learn(thread, &seen.block);
            self.learn(thread, &seen.device);
        } else if !seen.block.is_empty() || !seen.device.is_empty() {
            self.knowledge_mut(thread).seen.join(&seen);
        }
    }

    pub(super) fn store(&mut self, thread: u32, released: &mut Released, order: Ordering) {
        let mut past = self.knowledge(thread).fenced.clone();
        if releases(order) {
            let clock = self.publish(thread);
            past.join(&Scoped { block: clock.clone(), device: clock });
        } else if !past.block.is_empty() {
            // Whoever acquires a fence through this store has seen the store as well.
            let store = self.past_of_thread(Maker::Atomic, thread);
            past.block.join(&store);
            if !past.device.is_empty() {
                past.device.join(&store);
            }
        }
        if !past.block.is_empty() {
            released.within.entry(self.block).or_default().join(&past.block);
            released.device.join(&past.device);
        }
    }
}

/// A thread that makes an access, and what it knows.
pub(super) struct View<'a> {
    pub(super) stamp: Stamp,
    met: Time,
    cluster_size: u32,
    clock: &'a Clock,
}

/// The narrowest barrier that two threads have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Distance {
    Warp,
    Block,
    Cluster,
    Grid,
}

impl View<'_> {
    /// The lanes of an earlier stamp that nothing orders before this access.
    #[inline(always)]
    pub(super) fn unordered(&self, earlier: &Stamp) -> u32 {
        let mut lanes = earlier.lanes;
        if earlier.block == self.stamp.block {
            if earlier.time <= self.met {
                return 0;
            } else if earlier.warp == self.stamp.warp && !earlier.maker.is_load() {
                lanes &= !self.stamp.lanes;
            }
        } else if earlier.time == LONG_AGO {
            return 0;
        }
        if lanes == 0 || self.clock.is_empty() { lanes } else { self.unknown(earlier, lanes) }
    }

    fn unknown(&self, earlier: &Stamp, lanes: u32) -> u32 {
        let knows = |group, lane| {
            self.clock.get(group).is_some_and(|times| times[lane as usize] >= earlier.time)
        };
        if knows(Group::block(earlier.block), 0) {
            return 0;
        }
        let knows_as = |maker, lane| knows(Group::warp(earlier.block, earlier.warp, maker), lane);
        let is_known = |lane| {
            knows_as(earlier.maker, lane)
                || earlier.maker == Maker::Atomic && knows_as(Maker::Thread, lane)
        };
        lanes_in(lanes).filter(|&lane| !is_known(lane)).map(|lane| 1 << lane).sum()
    }

    #[inline(always)]
    pub(super) fn distance_to(&self, other: &Stamp) -> Distance {
        let Stamp { block, warp, .. } = self.stamp;
        match other.block == block {
            true if other.warp == warp => Distance::Warp,
            true => Distance::Block,
            false if other.block / self.cluster_size == block / self.cluster_size => {
                Distance::Cluster
            }
            false => Distance::Grid,
        }
    }
}
