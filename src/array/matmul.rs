//! Matrix products.

use super::{Expression, MatrixElement, NdArray, NdView, shape::Shape};
use crate::{ArrayError, DeviceBuffer, Result};
use ironwarp_host::neighbours::matmul::{Matrices, multiply};

/// Calls `body` with the matrices, which are copied first only if they must be.
fn with_matrices<T: MatrixElement, R>(
    view: NdView<'_, T, 3>,
    body: impl FnOnce(Matrices<'_, T>) -> Result<R>,
) -> Result<R> {
    if let Some(matrices) = Matrices::new(view.0) {
        return body(matrices);
    }
    let (copy, reason) = (view.eval()?, "cuBLAS takes extents of under 2³¹");
    body(
        Matrices::new(copy.view().0)
            .ok_or(ArrayError::TooLarge { shape: view.shape().into(), reason })?,
    )
}

/// Holds if `matmul` takes these ranks, and gives one with `N` axes.
#[diagnostic::on_unimplemented(
    message = "`matmul` cannot multiply arrays of these ranks",
    note = "it takes two matrices, a matrix and a vector, or a batch of matrices (3 axes) and a matrix or another batch"
)]
pub trait Multiplies<const N: usize> {}

impl Multiplies<1> for ([usize; 2], [usize; 1]) {}
impl Multiplies<2> for ([usize; 2], [usize; 2]) {}
impl Multiplies<3> for ([usize; 2], [usize; 3]) {}
impl Multiplies<3> for ([usize; 3], [usize; 2]) {}
impl Multiplies<3> for ([usize; 3], [usize; 3]) {}

impl<T: MatrixElement, const N: usize> NdView<'_, T, N> {
    /// See [`NdArray::matmul`].
    pub fn matmul<'r, const M: usize, const OUT: usize>(
        self,
        right: impl Into<NdView<'r, T, M>>,
    ) -> Result<NdArray<T, OUT>>
    where
        ([usize; N], [usize; M]): Multiplies<OUT>,
    {
        let right = right.into();
        let [count, rows, inner] = Shape::new(self.shape()).extents();
        let [other_count, first, second] = Shape::new(right.shape()).extents();
        // A vector is a column.
        let (other_inner, cols) = if M == 1 { (second, 1) } else { (first, second) };
        let joint = Shape::new([count]).join(Shape::new([other_count]));
        let Some([count]) = joint.ok().filter(|_| inner == other_inner).map(Shape::extents) else {
            return Err(ArrayError::Product {
                left: self.shape().into(),
                right: right.shape().into(),
            }
            .into());
        };
        let shape = if M == 1 { Shape::new([rows]) } else { Shape::new([count, rows, cols]) };
        let products = self.gpu().scope(|| match shape.count()? {
            len if len == 0 || inner == 0 => DeviceBuffer::zeroed(len),
            _ => {
                let left = self.broadcast([count, rows, inner])?;
                let right =
                    right.reshape([other_count, inner, cols])?.broadcast([count, inner, cols])?;
                with_matrices(left, |left| with_matrices(right, |right| multiply(left, right)))
            }
        })?;
        NdArray::from_buffer(shape.extents(), products)
    }
}

impl<T: MatrixElement, const N: usize> NdArray<T, N> {
    /// The product of a matrix with a matrix or a vector. The first of three axes is a batch, and broadcasts.
    ///
    /// `right` is a borrowed array or a view. A transposed or sliced one is not copied.
    pub fn matmul<'r, const M: usize, const OUT: usize>(
        &self,
        right: impl Into<NdView<'r, T, M>>,
    ) -> Result<NdArray<T, OUT>>
    where
        ([usize; N], [usize; M]): Multiplies<OUT>,
    {
        self.view().matmul(right)
    }
}
