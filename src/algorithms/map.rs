//! Results whose elements are each computed alone.

use super::{THREADS, Unchecked};
use crate::{
    AsParameter, InKernel, Result, ViewMut,
    prelude::*,
    random::{Float, Rng},
};
use ironwarp_host::expansion::{Generic, Name, Parameter};

/// Each element must have a thread of its own, as the parameter can be given away only once.
#[kernel(fma = false, warnings = false)]
fn compute_elements<P: Parameter, T: Plain, F: for<'a> Fn(P::InKernel<'a>, usize) -> T>(
    f: F,
    given: Generic<'_, Name<P>>,
    out: Out<Unchecked<T>>,
) {
    if let Some((i, out)) = out.each().next() {
        *out = Unchecked::new(f(given.0, i));
    }
}

/// A buffer of `f` of each index, on the current device.
pub(super) fn from_fn_with<P: AsParameter, T: Plain>(
    len: usize,
    mut given: P,
    f: impl for<'a> Fn(InKernel<'a, P>, usize) -> T + Plain,
) -> Result<DeviceBuffer<T>> {
    let write = |mut out: ViewMut<'_, _>| launch!(compute_elements::<P::Parameter, _, _>[len.div_ceil(THREADS), THREADS](f, given.argument(), &mut out));
    // SAFETY: each element has a thread, which writes it whole or not at all.
    unsafe { Unchecked::written_over(len, None, write) }
}

#[kernel(fma = false, warnings = false)]
fn update_elements<P: Parameter, T: Plain, F: for<'a> Fn(P::InKernel<'a>, usize, &mut T)>(
    f: F,
    given: Generic<'_, Name<P>>,
    x: Out<T>,
) {
    if let Some((i, element)) = x.each().next() {
        f(given.0, i, element);
    }
}

pub(super) fn update_with<P: AsParameter, T: Plain>(
    mut x: ViewMut<'_, T>,
    mut given: P,
    f: impl for<'a> Fn(InKernel<'a, P>, usize, &mut T) + Plain,
) -> Result<()> {
    let blocks = x.len().div_ceil(THREADS);
    x.gpu().scope(|| launch!(update_elements::<P::Parameter, _, _>[blocks, THREADS](f, given.argument(), &mut x)))
}

/// Makes a [`DeviceBuffer`] from a closure, on the current device.
///
/// ```
/// use ironwarp::prelude::*;
/// ironwarp::enable!();
///
/// let squares = DeviceBuffer::from_fn(4, |i| i * i)?;
/// let steps = DeviceBuffer::from_fn_with(3, &squares, |squares, i| squares[i + 1] - squares[i])?;
/// assert_eq!(steps.to_vec()?, [1, 3, 5]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
pub trait FromFn<T: Plain>: Sized + super::sealed::Elements<T> {
    /// A buffer of `f` of each index.
    fn from_fn(len: usize, f: impl Fn(usize) -> T + Plain) -> Result<Self> {
        Self::from_fn_with(len, (), move |(), i| f(i))
    }

    /// The same, for a closure that is [`given`](AsParameter) buffers first.
    fn from_fn_with<P: AsParameter>(
        len: usize,
        given: P,
        f: impl for<'a> Fn(InKernel<'a, P>, usize) -> T + Plain,
    ) -> Result<Self>;
}

impl<T: Plain> FromFn<T> for DeviceBuffer<T> {
    fn from_fn_with<P: AsParameter>(
        len: usize,
        given: P,
        f: impl for<'a> Fn(InKernel<'a, P>, usize) -> T + Plain,
    ) -> Result<Self> {
        from_fn_with(len, given, f)
    }
}

/// A buffer whose element `i` is `Rng::new(seed, i).uniform()`.
pub fn uniform<F: Float>(len: usize, seed: u64) -> Result<DeviceBuffer<F>> {
    DeviceBuffer::from_fn(len, move |i| Rng::new(seed, i as u64).uniform())
}

/// A buffer whose element `i` is `Rng::new(seed, i).normal()`.
pub fn normal<F: Float>(len: usize, seed: u64) -> Result<DeviceBuffer<F>> {
    DeviceBuffer::from_fn(len, move |i| Rng::new(seed, i as u64).normal())
}
