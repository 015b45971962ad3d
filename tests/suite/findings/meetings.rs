//! Barriers and warp operations that their threads do not agree on.

use super::{cases, is_first, lock, me};
use ironwarp::{atomic::Ordering::*, prelude::*, tensor::Barrier, warp::Lanes};

cases! {
    DivergentBarrier:
    return_before_a_barrier[1, 64], wait_in_both_branches[1, 64], wait_in_an_uneven_loop[1, 64],
    skip_the_grids_barrier[2, 32];
    WarpMask:
    name_lanes_that_have_ended[1, 32], disagree_on_the_mask[1, 32], shuffle_from_outside_the_mask[1, 32],
    shuffle_in_a_partial_warp[1, 48];
    Deadlock:
    wait_for_the_warp_and_the_block[1, 32], expect_too_many_arrivals[1, 32], spin_on_the_wrong_flag[2, 1],
    lock_in_opposite_orders[2, 1], hold_a_lock_at_a_barrier[1, 2],
}

#[kernel]
fn return_before_a_barrier(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    if me() < 40 {
        data[me()].set(1);
    } else if !fixed {
        return;
    }
    thread::sync_threads(); // ←
    data[64 + me()].set(data[0].get());
}

#[kernel]
fn wait_in_both_branches(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    if fixed || me() < 32 {
        data[me()].set(1);
        thread::sync_threads(); // ←
    } else {
        thread::sync_threads(); // ←
        data[me()].set(data[0].get());
    }
}

#[kernel]
fn wait_in_an_uneven_loop(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    for i in (me()..if fixed { 128 } else { 100 }).step_by(64) {
        data[i].set(1);
        thread::sync_threads(); // ←
    }
}

#[kernel]
fn skip_the_grids_barrier(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    if fixed || thread::block_idx().x == 0 {
        thread::sync_grid(); // ←
    }
    data[thread::index()].set(1);
}

#[kernel]
fn name_lanes_that_have_ended(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    if me() < 16 {
        let lanes = if fixed { Lanes(0xffff) } else { Lanes::ALL };
        data[me()].set(lanes.shuffle_down(me() as u32, 1)); // ←
    }
}

#[kernel]
fn disagree_on_the_mask(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let lanes = if fixed || me() < 16 { Lanes::ALL } else { Lanes(!1) };
    data[me()].set(lanes.ballot(true)); // ←
}

#[kernel]
fn shuffle_from_outside_the_mask(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let (half, leader) = (Lanes(0xffff << (me() & 16)), if fixed { me() as u32 & 16 } else { 0 });
    data[me()].set(half.shuffle(me() as u32, leader)); // ←
}

#[kernel]
fn shuffle_in_a_partial_warp(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let add_partner = |sum: u32, bit: u32| sum + warp::shuffle_xor(sum, 1 << bit); // ←
    data[me()].set(if fixed { warp::sum(1) } else { (0..5).fold(1, add_partner) });
}

#[kernel]
fn wait_for_the_warp_and_the_block(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    if fixed || is_first() {
        warp::sync(); // ←
    }
    thread::sync_threads(); // ←
    data[me()].set(1);
}

#[kernel]
fn expect_too_many_arrivals(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let barrier = shared!(type Barrier<32>);
    if fixed || !is_first() {
        barrier.arrive();
    }
    barrier.wait(0); // ←
    data[me()].set(1);
}

#[kernel]
fn spin_on_the_wrong_flag(fixed: bool, _: &[Slot<u32>], flags: &[AtomicU32]) {
    if thread::index() == 1 {
        flags[usize::from(!fixed)].store(1, Release);
    } else {
        while flags[0].load(Acquire) == 0 {} // ←
    }
}

#[kernel]
fn lock_in_opposite_orders(fixed: bool, _: &[Slot<u32>], flags: &[AtomicU32]) {
    let first = if fixed { 0 } else { thread::index() };
    lock(&flags[first]); // ←
    // So that each has its first lock in every run.
    flags[2].fetch_add(1, Relaxed);
    while !fixed && flags[2].load(Relaxed) < 2 {}
    lock(&flags[first ^ 1]); // ←
    flags[first ^ 1].store(0, Release);
    flags[first].store(0, Release);
}

#[kernel]
fn hold_a_lock_at_a_barrier(fixed: bool, _: &[Slot<u32>], flags: &[AtomicU32]) {
    lock(&flags[0]); // ←
    if fixed {
        flags[0].store(0, Release);
    }
    thread::sync_threads();
    flags[0].store(0, Release);
}
