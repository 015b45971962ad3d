//! The jobs, in arrays. `jobs.py` has each under the same name.

use crate::{
    Bench, by_hand,
    python::{self, Outcome},
    solver,
};
use ironwarp::{
    Result,
    array::{Complex, zip},
    cuda_std::FloatExt,
    prelude::*,
};
use std::f32::consts::FRAC_1_SQRT_2;

const SIDE: usize = 4096;

/// Of one square array.
const BYTES: usize = 4 * SIDE * SIDE;

pub(crate) fn noise<const N: usize>(shape: [usize; N], seed: u32) -> Result<NdArray<f32, N>> {
    let values = DeviceBuffer::from_fn(shape.iter().product(), move |i| python::noise(i, seed))?;
    NdArray::from_buffer(shape, values)
}

fn squares() -> Result<[NdArray<f32, 2>; 3]> {
    Ok([noise([SIDE, SIDE], 0)?, noise([SIDE, SIDE], 1)?, noise([SIDE, SIDE], 2)?])
}

fn real(value: f32) -> f64 {
    value.abs().into()
}

fn index(value: usize) -> f64 {
    value as f64
}

pub(crate) fn single_steps(bench: &mut Bench) -> Outcome {
    let ([x, y, _], row) = (squares()?, noise([SIDE], 3)?);
    bench.compare("2x + y", 3 * BYTES, real, &[&|| (2.0 * &x + &y).eval()])?;
    bench.compare("Add a row", 2 * BYTES, real, &[&|| (&x + &row).eval()])?;
    bench.compare("Transpose", 2 * BYTES, real, &[&|| x.t().eval()])?;
    bench.compare("Select by a mask", 3 * BYTES, real, &[&|| x.gt(0.5).select(&x, &y).eval()])?;
    bench.compare("Sum", BYTES, real, &[&|| x.sum()])?;
    bench.compare("Minimum", BYTES, real, &[&|| x.min()])?;
    bench.compare("argmin", BYTES, index, &[&|| x.argmin()])?;
    bench.compare("argmax of each row", BYTES, index, &[&|| x.argmax_axis(1)])?;
    let wide = x.reshape([64, x.len() / 64])?;
    bench.compare("Sum of each of 64 rows", BYTES, real, &[&|| wide.sum_axis(1)])?;
    bench.compare("Variance of each column", 2 * BYTES, real, &[&|| x.var_axis(0)])?;
    bench.compare("Running sums of rows", 2 * BYTES, real, &[&|| x.cumsum_axis(1)])?;
    bench.compare("Running sums of columns", 2 * BYTES, real, &[&|| x.cumsum_axis(0)])?;
    let (flat, places) = (x.buffer(), y.buffer().map(|it| (it * (1 << 24) as f32) as u32)?);
    bench.compare(
        "Gather",
        0,
        real,
        &[&|| NdArray::from_buffer([x.len()], flat.gather(&places)?)],
    )?;
    bench.compare("argsort", 0, index, &[&|| NdArray::from_buffer([x.len()], flat.argsort()?)])
}

pub(crate) fn long_reductions(bench: &mut Bench) -> Outcome {
    let long = noise([1 << 26], 0)?;
    for (rows, axis) in itertools::iproduct!([64, 4096, 262_144], [0, 1]) {
        let (name, x) = (
            format!("Sums of 2²⁶ in {rows} rows, along axis {axis}"),
            long.reshape([rows, long.len() / rows])?,
        );
        bench.compare(&name, 4 * long.len(), real, &[&|| x.sum_axis(axis)])?;
    }
    Ok(())
}

pub(crate) fn libraries(bench: &mut Bench) -> Outcome {
    let ([x, y, _], signal) =
        (squares()?, noise([1 << 22], 0)?.convert::<f64>().map(Complex::from).eval()?);
    bench.compare("FFT of 2²² complex f64", 0, Complex::norm, &[&|| signal.fft()])?;
    bench.compare(
        "Real FFT in two dimensions",
        0,
        |it: Complex<f32>| it.norm().into(),
        &[&|| x.rfft2()],
    )?;
    bench.compare("Matrix product", 0, real, &[&|| x.matmul(y.t())])
}

/// The price of a call.
pub(crate) fn black_scholes(spot: f32, strike: f32, years: f32) -> f32 {
    let spread = 0.3 * years.sqrt();
    let d = ((spot / strike).ln() + 0.065 * years) / spread;
    let normal = |d: f32| 0.5 + 0.5 * (d * FRAC_1_SQRT_2).error_function();
    spot * normal(d) - strike * (-0.02 * years).exp() * normal(d - spread)
}

pub(crate) fn several_steps(bench: &mut Bench) -> Outcome {
    let [x, y, z] = squares()?;
    let softmax = || {
        let e = (&x - &x.max_axis(1)?).map(f32::exp).eval()?;
        (&e / &e.sum_axis(1)?).eval()
    };
    bench.compare("Softmax", 0, real, &[&softmax, &|| by_hand::softmax(&x)])?;

    let standardise = || {
        let mean = x.mean_axis(0)?;
        let centred = &x - &mean;
        (centred / &centred.map(|it| it * it).mean_axis(0)?.map(f32::sqrt).eval()?).eval()
    };
    bench.compare("Standardise columns", 0, real, &[&standardise, &|| by_hand::standardise(&x)])?;

    let prices = || {
        zip((&x + 1.0, &y + 1.0, &z + 0.25))
            .map(|(spot, strike, years)| black_scholes(spot, strike, years))
            .eval()
    };
    bench.compare("Black–Scholes", 0, real, &[&prices, &|| by_hand::prices(&x, &y, &z)])?;

    let (points, others) = (noise([SIDE, 1, 3], 0)?, noise([1, SIDE, 3], 7)?);
    let distances = || (&points - &others).map(|it| it * it).sum_axis(2)?.map(f32::sqrt).eval();
    bench.compare(
        "Distance matrix",
        0,
        real,
        &[&distances, &|| by_hand::distances(&points, &others)],
    )?;

    let load = noise([256, 256], 0)?.convert::<f64>().eval()?;
    let ways: [crate::Way<'_, _, 2>; 2] =
        [&|| Ok(solver::solve(&load, 200)?.0), &|| by_hand::solve(&load, 200)];
    bench.compare("200 steps of conjugate gradients", 0, f64::abs, &ways)
}
