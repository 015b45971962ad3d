//! The jobs of several steps, as kernels that make the same passes over memory.

use crate::jobs::black_scholes;
use ironwarp::{Graph, Result, prelude::*};

fn unspecified<T: Element, const N: usize>(shape: [usize; N]) -> Result<NdArray<T, N>> {
    NdArray::from_buffer(shape, DeviceBuffer::unspecified(shape.iter().product())?)
}

#[kernel]
fn reduce_rows<F: Fn(f32, f32) -> f32>(
    start: f32,
    combine: F,
    x: In2<f32>,
    totals: OutPerBlock<f32>,
) {
    for (row, result) in totals.each() {
        let mine = x
            .row(row)
            .iter()
            .skip(thread::thread_idx().x as usize)
            .step_by(thread::block_dim().x as usize);
        let total = block::reduce(mine.fold(start, |total, &it| combine(total, it)), combine);
        result.into_iter().for_each(|result| *result = total);
    }
}

#[kernel]
fn map_rows<F: Fn(f32, f32) -> f32>(f: F, x: In2<f32>, of_rows: &[f32], out: Out2<f32>) {
    out.each().for_each(|([row, col], out)| *out = f(x[[row, col]], of_rows[row]));
}

pub(crate) fn softmax(x: &NdArray<f32, 2>) -> Result<NdArray<f32, 2>> {
    let rows = x.shape()[0];
    let (mut totals, mut e, mut out) =
        (unspecified([rows])?, unspecified(x.shape())?, unspecified(x.shape())?);
    launch!(reduce_rows[rows, 256](f32::NEG_INFINITY, f32::max, x, &mut totals))?;
    launch!(map_rows(|x: f32, most: f32| (x - most).exp(), x, &totals, &mut e))?;
    launch!(reduce_rows[rows, 256](0.0, |a, b| a + b, &e, &mut totals))?;
    launch!(map_rows(|e, sum| e / sum, &e, &totals, &mut out)).map(|()| out)
}

/// Each thread adds a band of one column's powers about its centre.
#[kernel]
fn add_columns<const POWER: i32>(x: In2<f32>, centres: &[f32], means: &[AtomicF32]) {
    let ([band, col], [rows, _]) = (thread::position(), x.shape());
    let sum: f32 =
        (64 * band..64 * (band + 1)).map(|row| (x[[row, col]] - centres[col]).powi(POWER)).sum();
    means[col].fetch_add(sum / rows as f32, Ordering::Relaxed);
}

#[kernel]
fn scale_columns(x: In2<f32>, means: &[f32], variances: &[f32], out: Out2<f32>) {
    out.each()
        .for_each(|([row, col], out)| *out = (x[[row, col]] - means[col]) / variances[col].sqrt());
}

pub(crate) fn standardise(x: &NdArray<f32, 2>) -> Result<NdArray<f32, 2>> {
    let ([rows, cols], mut out) = (x.shape(), unspecified(x.shape())?);
    let (mut means, mut variances) = (DeviceBuffer::zeroed(cols)?, DeviceBuffer::zeroed(cols)?);
    launch!(add_columns::<1>[(cols / 256, rows / 64), 256](x, &variances, &mut means))?;
    launch!(add_columns::<2>[(cols / 256, rows / 64), 256](x, &means, &mut variances))?;
    launch!(scale_columns(x, &means, &variances, &mut out)).map(|()| out)
}

pub(crate) fn prices(
    x: &NdArray<f32, 2>,
    y: &NdArray<f32, 2>,
    z: &NdArray<f32, 2>,
) -> Result<NdArray<f32, 2>> {
    #[kernel(fma = false)]
    fn price(x: &[f32], y: &[f32], z: &[f32], out: Out<f32>) {
        out.each().for_each(|(i, out)| *out = black_scholes(x[i] + 1.0, y[i] + 1.0, z[i] + 0.25));
    }
    let mut out = unspecified(x.shape())?;
    launch!(price(x, y, z, &mut out)).map(|()| out)
}

pub(crate) fn distances(
    points: &NdArray<f32, 3>,
    others: &NdArray<f32, 3>,
) -> Result<NdArray<f32, 3>> {
    #[kernel]
    fn square(points: In2<f32>, others: In2<f32>, out: Out2<f32>) {
        for ([row, col], out) in out.each() {
            *out =
                points.row(row).iter().zip(others.row(col)).map(|(a, b)| (a - b) * (a - b)).sum();
        }
    }
    #[kernel]
    fn root(x: &[f32], out: Out<f32>) {
        out.each().for_each(|(i, out)| *out = x[i].sqrt());
    }
    let ([rows, _, axes], [_, cols, _]) = (points.shape(), others.shape());
    let (mut squares, mut out) = (unspecified([rows, cols])?, unspecified([rows, cols, 1])?);
    launch!(square(&points.reshape([rows, axes])?, &others.reshape([cols, axes])?, &mut squares))?;
    launch!(root(&squares, &mut out)).map(|()| out)
}

/// Adds the block's values to a total.
fn add_up(value: f64, total: &AtomicF64) {
    let sum = block::reduce(value, |a, b| a + b);
    if thread::thread_idx().x == 0 && thread::thread_idx().y == 0 {
        total.fetch_add(sum, Ordering::Relaxed);
    }
}

#[kernel]
fn apply(p: In2<f64>, q: Out2<f64>, pq: &AtomicF64) {
    for ([row, col], q) in q.each() {
        let at = |row, col| p.get([row, col]).copied().unwrap_or(0.0);
        let (up, left) = (row.wrapping_sub(1), col.wrapping_sub(1));
        *q = 4.0 * at(row, col) - at(up, col) - at(row + 1, col) - at(row, left) - at(row, col + 1);
        add_up(at(row, col) * *q, pq);
    }
}

#[kernel]
fn advance(
    (p, q): (&[f64], &[f64]),
    (rr, pq): (&f64, &f64),
    x: Out<f64>,
    r: Out<f64>,
    next: &AtomicF64,
) {
    for (i, (x, r)) in (x, r).each() {
        (*x, *r) = (*x + rr / pq * p[i], *r - rr / pq * q[i]);
        add_up(*r * *r, next);
    }
}

#[kernel]
fn turn(r: &[f64], rr: &f64, next: &f64, p: Out<f64>) {
    p.each().for_each(|(i, p)| *p = r[i] + next / rr * *p);
}

/// It fuses all that it can, so a step is three kernels.
pub(crate) fn solve(b: &NdArray<f64, 2>, steps: usize) -> Result<NdArray<f64, 2>> {
    let (mut x, mut q) = (NdArray::zeros(b.shape())?, unspecified(b.shape())?);
    let (mut r, mut p, mut rr) = (b.try_clone()?, b.try_clone()?, (b * b).sum()?.into_buffer());
    let step = Graph::capture(|| {
        let (mut totals, stream) = (DeviceBuffer::zeroed(2)?, Stream::current()?);
        let (mut pq, mut next) = totals.split_at_mut(1);
        launch!(apply(&p, &mut q, &mut pq))?;
        launch!(advance((&p, &q), (&rr, &pq), &mut x, &mut r, &mut next))?;
        launch!(turn(&r, &rr, &next, &mut p))?;
        rr.copy_from(&next, &stream)
    })?;
    (0..steps).try_for_each(|_| step.launch(&Stream::current()?)).map(|()| x)
}
