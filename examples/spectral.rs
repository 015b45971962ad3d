//! Stripes grow out of noise under the Swift–Hohenberg equation, solved by Fourier transforms:
//! `cargo run --release --features cufft --example spectral` writes `stripes.png`.
//!
//! The equation is `∂u/∂t = growth·u − (1 + ∇²)²u − u³`. In a spectrum, all but its last term is a product, which each
//! step solves exactly.

use image::RgbImage;
use ironwarp::{Result, prelude::*, random};
use std::{error::Error, f32::consts::TAU};

ironwarp::enable!();

const GROWTH: f32 = 0.3;
const STEP: f32 = 0.5;

/// The cells from one stripe to the next.
const PERIOD: f32 = 16.0;

fn evolve(mut u: NdArray<f32, 2>, steps: usize) -> Result<NdArray<f32, 2>> {
    let [rows, cols] = u.shape();
    let gain = NdArray::from_fn([rows, cols / 2 + 1], move |[row, col]| {
        let wave = |index: usize, len: usize| index.min(len - index) as f32 * PERIOD / len as f32;
        let squared = wave(row, rows).powi(2) + wave(col, cols).powi(2);
        (STEP * (GROWTH - (1.0 - squared).powi(2))).exp()
    })?;
    for _ in 0..steps {
        let mut spectrum = u.map(|u| u - STEP * u.powi(3)).eval()?.rfft2()?;
        spectrum.update(&gain, |wave, gain| *wave *= gain)?;
        u = spectrum.irfft2(cols)?;
    }
    Ok(u)
}

fn colour(u: f32) -> [u8; 3] {
    [0.0, 0.1, 0.2].map(|phase| (127.5 + 127.5 * (TAU * (0.35 * u + phase + 0.2)).cos()) as u8)
}

fn main() -> Result<(), Box<dyn Error>> {
    let side = if ironwarp::gpus()?.current().is_simulated() { 256 } else { 1024 };
    let noise = NdArray::from_buffer([side, side], random::normal::<f32>(side * side, 1)?)?;
    let pixels = evolve((0.1 * &noise).eval()?, 400)?.map(colour).to_vec()?;
    let picture = RgbImage::from_raw(side as u32, side as u32, pixels.into_flattened());
    picture.ok_or("the picture has the wrong size")?.save("stripes.png")?;
    println!("wrote stripes.png");
    Ok(())
}

#[test]
fn a_small_wave_grows_at_its_rate() -> Result<()> {
    let wave = NdArray::from_fn([6, 32], |[_, col]| 1e-4 * (TAU * col as f32 / PERIOD).sin())?;
    let expected = &wave * (4.0 * STEP * GROWTH).exp();
    let error = (&evolve(wave.try_clone()?, 4)? - expected).map(f32::abs).max()?;
    assert!(error.item()? < 1e-9);
    Ok(())
}
