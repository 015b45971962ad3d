//! Discrete Fourier transforms, named and scaled as NumPy's are.

use super::{Complex, Expression, FourierElement, NdArray, NdView, shape::Shape};
use crate::{ArrayError, Result, View, prelude::*};
use ironwarp_host::neighbours::fourier::Signals;

/// Those in the last `AXES`, or `None` if there are none.
fn signals<const AXES: usize, const N: usize>(shape: [usize; N]) -> Result<Option<Signals>> {
    const { assert!(AXES <= N, "the array has fewer axes than the transform") };
    if shape[N - AXES..].contains(&0) {
        return Err(
            ArrayError::Empty { operation: "Fourier transform", shape: shape.into() }.into()
        );
    }
    Ok((Shape::new(shape).count()? != 0).then(|| Signals::new(&shape, AXES)))
}

/// An array of what `transform` gives for the signals, on a device.
fn transformed<T: Element, const N: usize>(
    gpu: crate::Gpu,
    signals: Option<Signals>,
    shape: [usize; N],
    transform: impl FnOnce(Signals) -> Result<DeviceBuffer<T>>,
) -> Result<NdArray<T, N>> {
    NdArray::from_buffer(
        shape,
        gpu.scope(|| signals.map_or_else(|| DeviceBuffer::zeroed(0), transform))?,
    )
}

/// Calls `body` with the elements in row-major order, which are copied first only if they must be.
fn in_order<T: Plain, R, const N: usize>(
    x: NdView<'_, T, N>,
    body: impl FnOnce(View<'_, T>) -> Result<R>,
) -> Result<R> {
    match x.as_buffer() {
        Some(elements) => body(elements),
        None => body(x.eval()?.buffer()),
    }
}

/// A copy that is divided by the length of a signal of this shape.
fn scaled<F: FourierElement, const N: usize>(
    x: NdView<'_, Complex<F>, N>,
    signal: &[usize],
) -> Result<DeviceBuffer<Complex<F>>> {
    let scale = F::one() / F::from_usize(signal.iter().product()).expect("it is a float");
    Ok(x.map(move |it| it * scale).eval()?.into_buffer())
}

/// The shape of the half spectra of real signals.
fn halved<const N: usize>(mut shape: [usize; N]) -> [usize; N] {
    shape[N - 1] = shape[N - 1] / 2 + 1;
    shape
}

/// In the spectrum of real numbers, opposite frequencies are conjugates. A half spectrum has both where the last axis's
/// frequency is 0 or the highest. NumPy ignores what breaks that symmetry, and cuFFT does not, so this removes it.
#[kernel(fma = false, warnings = false)]
fn symmetrise<F: FourierElement>([rows, cols, len]: [usize; 3], spectra: &[Slot<Complex<F>>]) {
    let (line, last) = (thread::index() / 2, thread::index() % 2 * (len / 2));
    let (signal, row, col) = (line / cols / rows, line / cols % rows, line % cols);
    let opposite = (signal * rows + (rows - row) % rows) * cols + (cols - col) % cols;
    let is_needed = thread::index().is_multiple_of(2) || len.is_multiple_of(2);
    let [mine, theirs] = [line, opposite].map(|line| spectra.get(line * (len / 2 + 1) + last));
    if let Some((mine, theirs)) = mine.zip(theirs).filter(|_| is_needed && line <= opposite) {
        let mean = (mine.get() + theirs.get().conj()) / (F::one() + F::one());
        theirs.set(mean.conj());
        mine.set(mean);
    }
}

fn forward<F: FourierElement, const AXES: usize, const N: usize>(
    x: NdView<'_, Complex<F>, N>,
) -> Result<NdArray<Complex<F>, N>> {
    let signals = signals::<AXES, N>(x.shape())?;
    transformed(x.gpu(), signals, x.shape(), |signals| in_order(x, |x| signals.forward(x)))
}

fn inverse<F: FourierElement, const AXES: usize, const N: usize>(
    x: NdView<'_, Complex<F>, N>,
) -> Result<NdArray<Complex<F>, N>> {
    let (shape, signals) = (x.shape(), signals::<AXES, N>(x.shape())?);
    transformed(x.gpu(), signals, shape, |signals| signals.inverse(scaled(x, &shape[N - AXES..])?))
}

fn real_forward<F: FourierElement, const AXES: usize, const N: usize>(
    x: NdView<'_, F, N>,
) -> Result<NdArray<Complex<F>, N>> {
    let signals = signals::<AXES, N>(x.shape())?;
    transformed(x.gpu(), signals, halved(x.shape()), |signals| {
        in_order(x, |x| signals.real_forward(x))
    })
}

fn real_inverse<F: FourierElement, const AXES: usize, const N: usize>(
    x: NdView<'_, Complex<F>, N>,
    len: usize,
) -> Result<NdArray<F, N>> {
    let mut shape = x.shape();
    shape[N - 1] = len;
    if halved(shape) != x.shape() {
        return Err(
            ArrayError::Spectrum { spectrum: x.shape().into(), signal: shape.into() }.into()
        );
    }
    transformed(x.gpu(), signals::<AXES, N>(shape)?, shape, |signals| {
        let mut spectra = scaled(x, &shape[N - AXES..])?;
        let signal: [usize; AXES] = Shape::new(shape).extents();
        let threads = 2 * spectra.len() / (len / 2 + 1);
        symmetrise::forall(threads).launch(Shape::new(signal).extents(), &mut spectra)?;
        signals.real_inverse(spectra)
    })
}

macro_rules! transforms {
    ($($axes:literal, $which:literal: $fft:ident $ifft:ident $rfft:ident $irfft:ident;)*) => {
        transforms!(@on NdArray<> $($axes $which $fft $ifft $rfft $irfft)*);
        transforms!(@on NdView<'_> $($axes $which $fft $ifft $rfft $irfft)*);
    };
    (@on $type:ident<$($life:lifetime)?> $($rest:tt)*) => {
        transforms!(@each $type<$($life,)? Complex<F>, N>, $type<$($life,)? F, N>; $($rest)*);
    };
    (@each $complex:ty, $real:ty; $($axes:literal $which:literal $fft:ident $ifft:ident $rfft:ident $irfft:ident)*) => {
        impl<F: FourierElement, const N: usize> $complex {$(
            #[doc = concat!("The Fourier transform over ", $which, ".")]
            pub fn $fft(&self) -> Result<NdArray<Complex<F>, N>> {
                forward::<F, $axes, N>(self.into())
            }

            #[doc = concat!("The inverse of [`", stringify!($fft), "`](Self::", stringify!($fft), ").")]
            pub fn $ifft(&self) -> Result<NdArray<Complex<F>, N>> {
                inverse::<F, $axes, N>(self.into())
            }

            #[doc = concat!("The inverse of `", stringify!($rfft), "`, for real numbers whose last axis has length `len`.")]
            pub fn $irfft(&self, len: usize) -> Result<NdArray<F, N>> {
                real_inverse::<F, $axes, N>(self.into(), len)
            }
        )*}

        impl<F: FourierElement, const N: usize> $real {$(
            #[doc = concat!("The Fourier transform over ", $which, ". Of a last axis of length `n`, it keeps the first `n / 2 + 1` frequencies.")]
            pub fn $rfft(&self) -> Result<NdArray<Complex<F>, N>> {
                real_forward::<F, $axes, N>(self.into())
            }
        )*}
    };
}

transforms! {
    1, "the last axis": fft ifft rfft irfft;
    2, "the last two axes": fft2 ifft2 rfft2 irfft2;
    3, "the last three axes": fft3 ifft3 rfft3 irfft3;
}
