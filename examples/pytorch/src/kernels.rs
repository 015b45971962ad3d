//! The kernels. They know nothing of Python.

use crate::stored::Stored;
use ironwarp::{RowShare, prelude::*};
use num_traits::{Float, NumCast};

/// The mean of `term` over a row's columns, which a whole block works out together.
fn mean<T: Stored>(row: &RowShare<'_, T>, cols: usize, term: impl Fn(usize) -> T::Real) -> T::Real {
    block::reduce(row.columns().map(term).sum::<T::Real>(), |a, b| a + b) / real::<T>(cols as f64)
}

fn real<T: Stored>(value: f64) -> T::Real {
    NumCast::from(value).unwrap_or_else(Float::nan)
}

/// Divides each row by its root mean square, and multiplies each column by its weight.
#[kernel]
pub fn forward<T: Stored>(x: Strided<T, 2>, weight: Strided<T, 1>, eps: f64, y: OutBlockRows<T>) {
    let [_, cols] = x.shape();
    for (row, y) in y.each() {
        let x = |col| x[[row, col]].widen();
        let scale = (mean(&y, cols, |col| x(col) * x(col)) + real::<T>(eps)).sqrt().recip();
        y.each().for_each(|(col, y)| *y = T::narrow(x(col) * scale * weight[[col]].widen()));
    }
}

/// Gives the gradient of `x`, and each row's part in that of the weights.
#[kernel]
pub fn backward<T: Stored>(
    dy: Strided<T, 2>,
    x: Strided<T, 2>,
    weight: Strided<T, 1>,
    eps: f64,
    dx: OutBlockRows<T>,
    parts: OutBlockRows<T>,
) {
    let [_, cols] = x.shape();
    for (row, (dx, parts)) in (dx, parts).each() {
        let (x, dy) = (|col| x[[row, col]].widen(), |col| dy[[row, col]].widen());
        let weighted = |col| dy(col) * weight[[col]].widen();
        let scale = (mean(&dx, cols, |col| x(col) * x(col)) + real::<T>(eps)).sqrt().recip();
        let along = mean(&dx, cols, |col| weighted(col) * x(col)) * scale * scale;
        dx.each().for_each(|(col, dx)| *dx = T::narrow(scale * (weighted(col) - x(col) * along)));
        parts.each().for_each(|(col, part)| *part = T::narrow(dy(col) * x(col) * scale));
    }
}

/// Picks a row of the table for each index. It panics if there is no such row.
#[kernel]
pub fn pick_rows(table: Strided<f32, 2>, indices: &[i32], picked: Out2<f32>) {
    for ([row, col], picked) in picked.each() {
        *picked = table[[indices[row] as usize, col]];
    }
}
