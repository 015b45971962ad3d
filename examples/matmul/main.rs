//! A tiled matrix product, checked against the CPU.

mod kernel;

use ironwarp::prelude::*;
use kernel::{TILE, matmul};
use std::time::Instant;

fn main() -> ironwarp::Result<()> {
    // No side is a multiple of the tile. The values are small integers, so every sum is exact.
    let (rows, inner, cols) = (200, 150, 170);
    let a: Vec<f32> = (0..rows * inner).map(|i| (i % 7) as f32 - 3.0).collect();
    let b: Vec<f32> = (0..inner * cols).map(|i| (i % 11) as f32 - 5.0).collect();

    let (device_a, device_b) = (DeviceBuffer::from_slice(&a)?, DeviceBuffer::from_slice(&b)?);
    let mut c = DeviceBuffer::zeroed(rows * cols)?;
    let started = Instant::now();
    launch!(matmul[(cols.div_ceil(TILE), rows.div_ceil(TILE)), (TILE, TILE)](
        &device_a.shaped([rows, inner])?,
        &device_b.shaped([inner, cols])?,
        &mut c.shaped_mut([rows, cols])?,
    ))?;
    let product = c.to_vec()?;
    let elapsed = started.elapsed();

    for (i, &value) in product.iter().enumerate() {
        let (row, col) = (i / cols, i % cols);
        let expected: f32 = (0..inner).map(|k| a[row * inner + k] * b[k * cols + col]).sum();
        assert_eq!(value, expected, "at row {row}, column {col}");
    }
    println!("{rows}×{inner} times {inner}×{cols} is right on {}, in {elapsed:.2?}", c.gpu());
    Ok(())
}
