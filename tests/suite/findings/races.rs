//! Races on shared and global memory.

use super::{cases, is_first, lock, me};
use ironwarp::{
    atomic::{self, Ordering::*},
    cluster,
    prelude::*,
    tensor::{Barrier, copy},
    warp::Lanes,
};

cases! { Race:
    reverse[1, 64], reuse_a_tile[1, 64], finish_a_sum_in_one_warp[1, 64], read_the_next_lane[1, 32],
    all_write_one_slot[1, 64], count_without_atomics[1, 64], scan_in_place[1, 64],
    sync_only_the_warp[1, 64], sync_half_a_warp[1, 32], shuffle_as_a_barrier[1, 32],
    reset_while_others_add[1, 64], overlap_two_views[1, 64], signal_a_warp_relaxed[1, 64],
    read_a_copy_early[1, 32], share_a_copy_early[1, 64], arrive_too_early[1, 64],
    read_another_block_early[2, 32], scatter_in_a_warp[1, 32], pass_between_warps[1, 64],
    count_across_blocks[4, 1], smooth_in_place[4, 32], sync_only_the_block[2, 32],
    total_without_a_fence[4, 1], fence_only_the_block[4, 1], publish_without_release[2, 1],
    consume_without_acquire[2, 1], write_after_publishing[2, 1], unlock_relaxed[4, 1],
    hold_different_locks[2, 1], overwrite_what_many_read[8, 32], read_a_count_after_a_fence[1, 64],
    reset_a_flag_early[2, 1],
}

#[kernel]
fn reverse(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 64]);
    tile[me()].set(me() as u32); // ←
    if fixed {
        thread::sync_threads();
    }
    data[me()].set(tile[63 - me()].get()); // ←
}

#[kernel]
fn reuse_a_tile(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 64]);
    for round in 0..4 {
        tile[me()].set(round); // ←
        thread::sync_threads();
        data[me()].set(data[me()].get() + tile[63 - me()].get()); // ←
        if fixed {
            thread::sync_threads();
        }
    }
}

#[kernel]
fn finish_a_sum_in_one_warp(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 64]);
    tile[me()].set(1);
    thread::sync_threads();
    for half in [32, 16, 8, 4, 2, 1] {
        if me() < half {
            tile[me()].set(tile[me()].get() + tile[me() + half].get()); // ←
        }
        if fixed {
            warp::sync();
        }
    }
    if is_first() {
        data[0].set(tile[0].get());
    }
}

#[kernel]
fn read_the_next_lane(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 32]);
    tile[me()].set(me() as u32); // ←
    if fixed {
        warp::sync();
    }
    data[me()].set(tile[(me() + 1) % 32].get()); // ←
}

#[kernel]
fn all_write_one_slot(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let winner = shared!([u32; 1]);
    if !fixed || is_first() {
        winner[0].set(me() as u32); // ←
    }
    thread::sync_threads();
    data[me()].set(winner[0].get());
}

#[kernel]
fn count_without_atomics(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let bins = shared!([u32; 64]);
    bins[me()].set(0);
    thread::sync_threads();
    if fixed {
        bins[me() % 5].atomic().fetch_add(1, Relaxed);
    } else {
        bins[me() % 5].set(bins[me() % 5].get() + 1); // ←
    }
    thread::sync_threads();
    data[me()].set(bins[me()].get());
}

#[kernel]
fn scan_in_place(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 64]);
    tile[me()].set(1);
    for distance in [1, 2, 4, 8, 16, 32] {
        thread::sync_threads();
        let below = if me() >= distance { tile[me() - distance].get() } else { 0 }; // ←
        if fixed {
            thread::sync_threads();
        }
        tile[me()].set(tile[me()].get() + below); // ←
    }
    data[me()].set(tile[me()].get());
}

#[kernel]
fn sync_only_the_warp(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 64]);
    tile[me()].set(me() as u32); // ←
    if fixed {
        thread::sync_threads()
    } else {
        warp::sync()
    }
    data[me()].set(tile[me() ^ 32].get()); // ←
}

