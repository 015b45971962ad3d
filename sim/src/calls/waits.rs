//! Barriers and warp operations.

use super::with_checker;
use crate::{
    BarrierOp, WarpOp,
    block::WaitKind,
    current::{self, wait},
};
use std::{cell::Cell, sync::atomic::Ordering};

/// Waits for every thread of the block that has not ended.
#[inline]
#[track_caller]
pub fn barrier(op: BarrierOp) -> u32 {
    wait(WaitKind::Barrier(op))
}

/// Waits for every thread of the cluster that has not ended.
#[inline]
#[track_caller]
pub fn cluster_barrier() {
    wait(WaitKind::Cluster);
}

/// Waits for every thread of the launch that has not ended. Ends this one if any has failed.
#[inline]
#[track_caller]
pub fn grid_barrier() {
    wait(WaitKind::Grid);
}

/// Waits for every lane in `mask` that has not ended.
#[inline]
#[track_caller]
pub fn warp(mask: u32, op: WarpOp) -> u32 {
    wait(WaitKind::Warp { mask, op })
}

/// Waits until another thread of the block has changed `word`.
#[track_caller]
pub fn wait_for_change(word: &Cell<u32>) {
    wait(WaitKind::Change { word, from: word.get() });
}

/// Waits until every block of the cluster has made as many requests at a [place](crate::shared_place) as this one, and
/// tells whether the latest were alike. It orders nothing.
#[track_caller]
pub fn agree_in_cluster(place: u64, request: u64) -> bool {
    let number = current::as_simulator(|actor| {
        let (blocks, mut all) =
            (actor.block.cluster.memories.len(), actor.block.cluster.requests.borrow_mut());
        let ours = &mut all.entry(place).or_insert_with(|| vec![Vec::new(); blocks])
            [actor.block.number.get() as usize % blocks];
        ours.push(request);
        ours.len() - 1
    });
    loop {
        let verdict = current::as_simulator(|actor| {
            let all = actor.block.cluster.requests.borrow();
            all[&place]
                .iter()
                .try_fold(true, |alike, theirs| Some(alike & (*theirs.get(number)? == request)))
        });
        if let Some(alike) = verdict {
            return alike;
        }
        give_up_if_failed();
        wait(WaitKind::Turn);
    }
}

/// Ends this thread if another of the launch has failed.
#[track_caller]
pub fn give_up_if_failed() {
    if current::thread().0.launch.has_failed.load(Ordering::Relaxed) {
        current::unwind(None);
    }
}

/// Orders what this thread has done before what any in its block does after a later [`receive`].
pub fn signal(channel: usize) {
    with_checker(|checker, actor| checker.signal(actor.thread, channel));
}

/// See [`signal`].
pub fn receive(channel: usize) {
    with_checker(|checker, actor| checker.receive(actor.thread, channel));
}
