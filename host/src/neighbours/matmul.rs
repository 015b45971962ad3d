//! Matrix products: by cuBLAS on a GPU, and by ndarray elsewhere.

use super::library::{self, Library};
use crate::{
    buffer::{DeviceBuffer, Layout, StridedView},
    error::{ArrayError, Error, Result},
    gpu::Gpu,
    locks::lock,
    memory::Mode,
};
use cudarc::cublas::{
    result::{self, CublasError},
    sys::{self, cublasComputeType_t as Precision, cublasOperation_t as Orientation, cudaDataType},
};
use ironwarp_device::Element;
use ndarray::{ArrayView2, LinalgScalar, ShapeBuilder};
use std::{
    ptr,
    sync::{LazyLock, Mutex},
};

static CUBLAS: Library = Library {
    name: "cuBLAS",
    package: "nvidia-cublas",
    // SAFETY: NVIDIA's library is safe to initialise.
    is_present: LazyLock::new(|| unsafe { sys::is_culib_present() }),
};

mod sealed {
    pub trait Typed: super::LinalgScalar {
        const TYPES: (super::cudaDataType, super::Precision);
    }
}

/// What matrices can be multiplied in: `f32` or `f64`.
#[diagnostic::on_unimplemented(message = "`matmul` takes `f32` or `f64`, and not `{Self}`")]
pub trait MatrixElement: sealed::Typed + Element {}

impl MatrixElement for f32 {}
impl MatrixElement for f64 {}

impl sealed::Typed for f32 {
    const TYPES: (cudaDataType, Precision) =
        (cudaDataType::CUDA_R_32F, Precision::CUBLAS_COMPUTE_32F);
}

impl sealed::Typed for f64 {
    const TYPES: (cudaDataType, Precision) =
        (cudaDataType::CUDA_R_64F, Precision::CUBLAS_COMPUTE_64F);
}

/// A batch of matrices, each of whose rows or columns has no gaps.
#[derive(Clone, Copy)]
pub struct Matrices<'a, T> {
    view: StridedView<'a, T, 3>,
    is_row_major: bool,
    /// From one of those rows or columns to the next.
    pitch: i32,
    /// From one matrix to the next.
    stride: usize,
}

impl<'a, T: MatrixElement> Matrices<'a, T> {
    /// `None` if cuBLAS could not follow its strides.
    pub fn new(view: StridedView<'a, T, 3>) -> Option<Self> {
        let Layout { shape, strides, .. } = view.layout;
        // An axis with one index may have any stride.
        let stride = |axis: usize, any: usize| match shape[axis] {
            0 | 1 => Some(any),
            _ => usize::try_from(strides[axis]).ok(),
        };
        let pitch = |outer, inner| {
            let pitch = stride(outer, shape[inner]).filter(|&it| it >= shape[inner])?;
            pitch.try_into().ok().filter(|_| stride(inner, 1) == Some(1))
        };
        let (is_row_major, pitch) =
            pitch(1, 2).map(|it| (true, it)).or(pitch(2, 1).map(|it| (false, it)))?;
        Some(Self { view, is_row_major, pitch, stride: stride(0, 0)? })
    }

    /// One of them, given a copy of the elements.
    fn on_host<'e>(&self, elements: &'e [T], index: usize) -> ArrayView2<'e, T> {
        let ([_, rows, cols], pitch) = (self.view.layout.shape, self.pitch as usize);
        let shape = (rows, cols).strides(if self.is_row_major { (pitch, 1) } else { (1, pitch) });
        ArrayView2::from_shape(shape, &elements[index * self.stride..])
            .expect("a view is within its elements")
    }

    /// cuBLAS reads by columns, so it computes the product's transpose, from the transposes.
    fn orientation(&self) -> Orientation {
        if self.is_row_major { Orientation::CUBLAS_OP_N } else { Orientation::CUBLAS_OP_T }
    }
}

struct Handle(Gpu, sys::cublasHandle_t);

// SAFETY: cuBLAS lets any one thread at a time use it.
unsafe impl Send for Handle {}

fn failure(CublasError(status): CublasError) -> Error {
    Error::Neighbour { library: CUBLAS.name, description: format!("{status:?}") }
}

/// The row-major product of each pair, on the current device. The batches must be as long, and none may be empty.
pub fn multiply<T: MatrixElement>(
    left: Matrices<'_, T>,
    right: Matrices<'_, T>,
) -> Result<DeviceBuffer<T>> {
    library::check_not_capturing()?;
    let (shapes @ [[count, rows, inner], [_, _, cols]], gpu) =
        ([left.view.layout.shape, right.view.layout.shape], Gpu::current()?);
    assert!(shapes[1] == [count, inner, cols] && !shapes.as_flattened().contains(&0));
    let [Ok(batch), Ok(m), Ok(k), Ok(n)] = [count, rows, inner, cols].map(i32::try_from) else {
        let reason = "cuBLAS takes extents of under 2³¹";
        return Err(ArrayError::TooLarge { shape: vec![count, rows, inner, cols], reason }.into());
    };
    let (a, b) = (left.view.elements.span(), right.view.elements.span());
    let mut out = DeviceBuffer::<T>::unspecified((count * rows).saturating_mul(cols))?;
    if library::is_on_cpu(gpu) {
        b.allocation.check_use(gpu, Mode::Read)?;
        let (a, b) = (left.view.elements.to_vec()?, right.view.elements.to_vec()?);
        let product = |index| left.on_host(&a, index).dot(&right.on_host(&b, index));
        out.copy_from(
            &Vec::from_iter((0..count).flat_map(product)),
            &crate::stream::Stream::current()?,
        )?;
        return Ok(out);
    }
    CUBLAS.check_present()?;
    static HANDLES: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
    let (c, (element, precision), [alpha, beta]) = (out.span(), T::TYPES, &[T::one(), T::zero()]);
    library::compute(&[(a, Mode::Read), (b, Mode::Read), (c, Mode::Write)], |stream| {
        let mut handles = lock(&HANDLES);
        let handle = match handles.iter().find(|it| it.0 == gpu) {
            Some(handle) => handle.1,
            None => handles.push_mut(Handle(gpu, result::create_handle().map_err(failure)?)).1,
        };
        // SAFETY: each matrix is within its span, and starts there as no stride that it uses is negative.
        #[rustfmt::skip]
        let queued = unsafe {
            result::set_stream(handle, stream.cast()).and_then(|()| result::gemm_strided_batched_ex(
                handle, right.orientation(), left.orientation(), n, m, k, ptr::from_ref(alpha).cast(),
                b.address().as_pointer(), element, right.pitch, right.stride as i64,
                a.address().as_pointer(), element, left.pitch, left.stride as i64, ptr::from_ref(beta).cast(),
                c.address().as_pointer(), element, n, i64::from(m) * i64::from(n),
                batch, precision, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            ))
        };
        queued.map_err(failure)
    })?;
    Ok(out)
}
