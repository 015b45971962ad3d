use ironwarp::prelude::*;

#[kernel]
fn writes_any_element(mut out: Out<u8>) {
    out[0] = 1;
}

#[kernel]
fn lends_a_slot_to_another_thread(slots: &[Slot<u8>]) {
    fn send(_: impl Send) {}
    send(slots);
}

#[kernel]
fn passes_a_pointer_between_threads(x: &[u8]) {
    warp::shuffle(x.as_ptr(), 0);
}

fn reads_device_memory_on_the_host(buffer: &DeviceBuffer<u8>) -> u8 {
    buffer[0]
}

fn main() {}
