//! Compares the kernel with the CPU.

use super::kernel::{gemm, pitch};
use half::bf16;
use ironwarp::{Result, prelude::*, tensor::Factor};

/// A small integer, so that every sum is exact.
fn element(seed: usize, row: usize, col: usize) -> f32 {
    ((seed + 7 * row + col * col).wrapping_mul(2_654_435_761) >> 13 & 7) as f32 - 3.0
}

/// Rows that are padded with NaNs.
fn matrix<T: Plain>(
    seed: usize,
    [rows, cols]: [usize; 2],
    narrow: fn(f32) -> T,
) -> Result<DeviceBuffer<T>> {
    let padded = |row, col| narrow(if col < cols { element(seed, row, col) } else { f32::NAN });
    DeviceBuffer::from_slice(&Vec::from_iter(
        (0..rows).flat_map(|row| (0..pitch::<T>(cols)).map(move |col| padded(row, col))),
    ))
}

/// Panics unless about 50,000 of the results are right.
pub(crate) fn check<T: Factor<Sum = f32>, const DEPTH: usize>(
    sizes @ [count, rows, inner, cols]: [usize; 4],
    narrow: fn(f32) -> T,
) -> Result<()> {
    let (a, b) =
        (matrix(1, [count * rows, inner], narrow)?, matrix(2, [count * cols, inner], narrow)?);
    let bias = DeviceBuffer::from_slice(&Vec::from_iter((0..cols).map(|col| element(3, 0, col))))?;
    let (mut c, activate) =
        (matrix(4, [count * rows, cols], bf16::from_f32)?, |sum: f32| sum.max(0.25 * sum));
    gemm::<T, DEPTH>(sizes, [&a, &b], Some(&bias), activate, &mut c)?;
    let (c, len) = (c.to_vec()?, count * rows * cols);
    for (row, col) in (0..len).rev().step_by((len / 50_000) | 1).map(|i| (i / cols, i % cols)) {
        let sum: f32 =
            (0..inner).map(|k| element(1, row, k) * element(2, row / rows * cols + col, k)).sum();
        let expected = bf16::from_f32(activate(sum + element(3, 0, col)));
        assert_eq!(
            c[row * pitch::<bf16>(cols) + col],
            expected,
            "at row {row}, column {col} of {sizes:?}"
        );
    }
    Ok(())
}
