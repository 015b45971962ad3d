//! Matrix products on tensor cores, checked against the CPU: `gemm [count rows inner cols]`.
//!
//! It needs an H100 or H200, or the simulator.

mod check;
mod kernel;

use check::check;
use half::bf16;
use ironwarp::tensor::E4m3;
use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    let sizes = env::args().skip(1).map(|size| size.parse()).collect::<Result<Vec<_>, _>>()?;
    // By default no side is a multiple of the tile, and the ring goes round more than once.
    let sizes = if sizes.is_empty() { vec![2, 131, 333, 259] } else { sizes };
    let sizes @ [count, rows, inner, cols] = sizes
        .try_into()
        .map_err(|_| "give the number of products, the rows, the inner size and the columns")?;
    check::<_, 64>(sizes, bf16::from_f32)?;
    check::<_, 128>(sizes, E4m3::from_f32)?;
    println!(
        "{count} of {rows}×{inner} times {inner}×{cols} are right in bf16 and in fp8, on {}",
        ironwarp::gpus()?.current()
    );
    Ok(())
}
