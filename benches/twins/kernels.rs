//! The benchmark's kernels in safe Rust. The matrix product is the example's.

use ironwarp::{bytemuck::AnyBitPattern, prelude::*};

#[kernel]
pub(crate) fn saxpy(x: &[f32], y: Out<f32>) {
    for (i, y) in y.each() {
        *y += 2.0 * x[i];
    }
}

#[kernel]
pub(crate) fn sum(x: &[f32], total: &[AtomicF32]) {
    let warp_totals = shared!([f32; 32]);
    let mine = warp::sum(x.iter().skip(thread::index()).step_by(thread::count()).sum::<f32>());
    if warp::lane() == 0 {
        warp_totals[warp::index() as usize].set(mine);
    }
    thread::sync_threads();
    if warp::index() == 0 {
        let is_warp = warp::lane() < thread::block_dim().x / warp::SIZE;
        let block = warp::sum(if is_warp { warp_totals[warp::lane() as usize].get() } else { 0.0 });
        if warp::lane() == 0 {
            total[0].fetch_add(block, Ordering::Relaxed);
        }
    }
}

/// A position and a mass, or a force.
#[derive(Clone, Copy, Default, AnyBitPattern)]
#[repr(C, align(16))]
pub(crate) struct Float4(pub(crate) [f32; 4]);

#[kernel]
pub(crate) fn nbody(bodies: &[Float4], pulls: Out<Float4>) {
    for (i, result) in pulls.each() {
        let Float4(me) = bodies[i];
        let mut pull = [0.0; 4];
        for &Float4(other) in bodies {
            let [x, y, z] = [other[0] - me[0], other[1] - me[1], other[2] - me[2]];
            let square = x * x + y * y + z * z + 0.01;
            let strength = other[3] / (square * square.sqrt());
            pull[0] += x * strength;
            pull[1] += y * strength;
            pull[2] += z * strength;
        }
        *result = Float4(pull);
    }
}
