//! The methods of arrays, views and expressions that run a kernel, besides those of `Expression`.

use super::{
    Expression, Lazy, NdArray, NdView, NdViewMut, Operand,
    formula::{Map, Walk},
    kernels::{Overwrite, Update, assign, evaluate},
    node::Node,
    shape::MAX_RANK,
};
use crate::{Plain, Result};
use std::array;

impl<T: Plain, const N: usize> NdArray<T, N> {
    /// An array of `f` of each position, on the current device.
    pub fn from_fn(shape: [usize; N], f: impl Fn([usize; N]) -> T + Plain) -> Result<Self> {
        let indices: (_, _, _, _, _, _) = array::from_fn(Walk::along).into();
        let at_position = move |indices: (usize, usize, usize, usize, usize, usize)| {
            let padded: [usize; MAX_RANK] = indices.into();
            f(array::from_fn(|axis| padded[MAX_RANK - N + axis]))
        };
        evaluate(Map(indices, at_position), shape)
    }

    /// Sets each element to its item of `source`, which may be a scalar, and is broadcast to this shape.
    pub fn assign(&mut self, source: impl Operand<T>) -> Result<()> {
        self.view_mut().assign(source)
    }

    /// Calls `f` with each element and its item of `source`, which may be a scalar, and is broadcast to this shape.
    pub fn update<U: Plain>(
        &mut self,
        source: impl Operand<U>,
        f: impl Fn(&mut T, U) + Plain,
    ) -> Result<()> {
        self.view_mut().update(source, f)
    }
}

impl<T: Plain, const N: usize> NdViewMut<'_, T, N> {
    /// See [`NdArray::assign`].
    pub fn assign(&mut self, source: impl Operand<T>) -> Result<()> {
        assign(self.view_mut(), source.into_node(), Overwrite)
    }

    /// See [`NdArray::update`].
    pub fn update<U: Plain>(
        &mut self,
        source: impl Operand<U>,
        f: impl Fn(&mut T, U) + Plain,
    ) -> Result<()> {
        assign(self.view_mut(), source.into_node(), Update(f))
    }
}

impl<T: Plain, const N: usize> NdView<'_, T, N> {
    /// Copies the elements to the host in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_buffer().map_or_else(|| self.eval()?.to_vec(), |buffer| buffer.to_vec())
    }
}

impl<E: Node<Item = T>, T: Plain, const N: usize> Lazy<E, T, [usize; N]> {
    /// The shape that its operands broadcast to. It fails if there is none.
    pub fn shape(&self) -> Result<[usize; N]> {
        Ok(Operand::<T>::into_node(self).shape()?.extents())
    }

    /// Computes the items, and copies them to the host in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.eval()?.to_vec()
    }
}
