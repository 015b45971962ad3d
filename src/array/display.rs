//! Prints arrays as the `ndarray` crate does.

use super::{NdArray, NdView, NdViewMut};
use crate::{Plain, Result};
use ironwarp_host::expansion::Layout;
use std::fmt::{self, Display, Formatter, Write};

/// An array with this many elements is abridged.
const MANY: usize = 500;

/// The most indices that are shown of each of the last two axes, and of any other.
const LIMITS: [usize; 2] = [11, 6];

/// The indices that are shown of an axis, with `None` for those that are left out.
fn shown(extent: usize, limit: usize) -> Vec<Option<usize>> {
    if extent <= limit {
        return (0..extent).map(Some).collect();
    }
    let edge = limit / 2;
    (0..edge).map(Some).chain([None]).chain((extent - edge..extent).map(Some)).collect()
}

/// Copies the elements at those indices to the host, a run of neighbours at a time. It needs no kernel.
fn fetch<T: Plain, const N: usize>(
    view: &NdView<'_, T, N>,
    axes: &[Vec<Option<usize>>],
) -> Result<Vec<T>> {
    let Layout { first, strides, .. } = view.layout();
    let mut places = vec![first];
    for (indices, stride) in axes.iter().zip(strides) {
        let along = |start: usize| {
            indices
                .iter()
                .flatten()
                .map(move |index| start.wrapping_add_signed(stride * index.cast_signed()))
        };
        places = places.into_iter().flat_map(along).collect();
    }
    let mut sorted = places.clone();
    sorted.sort_unstable();
    sorted.dedup();
    let mut elements = Vec::new();
    for run in sorted.chunk_by(|a, b| a + 1 == *b) {
        elements.extend(view.elements().slice(run[0]..run[0] + run.len()).to_vec()?);
    }
    Ok(places.iter().map(|place| elements[sorted.partition_point(|it| it < place)]).collect())
}

fn write_nested<T: Display>(
    f: &mut Formatter<'_>,
    axes: &[Vec<Option<usize>>],
    depth: usize,
    elements: &mut impl Iterator<Item = T>,
) -> fmt::Result {
    let Some(indices) = axes.get(depth) else {
        return elements.next().ok_or(fmt::Error)?.fmt(f);
    };
    let separator = match axes.len() - depth - 1 {
        0 => ", ".into(),
        inner => format!(",{}{}", "\n".repeat(inner), " ".repeat(depth + 1)),
    };
    f.write_char('[')?;
    for (count, index) in indices.iter().enumerate() {
        f.write_str(if count == 0 { "" } else { &separator })?;
        match index {
            Some(_) => write_nested(f, axes, depth + 1, elements)?,
            None => f.write_str("...")?,
        }
    }
    f.write_char(']')
}

/// It waits for the elements, and copies only those that it shows. With `{:#}` it shows all. If they cannot be read, it
/// shows the error.
impl<T: Plain + Display, const N: usize> Display for NdView<'_, T, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let shape = self.shape();
        if shape.contains(&0) {
            return write!(f, "{}{}", "[".repeat(N), "]".repeat(N));
        }
        let is_whole = f.alternate() || shape.into_iter().fold(1, usize::saturating_mul) < MANY;
        let limit = |axis| if is_whole { usize::MAX } else { LIMITS[usize::from(axis + 2 < N)] };
        let axes = Vec::from_iter((0..N).map(|axis| shown(shape[axis], limit(axis))));
        match fetch(self, &axes) {
            Ok(elements) => write_nested(f, &axes, 0, &mut elements.into_iter()),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

macro_rules! through_a_view {
    ($($type:ty),*) => {$(
        /// As an [`NdView`] is shown.
        impl<T: Plain + Display, const N: usize> Display for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                self.view().fmt(f)
            }
        }
    )*};
}

through_a_view!(NdArray<T, N>, NdViewMut<'_, T, N>);

macro_rules! described {
    ($($name:ident $(<$life:lifetime>)? |$it:ident| $view:expr;)*) => {$(
        /// Shows the shape, the strides and the device, and does not read the elements.
        impl<T: Plain, const N: usize> fmt::Debug for $name<$($life,)? T, N> {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let ($it, mut fields) = (self, f.debug_struct(stringify!($name)));
                let view = $view;
                fields.field("shape", &view.shape()).field("strides", &view.strides()).field("gpu", &view.gpu()).finish()
            }
        }
    )*};
}

described! {
    NdArray |array| array.view();
    NdView<'_> |view| view;
    NdViewMut<'_> |view| view.view();
}
