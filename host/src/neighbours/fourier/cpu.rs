//! Transforms on the CPU. RustFFT has one axis of complex numbers, and the rest are made of that.

use super::{Complex, Signals};
use rustfft::{FftDirection, FftNum, FftPlanner};

/// Transforms along each of some axes, after which come `inner` elements.
fn along<F: FftNum>(
    x: &mut [Complex<F>],
    extents: &[usize],
    mut inner: usize,
    direction: FftDirection,
) {
    let mut planner = FftPlanner::new();
    for &extent in extents.iter().rev() {
        let fft = planner.plan_fft(extent, direction);
        for block in x.chunks_mut(extent * inner) {
            let mut lines =
                Vec::from_iter((0..block.len()).map(|i| block[i % extent * inner + i / extent]));
            fft.process(&mut lines);
            lines
                .into_iter()
                .enumerate()
                .for_each(|(i, it)| block[i % extent * inner + i / extent] = it);
        }
        inner *= extent;
    }
}

pub(super) fn complex<F: FftNum>(
    signals: &Signals,
    mut x: Vec<Complex<F>>,
    direction: FftDirection,
) -> Vec<Complex<F>> {
    along(&mut x, &signals.shape, 1, direction);
    x
}

pub(super) fn real_forward<F: FftNum>(signals: &Signals, x: &[F]) -> Vec<Complex<F>> {
    let whole = complex(signals, x.iter().map(Complex::from).collect(), FftDirection::Forward);
    whole.chunks(signals.last_extent()).flat_map(|row| &row[..=row.len() / 2]).copied().collect()
}

pub(super) fn real_inverse<F: FftNum>(signals: &Signals, mut x: Vec<Complex<F>>) -> Vec<F> {
    let (len, outer) = (signals.last_extent(), &signals.shape[..signals.shape.len() - 1]);
    along(&mut x, outer, len / 2 + 1, FftDirection::Inverse);
    let mut whole = Vec::from_iter(x.chunks(len / 2 + 1).flat_map(|half| {
        (0..len).map(|i| half.get(i).copied().unwrap_or_else(|| half[len - i].conj()))
    }));
    along(&mut whole, &[len], 1, FftDirection::Inverse);
    whole.into_iter().map(|it| it.re).collect()
}
