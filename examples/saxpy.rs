//! `y += a * x`, launched in each of the three ways.

use ironwarp::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y.each() {
        *y += a * x[i];
    }
}

fn main() -> ironwarp::Result<()> {
    let x = DeviceBuffer::from_slice(&[1.0f32; 1000])?;
    let mut y = DeviceBuffer::<f32>::zeroed(1000)?;
    launch!(saxpy[4, 256](2.0, &x, &mut y))?;
    saxpy::grid(4).block(256).launch(2.0, &x, &mut y)?;
    saxpy::forall(1000).launch(2.0, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [6.0; 1000]);
    println!("saxpy is right on {}", y.gpu());
    Ok(())
}
