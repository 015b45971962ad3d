use ironwarp::prelude::*;

#[kernel]
fn copy(x: &[u8], y: Out<u8>) {
    y.each().for_each(|(i, y)| *y = x[i]);
}

#[kernel]
fn two_outputs(_a: Out<u8>, _b: &[Slot<u8>]) {}

#[kernel]
unsafe fn raw(_x: *const u8) {}

fn input_and_output(buffer: &mut DeviceBuffer<u8>) -> ironwarp::Result<()> {
    launch!(copy[1, 1](buffer, buffer))
}

fn overlapping_views(buffer: &mut DeviceBuffer<u8>) -> ironwarp::Result<()> {
    launch!(two_outputs[1, 1](&mut buffer.slice_mut(..2), &mut buffer.slice_mut(1..)))
}

fn view_of_a_freed_buffer(buffer: DeviceBuffer<u8>) -> ironwarp::Result<()> {
    let view = buffer.slice(..);
    drop(buffer);
    launch!(copy[1, 1](&view, &mut [0]))
}

fn unsafe_launch() -> ironwarp::Result<()> {
    launch!(raw[1, 1](std::ptr::null::<u8>()))
}

#[kernel]
fn two_borrows_of_an_element(mut out: Out<u8>) {
    let (first, second) = (out.reborrow().each(), out.reborrow().each());
    first.zip(second).for_each(drop);
}

#[kernel]
fn output_used_twice(out: Out<u8>) {
    out.each().zip(out.each()).for_each(drop);
}

#[kernel]
fn borrow_outlives_the_launch<'a: 'static>(_x: &'a [u8]) {}

fn shared_memory_outlives_the_block() -> &'static [Slot<u8>; 1] {
    let tile = shared!([u8; 1]);
    tile
}

fn main() {}
