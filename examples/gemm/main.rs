//! A matrix product on tensor cores, checked against the CPU: `gemm [rows inner cols]`.
//!
//! It needs an H100 or H200, or the simulator.

mod kernel;

use half::bf16;
use ironwarp::prelude::*;
use kernel::{gemm, pitch};
use std::{env, error::Error};

/// Small integers, so that every sum is exact, in rows that are padded with NaNs.
fn matrix(rows: usize, cols: usize, seed: usize) -> Vec<bf16> {
    let element = |i: usize| match i % pitch(cols) < cols {
        true => bf16::from_f32(((i + seed).wrapping_mul(2_654_435_761) >> 13 & 7) as f32 - 3.0),
        false => bf16::NAN,
    };
    (0..rows * pitch(cols)).map(element).collect()
}

fn check(sizes @ [rows, inner, cols]: [usize; 3]) -> ironwarp::Result<()> {
    let (a, b) = (matrix(rows, inner, 1), matrix(inner, cols, 2));
    let mut c = DeviceBuffer::from_slice(&vec![bf16::NAN; rows * pitch(cols)])?;
    gemm(sizes, &DeviceBuffer::from_slice(&a)?, &DeviceBuffer::from_slice(&b)?, &mut c)?;

    let b: Vec<_> = b.into_iter().map(bf16::to_f32).collect();
    for (row, (a, c)) in a.chunks(pitch(inner)).zip(c.to_vec()?.chunks(pitch(cols))).enumerate() {
        let mut sums = vec![0.0; cols];
        for (a, b) in a.iter().map(|a| a.to_f32()).zip(b.chunks(pitch(cols))) {
            sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
        }
        for (col, sum) in sums.into_iter().enumerate() {
            assert_eq!(c[col], bf16::from_f32(sum), "at row {row}, column {col}");
        }
    }
    println!("{rows}×{inner} times {inner}×{cols} is right on {}", c.gpu());
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let sizes = env::args().skip(1).map(|size| size.parse()).collect::<Result<Vec<_>, _>>()?;
    // By default no side is a multiple of the tile, and the ring goes round more than once.
    let sizes = if sizes.is_empty() { vec![131, 333, 259] } else { sizes };
    Ok(check(sizes.try_into().map_err(|_| "give the rows, the inner size and the columns")?)?)
}
