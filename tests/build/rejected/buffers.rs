use ironwarp::{View, prelude::*};

// BUF-4 (c), H10
fn device_memory_is_not_host_memory(buffer: DeviceBuffer<u8>) {
    let _: &[u8] = &buffer;
    let _ = buffer[0];
    let _ = buffer == buffer;
}

// BUF-5
fn host_memory_has_no_device_view(bytes: Vec<u8>, array: [u8; 4]) {
    let _: View<u8> = bytes.view();
    let _: View<u8> = array.view();
}

// BUF-7, BUF-8
fn buffers_have_no_literals() {
    let _ = DeviceBuffer::<u8> {};
    let _ = PinnedBuffer::<u8> {};
}

// H11
fn a_view_does_not_outlive_pinned_memory(pinned: PinnedBuffer<u8>) {
    let view = pinned.view();
    drop(pinned);
    let _ = view.to_vec();
}

fn a_copy_does_not_write_under_a_reference(mut pinned: PinnedBuffer<u8>, stream: &Stream) {
    let first = &pinned[0];
    let _ = pinned.copy_from(&[1], stream);
    println!("{first}");
}

fn main() {}