#[kernel]
fn sync_half_a_warp(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 32]);
    tile[me()].set(me() as u32); // ←
    Lanes(0xffff << (me() & 16)).sync();
    data[me()].set(tile[me() ^ if fixed { 8 } else { 16 }].get()); // ←
}

#[kernel]
fn shuffle_as_a_barrier(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 32]);
    tile[me()].set(me() as u32); // ←
    let partner = warp::shuffle_xor(me(), 1);
    if fixed {
        warp::sync();
    }
    data[me()].set(tile[partner].get()); // ←
}

#[kernel]
fn reset_while_others_add(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let count = shared!([u32; 1]);
    if is_first() {
        count[0].set(0); // ←
    }
    if fixed {
        thread::sync_threads();
    }
    data[me()].set(count[0].atomic().fetch_add(1, Relaxed)); // ←
}

#[kernel]
fn overlap_two_views(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let (words, bytes) = (shared!([u32]), shared!([u8]));
    let bytes = &bytes[if fixed { 256 } else { 64 }..];
    words[me()].set(1); // ←
    bytes[me()].set(2); // ←
    thread::sync_threads();
    data[me()].set(words[63 - me()].get() + u32::from(bytes[63 - me()].get()));
}

#[kernel]
fn signal_a_warp_relaxed(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let [message, is_ready] = shared!([u32; 2]);
    if is_first() {
        is_ready.set(0);
    }
    thread::sync_threads();
    if me() == 32 {
        message.set(7); // ←
        is_ready.atomic().store(1, if fixed { Release } else { Relaxed });
    } else if is_first() {
        while is_ready.atomic().load(Acquire) == 0 {}
        data[0].set(message.get()); // ←
    }
}

static SOURCE: [[u32; 1]; 64] = [[7]; 64];

#[kernel]
fn read_a_copy_early(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([[u32; 1]; 32]);
    copy::start(&SOURCE[me()], &tile[me()]); // ←
    copy::commit();
    if fixed {
        copy::wait::<0>();
    }
    data[me()].set(tile[me()][0].get()); // ←
    copy::wait::<0>();
}

#[kernel]
fn share_a_copy_early(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([[u32; 1]; 64]);
    copy::start(&SOURCE[me()], &tile[me()]); // ←
    copy::commit();
    copy::wait::<0>();
    if fixed {
        thread::sync_threads();
    }
    data[me()].set(tile[63 - me()][0].get()); // ←
}

#[kernel]
fn arrive_too_early(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let (tile, filled) = (shared!([u32; 64]), shared!(type Barrier<64>));
    if !fixed {
        filled.arrive();
    }
    tile[me()].set(me() as u32); // ←
    if fixed {
        filled.arrive();
    }
    filled.wait(0);
    data[me()].set(tile[63 - me()].get()); // ←
}

#[kernel(cluster = 2)]
fn read_another_block_early(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 32]);
    tile[me()].set(cluster::rank()); // ←
    if fixed {
        cluster::sync()
    } else {
        thread::sync_threads()
    }
    data[thread::index()].set(cluster::map(tile, cluster::rank() ^ 1)[me()].get()); // ←
}

#[kernel]
fn scatter_in_a_warp(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    data[me() * if fixed { 5 } else { 6 } % 32].set(me() as u32); // ←
}

#[kernel]
fn pass_between_warps(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    data[me()].set(me() as u32); // ←
    if fixed {
        thread::sync_threads()
    } else {
        thread::fence_block()
    }
    data[64 + me()].set(data[me() ^ 32].get()); // ←
}

#[kernel]
fn count_across_blocks(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    if fixed {
        data[3].atomic().fetch_add(1, Relaxed);
    } else {
        data[3].set(data[3].get() + 1); // ←
    }
}

#[kernel]
fn smooth_in_place(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let i = thread::index() + 1;
    let mean = (data[i - 1].get() + data[i + 1].get()) / 2; // ←
    thread::sync_threads();
    data[if fixed { 256 + i } else { i }].set(mean); // ←
}

