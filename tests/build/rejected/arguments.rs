use ironwarp::prelude::*;

#[kernel]
fn scale(a: f32, x: &[f32], y: Out<f32>) {
    y.each().for_each(|(i, y)| *y = a * x[i]);
}

fn main() -> ironwarp::Result<()> {
    let x = DeviceBuffer::<f32>::zeroed(4)?;
    let mut y = DeviceBuffer::<f32>::zeroed(4)?;
    let doubles = DeviceBuffer::<f64>::zeroed(4)?;
    launch!(scale[1, 4](2_u32, &x, &mut y))?;
    launch!(scale[1, 4](2.0, &doubles, &mut y))?;
    launch!(scale[1, 4](2.0, &x, &y))?;
    launch!(scale[1, 4](2.0, &x, &mut y.slice(..)))?;
    launch!(scale[1, 4](2.0, &x))?;
    launch!(scale[1.5, 4](2.0, &x, &mut y))?;
    scale::grid(1).launch(2.0, &x, &mut y)
}
