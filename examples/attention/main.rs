//! Flash attention in `bf16`, checked against the CPU and timed: `attention [tokens]`.
//!
//! It needs sm_80 or later, or the simulator. On an H100 or H200 it runs both of its kernels.

mod flash;
mod reference;

use flash::{Generation, attend};
use ironwarp::{prelude::*, tuning};
use reference::{TOLERANCE, largest_error, random};
use std::{env, error::Error};

/// The elements in a head.
const D: usize = 128;

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = ironwarp::gpus()?.current();
    let is_small = gpu.is_simulated() || gpu.is_emulated();
    let (batches, heads, tokens) = if is_small { (1, 2, 150) } else { (4, 16, 4096) };
    let tokens = env::args().nth(1).map_or(Ok(tokens), |it| it.parse())?;
    let (shape, key_shape) = ([batches, heads, tokens, D], [batches, heads / 2, tokens, D]);
    let (inputs, mut out) =
        ([random(shape, 1)?, random(key_shape, 2)?, random(key_shape, 3)?], NdArray::zeros(shape)?);
    let suits = |generation: &Generation| {
        *generation == Generation::Ampere || gpu.compute_capability().major == 9
    };
    for generation in [Generation::Hopper, Generation::Ampere].into_iter().filter(suits) {
        for is_causal in [false, true] {
            attend::<D>(generation, inputs.each_ref(), is_causal, &mut out)?;
            let error = largest_error(inputs.each_ref(), is_causal, &out, 300)?;
            print!(
                "{generation:?}, {}: the largest error is {error:.4}",
                if is_causal { "causal" } else { "full" }
            );
            if error.total_cmp(&TOLERANCE).is_gt() {
                return Err("that is too large".into());
            }
            if !is_small {
                // The shapes have been checked, and a kernel's panic comes out of the timer.
                let timing = tuning::time(|| {
                    Ok(attend::<D>(generation, inputs.each_ref(), is_causal, &mut out))
                })?;
                let operations =
                    (4 * out.len() * tokens) as f64 / if is_causal { 2.0 } else { 1.0 };
                print!(
                    ", in {timing}, at {:.0} TFLOP/s",
                    operations / timing.median.as_secs_f64() / 1e12
                );
            }
            println!();
        }
    }
    Ok(())
}