#[kernel]
fn sync_only_the_block(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let i = thread::index();
    data[i].set(i as u32); // ←
    if fixed {
        thread::sync_grid()
    } else {
        thread::sync_threads()
    }
    data[64 + i].set(data[63 - i].get()); // ←
}

/// The block that finishes last adds up what each has left.
fn total_in_the_last_block(fence: impl Fn(), data: &[Slot<u32>], done: &AtomicU32) {
    data[thread::index()].set(1); // ←
    fence();
    if done.fetch_add(1, Relaxed) == 3 {
        fence();
        data[4].set((0..4).map(|i| data[i].get()).sum()); // ←
    }
}

#[kernel]
fn total_without_a_fence(fixed: bool, data: &[Slot<u32>], flags: &[AtomicU32]) {
    total_in_the_last_block(|| _ = fixed.then(|| atomic::fence(AcqRel)), data, &flags[0]);
}

#[kernel]
fn fence_only_the_block(fixed: bool, data: &[Slot<u32>], flags: &[AtomicU32]) {
    let fence = || if fixed { thread::fence_device() } else { thread::fence_block() };
    total_in_the_last_block(fence, data, &flags[0]);
}

fn pass_a_message([store, load]: [Ordering; 2], data: &[Slot<u32>], is_ready: &AtomicU32) {
    if thread::index() == 1 {
        data[0].set(7); // ←
        is_ready.store(1, store);
    } else {
        while is_ready.load(load) == 0 {}
        data[1].set(data[0].get()); // ←
    }
}

#[kernel]
fn publish_without_release(fixed: bool, data: &[Slot<u32>], flags: &[AtomicU32]) {
    pass_a_message([if fixed { Release } else { Relaxed }, Acquire], data, &flags[0]);
}

#[kernel]
fn consume_without_acquire(fixed: bool, data: &[Slot<u32>], flags: &[AtomicU32]) {
    pass_a_message([Release, if fixed { Acquire } else { Relaxed }], data, &flags[0]);
}

#[kernel]
fn write_after_publishing(fixed: bool, data: &[Slot<u32>], flags: &[AtomicU32]) {
    pass_a_message([Release, Acquire], data, &flags[0]);
    if thread::index() == 1 {
        data[if fixed { 2 } else { 0 }].set(0); // ←
    }
}

#[kernel]
fn unlock_relaxed(fixed: bool, data: &[Slot<u32>], flags: &[AtomicU32]) {
    lock(&flags[0]);
    data[0].set(data[0].get() + 1); // ←
    flags[0].store(0, if fixed { Release } else { Relaxed });
}

#[kernel]
fn hold_different_locks(fixed: bool, data: &[Slot<u32>], flags: &[AtomicU32]) {
    let mutex = &flags[if fixed { 0 } else { thread::index() }];
    lock(mutex);
    data[0].set(data[0].get() + 1); // ←
    mutex.store(0, Release);
}

#[kernel]
fn overwrite_what_many_read(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    data[1 + thread::index()].set(data[0].get()); // ←
    if fixed {
        thread::sync_grid()
    } else {
        thread::sync_threads()
    }
    if thread::index() == 255 {
        data[0].set(1); // ←
    }
}

#[kernel]
fn read_a_count_after_a_fence(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    thread::fence_device();
    thread::sync_threads();
    if is_first() {
        data[0].atomic().fetch_add(1, Relaxed); // ←
    }
    if fixed {
        thread::sync_threads();
    }
    if me() == 32 {
        data[1].set(data[0].get()); // ←
    }
}

#[kernel]
fn reset_a_flag_early(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    data[1 + thread::index()].set(1);
    thread::fence_device();
    let finished = data[0].atomic().fetch_add(1, Relaxed); // ←
    if finished == 1 {
        _ = fixed.then(thread::fence_device);
        data[0].set(0); // ←
    }
}
