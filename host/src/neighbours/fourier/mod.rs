//! Discrete Fourier transforms over an array's last axes: by cuFFT on a GPU, and by RustFFT elsewhere. None is scaled.

mod cpu;
mod cufft;

pub use num_complex::Complex;

use super::library;
use crate::{
    buffer::{DeviceBuffer, View},
    error::Result,
    gpu::Gpu,
};
use cufft::Kind;
use ironwarp_device::Element;
use rustfft::{FftDirection, FftNum};

mod sealed {
    pub trait Float: super::FftNum + bytemuck::Pod {}

    impl Float for f32 {}
    impl Float for f64 {}
}

/// What transforms are taken in: `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "a Fourier transform takes `f32` or `f64`, and not `{Self}`"
)]
pub trait FourierElement: sealed::Float + Element {}

impl FourierElement for f32 {}
impl FourierElement for f64 {}

/// Some signals of one shape, which follow each other in row-major order.
#[derive(Clone, PartialEq)]
pub struct Signals {
    count: usize,
    shape: Vec<usize>,
}

impl Signals {
    /// Those in the last `axes` of a shape, which must have some elements.
    pub fn new(shape: &[usize], axes: usize) -> Self {
        let (outer, inner) = shape.split_at(shape.len() - axes);
        assert!((1..=3).contains(&axes) && !shape.contains(&0));
        let total = shape.iter().try_fold(1_usize, |total, &extent| total.checked_mul(extent));
        total.expect("an array's size does not overflow");
        Self { count: outer.iter().product(), shape: inner.into() }
    }

    fn last_extent(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// The elements of all of them.
    fn len(&self) -> usize {
        self.count * self.shape.iter().product::<usize>()
    }

    /// The same for their spectra, if they are real. Those keep only the first half of the last axis.
    fn half_len(&self) -> usize {
        self.len() / self.last_extent() * (self.last_extent() / 2 + 1)
    }

    /// Checks the call, and tells whether it is for the CPU.
    fn begin(&self, len: usize, expected: usize) -> Result<bool> {
        assert_eq!(len, expected);
        library::check_not_capturing()?;
        Ok(library::is_on_cpu(Gpu::current()?))
    }

    /// The spectra of complex signals, on the current device.
    pub fn forward<F: FourierElement>(
        &self,
        x: View<'_, Complex<F>>,
    ) -> Result<DeviceBuffer<Complex<F>>> {
        if self.begin(x.len(), self.len())? {
            return DeviceBuffer::from_slice(&cpu::complex(
                self,
                x.to_vec()?,
                FftDirection::Forward,
            ));
        }
        cufft::into_new::<F, _, _>(self, Kind::Forward, x, self.len())
    }

    /// The reverse, which uses up the spectra.
    pub fn inverse<F: FourierElement>(
        &self,
        x: DeviceBuffer<Complex<F>>,
    ) -> Result<DeviceBuffer<Complex<F>>> {
        if self.begin(x.len(), self.len())? {
            return DeviceBuffer::from_slice(&cpu::complex(
                self,
                x.to_vec()?,
                FftDirection::Inverse,
            ));
        }
        cufft::into_new::<F, _, _>(self, Kind::Inverse, x.slice(..), self.len())
    }

    /// The half spectra of real signals.
    pub fn real_forward<F: FourierElement>(
        &self,
        x: View<'_, F>,
    ) -> Result<DeviceBuffer<Complex<F>>> {
        if self.begin(x.len(), self.len())? {
            return DeviceBuffer::from_slice(&cpu::real_forward(self, &x.to_vec()?));
        }
        cufft::into_new::<F, _, _>(self, Kind::RealForward, x, self.half_len())
    }

    /// The reverse, which uses up the half spectra. They must have the symmetry that those of real signals have.
    pub fn real_inverse<F: FourierElement>(
        &self,
        x: DeviceBuffer<Complex<F>>,
    ) -> Result<DeviceBuffer<F>> {
        if self.begin(x.len(), self.half_len())? {
            return DeviceBuffer::from_slice(&cpu::real_inverse(self, x.to_vec()?));
        }
        cufft::into_new::<F, _, _>(self, Kind::RealInverse, x.slice(..), self.len())
    }
}
