//! Times kernels against their `nvcc -O3` twins: `cargo bench`. It needs a GPU and `nvcc`.
//!
//! Both sides use the same buffers and launch shape. Their batches alternate, each lasts about
//! 50 ms, and the figure is the median.

mod kernels;
mod nvcc;
#[path = "../../examples/matmul/kernel.rs"]
mod tiled;

use ironwarp::prelude::*;
use kernels::{Float4, nbody, saxpy, sum};
use nvcc::{Twin, Twins};
use std::{array, error::Error, time::Instant};
use tiled::{TILE, matmul};

const BATCHES: usize = 15;
const BATCH_SECONDS: f64 = 0.05;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Values from 0 to 1, the same in every run.
fn random() -> impl FnMut() -> f32 {
    let mut state = 1_u64;
    move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 24) as f32
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare<T: Element>(
    twins: &Twins,
    twin: Twin,
    input: &[T],
    outputs: usize,
    floats: fn(T) -> Vec<f32>,
    ours: impl Fn(&Twin, &DeviceBuffer<T>, &mut DeviceBuffer<T>) -> ironwarp::Result<()>,
) -> Outcome {
    let input = DeviceBuffer::from_slice(input)?;
    let run = |is_ours: bool, output: &mut DeviceBuffer<T>, count: usize| -> Outcome<f64> {
        ironwarp::synchronize()?;
        let started = Instant::now();
        if is_ours {
            (0..count).try_for_each(|_| ours(&twin, &input, output))?;
            ironwarp::synchronize()?;
        } else {
            // SAFETY: the buffers are idle, and `main` sizes them for the twin.
            unsafe { twins.run(&twin, input.as_ptr(), output.as_mut_ptr(), count) }?;
        }
        Ok(started.elapsed().as_secs_f64() / count as f64)
    };

    let result = |is_ours| -> Outcome<Vec<f32>> {
        let mut output = DeviceBuffer::zeroed(outputs)?;
        run(is_ours, &mut output, 1)?;
        Ok(output.to_vec()?.into_iter().flat_map(floats).collect())
    };
    let (got, expected) = (result(true)?, result(false)?);
    let scale = expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    if scale == 0.0 || !got.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= scale * 1e-4) {
        return Err(format!("{} differs from its twin", twin.name).into());
    }

    let mut output = DeviceBuffer::zeroed(outputs)?;
    let count = (BATCH_SECONDS / run(true, &mut output, 3)?).ceil() as usize;
    let (mut our_times, mut twin_times) = (Vec::new(), Vec::new());
    for _ in 0..BATCHES {
        our_times.push(run(true, &mut output, count)?);
        twin_times.push(run(false, &mut output, count)?);
    }
    let (rust, cpp) = (median(our_times) * 1e3, median(twin_times) * 1e3);
    println!("{:8} {rust:9.4} {cpp:9.4} {:6.3}", twin.name, rust / cpp);
    Ok(())
}

fn main() -> Outcome {
    let gpu = ironwarp::gpus()?.current();
    if gpu.is_simulated() {
        return Err("the benchmark needs a GPU".into());
    }
    let twins = Twins::build(gpu.ordinal())?;
    println!("{gpu}\nkernel     Rust ms    C++ ms  ratio");

    let mut next = random();
    let size = 1 << 26;
    let values: Vec<f32> = (0..size).map(|_| next()).collect();
    let line =
        |name, blocks: usize, size| Twin { name, grid: (blocks as u32, 1), block: (256, 1), size };
    let one = |value| vec![value];

    compare(
        &twins,
        line("saxpy", size / 256, size),
        &values,
        size,
        one,
        |it, x, y| launch!(saxpy[it.grid, it.block](x, y)),
    )?;
    compare(
        &twins,
        line("sum", 1056, size),
        &values,
        1,
        one,
        |it, x, total| launch!(sum[it.grid, it.block](x, total)),
    )?;

    let size = 1 << 16;
    let bodies: Vec<_> = (0..size).map(|_| Float4(array::from_fn(|_| next()))).collect();
    compare(
        &twins,
        line("nbody", size / 256, size),
        &bodies,
        size,
        |it| it.0.into(),
        |it, bodies, pulls| launch!(nbody[it.grid, it.block](bodies, pulls)),
    )?;

    let side = 4096;
    let (tiles, area) = ((side / TILE) as u32, side * side);
    let twin = Twin {
        name: "matmul",
        grid: (tiles, tiles),
        block: (TILE as u32, TILE as u32),
        size: side,
    };
    compare(&twins, twin, &values[..2 * area], area, one, |it, both, c| {
        let (a, b) = (both.slice(..area).shaped([side; 2])?, both.slice(area..).shaped([side; 2])?);
        launch!(matmul[it.grid, it.block](&a, &b, &mut c.shaped_mut([side; 2])?))
    })
}
