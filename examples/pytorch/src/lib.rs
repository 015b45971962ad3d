//! Python functions that run Rust kernels on the tensors of PyTorch, CuPy, JAX or NumPy.

mod kernels;
mod stored;

use half::{bf16, f16};
use ironwarp::{
    array::NdViewMut,
    prelude::*,
    python::{self, Tensor, dispatch},
    tensor::E4m3,
};
use kernels::{backward, forward, pick_rows};
use pyo3::prelude::*;

/// Normalises each row of a matrix by its root mean square.
#[pyfunction]
fn rms_norm<'py>(x: Tensor<'py>, weight: Tensor<'py>, eps: f64) -> PyResult<Tensor<'py>> {
    weight.check_shape(&x.extents::<2>()?[1..])?;
    let mut y = x.empty_like()?;
    dispatch!(x, T in [f64, f32, f16, bf16, E4m3] =>
        launch!(forward::<T>(&x.strided()?, &weight.strided()?, eps, &mut y.shaped_mut()?)))?;
    Ok(y)
}

type Pair<'py> = (Tensor<'py>, Tensor<'py>);

/// The gradient of `x`, and a matrix whose rows add up to that of `weight`.
#[pyfunction]
fn rms_norm_backward<'py>(
    dy: Tensor<'py>,
    x: Tensor<'py>,
    weight: Tensor<'py>,
    eps: f64,
) -> PyResult<Pair<'py>> {
    weight.check_shape(&x.extents::<2>()?[1..]).and(dy.check_shape(x.shape()))?;
    let (mut dx, mut parts) = (x.empty_like()?, x.empty_like()?);
    dispatch!(x, T in [f64, f32, f16, bf16] => launch!(backward::<T>(
        &dy.strided()?, &x.strided()?, &weight.strided()?, eps, &mut dx.shaped_mut()?, &mut parts.shaped_mut()?)))?;
    Ok((dx, parts))
}

/// The rows of `table` that have these indices.
#[pyfunction]
fn lookup<'py>(table: Tensor<'py>, indices: Tensor<'py>) -> PyResult<Tensor<'py>> {
    let ([_, cols], [rows]) = (table.extents()?, indices.extents()?);
    let mut picked = table.new_empty(&[rows, cols])?;
    launch!(pick_rows(&table.strided()?, &indices.view()?, &mut picked.shaped_mut()?))?;
    Ok(picked)
}

/// Subtracts from each row of a matrix its greatest element, in place. Arrays need no kernel of ours.
#[pyfunction]
fn subtract_max_(mut x: Tensor<'_>) -> PyResult<()> {
    let mut x = NdViewMut::<f32, 2>::from_dlpack(&mut x)?;
    let greatest = x.view().max_axis(1)?;
    Ok(x.update(&greatest, |x, greatest| *x -= greatest)?)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(rms_norm, module)?)?;
    module.add_function(wrap_pyfunction!(rms_norm_backward, module)?)?;
    module.add_function(wrap_pyfunction!(lookup, module)?)?;
    module.add_function(wrap_pyfunction!(subtract_max_, module)?)?;
    python::add_to(module)
}
