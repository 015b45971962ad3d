//! Heat spreads through a plate that is split over every device:
//! `cargo run --release --example heat [side] [steps] [output.png]`.
//!
//! With the `nccl` feature, a first argument of `--ranks` splits it over the processes of a job instead:
//! `torchrun --no-python --nproc-per-node 4 target/release/examples/heat --ranks`.

mod band;
mod devices;
#[cfg(feature = "nccl")]
mod ranks;

use image::{Rgb, RgbImage};
use std::{
    env,
    error::Error,
    io::{self, IsTerminal},
    process::ExitCode,
    time::Instant,
};

/// The largest side whose picture is a sensible size.
const MAX_SIDE: usize = 16_384;

/// A hot ring around a hot disc, on a cold plate.
fn initial(side: usize) -> Vec<f32> {
    let centred = |i: usize| (i as f32 + 0.5) / side as f32 - 0.5;
    let is_hot = |radius| radius < 0.1 || (0.28..0.36).contains(&radius);
    (0..side * side).map(|i| is_hot(centred(i / side).hypot(centred(i % side))).into()).collect()
}

/// From black through red and yellow to white.
fn colour(heat: f32) -> Rgb<u8> {
    Rgb([0.0, 1.0, 2.0].map(|start| ((heat * 3.0 - start) * 255.0) as u8))
}

/// Shows how many of the steps have ended.
fn draw_bar(step: usize, steps: usize) -> ironwarp::Result<()> {
    if step.is_multiple_of(steps.div_ceil(50)) || step == steps {
        // Or the bar would show what is queued, not what is done.
        ironwarp::synchronize()?;
        let bar = format!("[{:40}] {step}/{steps}", "#".repeat(40 * step / steps));
        if step == steps {
            eprintln!("{bar}");
        } else if io::stderr().is_terminal() {
            eprint!("{bar}\r");
        }
    }
    Ok(())
}

/// The plate, unless another process has it, and what has computed it.
type Outcome = Result<Option<(Vec<f32>, String)>, Box<dyn Error>>;

fn on_devices(side: usize, steps: usize) -> Outcome {
    let gpus = ironwarp::gpus()?;
    let plate = devices::solve(&initial(side), &gpus, steps, |step| draw_bar(step, steps))?;
    Ok(Some((plate, format!("{} × {}", gpus.len(), gpus[0].name()))))
}

#[cfg(feature = "nccl")]
fn on_ranks(side: usize, steps: usize) -> Outcome {
    let mut job = ironwarp::nccl::Communicator::from_env()?;
    let (gpu, is_first, count) = (job.gpu(), job.rank() == 0, job.ranks());
    if side < count as usize {
        return Err("the side must be at least the number of ranks".into());
    }
    let progress = |step| if is_first { draw_bar(step, steps) } else { Ok(()) };
    let plate = gpu.scope(|| ranks::solve(&initial(side), &mut job, steps, progress))?;
    Ok(plate.map(|plate| (plate, format!("{count} ranks on {}", gpu.name()))))
}

#[cfg(not(feature = "nccl"))]
fn on_ranks(_: usize, _: usize) -> Outcome {
    Err("`--ranks` needs `--features nccl`".into())
}

fn run() -> Result<(), Box<dyn Error>> {
    let (gpus, has_ranks) =
        (ironwarp::gpus()?, env::args().nth(1).is_some_and(|it| it == "--ranks"));
    let argument = |position| env::args().nth(position + usize::from(has_ranks));
    let (side, steps) =
        if gpus[0].is_simulated() || gpus[0].is_emulated() { (128, 50) } else { (2048, 12_000) };
    let number = |position, name, default, most| match argument(position) {
        None => Ok(default),
        Some(text) => (text.parse().ok().filter(|it| (1..=most).contains(it)))
            .ok_or_else(|| format!("{name} must be a number from 1 to {most}, not `{text}`")),
    };
    let (side, steps) =
        (number(1, "the side", side, MAX_SIDE)?, number(2, "the steps", steps, 1 << 30)?);
    let path = argument(3).unwrap_or_else(|| "heat.png".into());

    let (solve, started) = (if has_ranks { on_ranks } else { on_devices }, Instant::now());
    let Some((plate, hardware)) = solve(side, steps)? else { return Ok(()) };
    println!("{side}² cells, {steps} steps, {hardware}: {:.2?}", started.elapsed());
    println!(
        "the checksum of the plate is {:08x}",
        crc32fast::hash(ironwarp::bytemuck::cast_slice(&plate))
    );

    let pixel = |x, y| colour(plate[y as usize * side + x as usize]);
    let picture = RgbImage::from_fn(side as u32, side as u32, pixel);
    picture.save(&path).map_err(|error| format!("cannot write {path}: {error}"))?;
    println!("wrote {path}");
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("heat: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[test]
fn any_split_gives_what_the_cpu_does() -> ironwarp::Result<()> {
    let (side, steps) = (23, 12);
    let step = |plate: Vec<f32>, _| {
        let at = |row, col| if row < side && col < side { plate[row * side + col] } else { 0.0 };
        let cell = |row: usize, col: usize| {
            let vertical = at(row.wrapping_sub(1), col) + at(row + 1, col);
            0.2 * (at(row, col) + (vertical + at(row, col.wrapping_sub(1)) + at(row, col + 1)))
        };
        (0..side * side).map(|i| cell(i / side, i % side)).collect()
    };
    let expected = (0..steps).fold(initial(side), step);
    for bands in [1, 2, 5, 30] {
        let devices: Vec<_> = ironwarp::gpus()?.into_iter().cycle().take(bands).collect();
        assert_eq!(
            devices::solve(&initial(side), &devices, steps, |_| Ok(()))?,
            expected,
            "{bands} bands"
        );
    }
    Ok(())
}
