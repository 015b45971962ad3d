//! Memory that is never written, or never freed.

use super::{cases, is_first, me};
use ironwarp::{nrt::Array, prelude::*};
use std::{cell::Cell, hint::black_box, mem, rc::Rc};

cases! {
    Uninitialised:
    count_into_unzeroed_bins[1, 64], read_past_a_partial_tile[1, 64], forget_the_halo[1, 32];
    Leak:
    forget_an_array[2, 4], leak_a_vector[1, 4], make_a_cycle[1, 1],
}

#[kernel]
fn count_into_unzeroed_bins(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let bins = shared!([u32; 64]);
    if fixed {
        bins[me()].set(0);
    }
    thread::sync_threads();
    data[me()].set(bins[me() % 5].atomic().fetch_add(1, Ordering::Relaxed)); // ←
}

#[kernel]
fn read_past_a_partial_tile(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32]);
    if fixed || me() < 50 {
        tile[me()].set(u32::from(me() < 50));
    }
    thread::sync_threads();
    data[me()].set(tile[63 - me()].get()); // ←
}

#[kernel]
fn forget_the_halo(fixed: bool, data: &[Slot<u32>], _: &[AtomicU32]) {
    let tile = shared!([u32; 33]);
    tile[me()].set(1);
    if fixed && is_first() {
        tile[32].set(0);
    }
    thread::sync_threads();
    data[me()].set(tile[me()].get() ^ tile[me() + 1].get()); // ←
}

#[kernel]
fn forget_an_array(fixed: bool, _: &[Slot<u32>], _: &[AtomicU32]) {
    let array = Array::<u32>::zeroed(10); // ←
    if !fixed && thread::index() == 5 {
        mem::forget(array.clone());
    }
}

#[kernel]
fn leak_a_vector(fixed: bool, _: &[Slot<u32>], _: &[AtomicU32]) {
    let values = black_box(vec![1_u32; 10]);
    if !fixed {
        black_box(values.leak());
    }
}

#[kernel]
fn make_a_cycle(fixed: bool, _: &[Slot<u32>], _: &[AtomicU32]) {
    struct Node(Cell<Option<Rc<Node>>>);
    let node = black_box(Rc::new(Node(Cell::new(None))));
    node.0.set(Some(Rc::clone(&node)));
    if fixed {
        node.0.take();
    }
}
