//! What a tuner compares.

use crate::{DeviceBuffer, NdArray, Plain, Result, ViewMut};
use std::any::Any;

/// The outputs on which a [`Tuner`](super::Tuner)'s candidates must agree: a mutably borrowed buffer, view or array,
/// or a tuple of up to four of those.
#[diagnostic::on_unimplemented(
    message = "a tuner cannot compare `{Self}`",
    note = "pass `&mut buffer`, or a tuple of such borrows, whose elements are `PartialEq`"
)]
pub trait Results {
    #[doc(hidden)]
    type OnHost;

    #[doc(hidden)]
    fn fetch(&self) -> Result<Self::OnHost>;

    /// The numbers of the first output that differs, and of the element there.
    #[doc(hidden)]
    fn difference(a: &Self::OnHost, b: &Self::OnHost, tolerance: f64) -> Option<(usize, usize)>;
}

/// Its value, if it is a float.
fn float(element: &dyn Any) -> Option<f64> {
    fn of<F: Copy + Into<f64> + 'static>(element: &dyn Any) -> Option<f64> {
        element.downcast_ref().copied().map(F::into)
    }
    #[cfg(feature = "half")]
    if let Some(half) = of::<half::f16>(element).or(of::<half::bf16>(element)) {
        return Some(half);
    }
    of::<f32>(element).or(of::<f64>(element))
}

/// Floats may differ by `tolerance` times the largest finite one in `a`, as sums that cancel do.
fn first_difference<T: Plain + PartialEq>(a: &[T], b: &[T], tolerance: f64) -> Option<usize> {
    let largest = a
        .iter()
        .filter_map(|it| float(it))
        .filter(|it| it.is_finite())
        .fold(0.0, |most, it| it.abs().max(most));
    let is_near = |a: f64, b: f64| (a - b).abs() <= tolerance * largest || a.is_nan() && b.is_nan();
    let differ =
        |(a, b): (&T, &T)| a != b && !float(a).zip(float(b)).is_some_and(|(a, b)| is_near(a, b));
    a.iter().zip(b).position(differ).or((a.len() != b.len()).then_some(a.len().min(b.len())))
}

macro_rules! buffers {
    ($($type:ty $(where $N:ident)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Plain + PartialEq $(, const $N: usize)?> Results for &mut $type {
            type OnHost = Vec<T>;

            fn fetch(&self) -> Result<Vec<T>> {
                self.to_vec()
            }

            fn difference(a: &Vec<T>, b: &Vec<T>, tolerance: f64) -> Option<(usize, usize)> {
                Some((0, first_difference(a, b, tolerance)?))
            }
        }
    )*};
}

buffers!(DeviceBuffer<T>, ViewMut<'_, T>, NdArray<T, N> where N);

macro_rules! tuples {
    ($(($($R:ident $at:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($R: Results),*> Results for ($($R,)*) {
            type OnHost = ($($R::OnHost,)*);

            fn fetch(&self) -> Result<Self::OnHost> {
                Ok(($(self.$at.fetch()?,)*))
            }

            fn difference(a: &Self::OnHost, b: &Self::OnHost, tolerance: f64) -> Option<(usize, usize)> {
                None$(.or_else(|| Some(($at, $R::difference(&a.$at, &b.$at, tolerance)?.1))))*
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
}
