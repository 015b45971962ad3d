use ironwarp::prelude::*;

#[kernel]
async fn asynchronous(out: Out<u8>) {}

#[kernel]
fn returns(x: &[u8]) -> u8 {
    x[0]
}

#[kernel]
fn mutable_slice(out: &mut [u8]) {}

#[kernel]
fn static_input(x: &'static [u8]) {}

#[kernel]
fn static_output(out: Out<'static, u8>) {}

#[kernel]
fn safe_with_a_pointer(x: *const u8) {}

#[kernel]
fn borrowed_value(x: &u8) {}

#[kernel(threads = 32)]
fn unknown_option() {}

fn main() {
    thread::index();
    launch!(anything[1](0));
}
