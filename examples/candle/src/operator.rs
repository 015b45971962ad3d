//! A custom operator for candle, with one kernel for its CUDA tensors and its CPU tensors.

use candle_core::{CpuStorage, CustomOp1, Error, Layout, Result, Shape};
use ironwarp::{View, ViewMut, prelude::*};

#[kernel]
fn softmax(x: Strided<f32, 2>, y: OutWarpRows<f32>) {
    for (row, y) in y.each() {
        let mine = || y.columns().map(|col| x[[row, col]]);
        let greatest = warp::reduce(mine().fold(f32::NEG_INFINITY, f32::max), f32::max);
        let total = warp::sum(mine().map(|x| (x - greatest).exp()).sum::<f32>());
        y.each().for_each(|(col, y)| *y = (x[[row, col]] - greatest).exp() / total);
    }
}

/// The softmax of each row of an `f32` matrix, which may have any strides.
pub struct Softmax;

/// Where a matrix is in its storage.
struct Matrix {
    start: usize,
    shape: [usize; 2],
    strides: [usize; 2],
}

impl Matrix {
    fn new(layout: &Layout) -> Result<Self> {
        let (shape, strides) = (layout.shape().dims2()?.into(), layout.stride());
        Ok(Self { start: layout.start_offset(), shape, strides: [strides[0], strides[1]] })
    }

    fn launch(&self, storage: View<'_, f32>, mut y: ViewMut<'_, f32>) -> ironwarp::Result<()> {
        let x = storage.slice(self.start..).strided(self.shape, self.strides)?;
        launch!(softmax(&x, &mut y.shaped_mut(self.shape)?))
    }
}

impl CustomOp1 for Softmax {
    fn name(&self) -> &'static str {
        "ironwarp-softmax"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (x, matrix) = (storage.as_slice::<f32>()?, Matrix::new(layout)?);
        let simulate = || {
            let mut y = DeviceBuffer::unspecified(layout.shape().elem_count())?;
            matrix.launch(DeviceBuffer::from_slice(x)?.slice(..), y.slice_mut(..))?;
            y.to_vec()
        };
        let y = ironwarp::simulator().and_then(|it| it.scope(simulate)).map_err(Error::wrap)?;
        Ok((CpuStorage::F32(y), layout.shape().clone()))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        storage: &candle_core::CudaStorage,
        layout: &Layout,
    ) -> Result<(candle_core::CudaStorage, Shape)> {
        let (x, matrix, device) =
            (storage.as_cuda_slice::<f32>()?, Matrix::new(layout)?, &storage.device);
        // SAFETY: the kernel writes every element.
        let mut y = unsafe { device.alloc::<f32>(layout.shape().elem_count()) }?;
        ironwarp::cudarc::scope(&device.cuda_stream(), |scope| {
            matrix.launch(scope.view(x)?, scope.view_mut(&mut y)?)
        })
        .map_err(Error::wrap)?;
        Ok((candle_core::CudaStorage::wrap_cuda_slice(y, device.clone()), layout.shape().clone()))
    }
}
