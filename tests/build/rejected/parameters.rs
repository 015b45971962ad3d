use ironwarp::prelude::*;

#[kernel]
fn owned_value(_values: Vec<u8>) {}

#[kernel]
fn not_every_bit_pattern(_flags: &[bool]) {}

#[kernel]
fn pointers_as_elements(_names: Out<&'static u8>) {}

#[kernel]
fn core_atomics(_counts: &[std::sync::atomic::AtomicU32]) {}

#[kernel(max_threads = 2000)]
fn too_many_threads() {}

fn main() {}
