//! DLPack, by which PyTorch, CuPy, JAX and NumPy share tensors with no copy.
//!
//! On the simulator, whose memory is the host's, tensors come and go as the CPU's.

mod export;
mod import;
mod raw;
pub(super) mod retention;
mod scalar;

pub use raw::{DLManagedTensor, DLManagedTensorVersioned, Managed};
pub use scalar::Scalar;

pub(super) use import::Trust;
pub(super) use scalar::type_name;

use super::{loan::Loan, untyped::Bytes};
use crate::{
    buffer::{Layout, Shaped, ShapedMut, StridedView, StridedViewMut, View, ViewMut},
    error::{Error, Result, TensorError},
    gpu::Gpu,
    stream::Stream,
};
use raw::DataType;
use scalar::data_type;
use smallvec::SmallVec;
use std::{fmt, ptr::NonNull};

type Axes<T> = SmallVec<[T; 4]>;

fn is_row_major(shape: &[usize], strides: &[isize]) -> bool {
    // An axis with one index never uses its stride.
    let step = |dense: isize, (&extent, &stride): (&usize, &isize)| {
        (extent == 1 || stride == dense).then(|| dense.saturating_mul(extent as isize))
    };
    shape.contains(&0) || shape.iter().zip(strides).rev().try_fold(1, step).is_some()
}

fn check_row_major(shape: &[usize], strides: &[isize]) -> Result<()> {
    if is_row_major(shape, strides) {
        return Ok(());
    }
    let strides = strides.iter().map(|&stride| stride as i64).collect();
    Err(TensorError::Strides { strides, shape: shape.into() }.into())
}

/// How the owner of a borrowed tensor may reuse its memory, which decides when it is told that we have done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reuse {
    /// Only after what the stream then holds, so it is told at once.
    #[cfg_attr(not(feature = "pyo3"), allow(dead_code))]
    InStreamOrder,
    /// For anything, so it is told once our work has ended.
    Freely,
}

/// Whether a tensor may be written, or why not.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Write,
    ReadOnly,
    #[cfg_attr(not(feature = "pyo3"), allow(dead_code))]
    NeedsGradient,
}

/// Another library's tensor. Its owner is told once it has been dropped, and the work that uses it has ended.
///
/// Dropping it waits for that work, unless it came from [`from_raw_on`](Self::from_raw_on).
pub struct Tensor {
    loan: Option<(Loan, Reuse)>,
    bytes: Bytes,
    data_type: DataType,
    shape: Axes<usize>,
    strides: Axes<isize>,
    /// Where the element whose indices are all 0 is among the `len` from the lowest to the highest.
    first: usize,
    len: usize,
    access: Access,
}

impl Tensor {
    /// Takes over a tensor, even if it then fails. That must be row-major with no gaps, and on a device.
    ///
    /// # Safety
    ///
    /// The tensor must be valid and have no other consumer. The producer's work on it must be ordered with
    /// ours, as it is if both use the stream that was given to `__dlpack__`.
    pub unsafe fn from_raw<M: Managed>(managed: NonNull<M>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let tensor = unsafe { Self::from_raw_strided(managed) }?;
        check_row_major(&tensor.shape, &tensor.strides).map(|()| tensor)
    }

    /// The same for a tensor with any strides, which [`strided`](Self::strided) follows.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_strided<M: Managed>(managed: NonNull<M>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::take_over(managed, Gpu::current, Trust::AskDriver) }
    }

    /// The same for a tensor that its owner uses on `stream`. Nothing then waits, not even dropping it.
    ///
    /// Work on it follows what the stream holds now, and once it is dropped the stream follows that work. The
    /// owner may let go of the tensor at once, as its deleter is called only later, and on any thread. If the
    /// stream is being captured, that is once the graph has been destroyed.
    ///
    /// # Safety
    ///
    /// The tensor must be valid and have no other consumer. The owner's other work on it must be on `stream`,
    /// or ordered with that.
    pub unsafe fn from_raw_on<M: Managed>(managed: NonNull<M>, stream: &Stream) -> Result<Self> {
        // SAFETY: the caller's promise.
        stream.gpu().scope(|| unsafe { Self::from_raw_strided(managed) })?.on(stream, Reuse::Freely)
    }

    /// Makes a new tensor a loan.
    pub(super) fn on(mut self, stream: &Stream, reuse: Reuse) -> Result<Self> {
        self.loan = Some((Loan::start(self.bytes.span(), stream)?, reuse));
        Ok(self)
    }

    /// Has work on any stream follow what `stream` holds now.
    #[cfg(feature = "pyo3")]
    pub(super) fn after(self, stream: &Stream) -> Result<Self> {
        super::loan::take_turn(stream, (self.bytes.span(), crate::memory::Mode::Write))
            .map(|()| self)
    }

    /// The extent of each axis, slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The same, if it has `RANK` axes.
    pub fn extents<const RANK: usize>(&self) -> Result<[usize; RANK]> {
        Ok(self.layout()?.shape)
    }

    /// The device that holds it.
    pub fn gpu(&self) -> Gpu {
        self.bytes.span().allocation.gpu
    }

    #[cfg(feature = "pyo3")]
    pub(super) fn is_row_major(&self) -> bool {
        is_row_major(&self.shape, &self.strides)
    }

    /// Whether its elements are `T`s.
    pub fn holds<T: Scalar>(&self) -> bool {
        self.data_type == data_type::<T>()
    }

    /// The error for work that needs elements of one of these other types.
    pub(super) fn wrong_type(&self, expected: &[String]) -> Error {
        TensorError::Type { expected: expected.join(" or "), found: self.data_type.to_string() }
            .into()
    }

    #[cfg(feature = "pyo3")]
    pub(super) fn set_access(&mut self, access: Access) {
        self.access = access;
    }

    /// All of its elements, which must be aligned `T`s in row-major order.
    pub fn view<T: Scalar>(&self) -> Result<View<'_, T>> {
        check_row_major(&self.shape, &self.strides).and(self.reach())
    }

    /// The elements from its lowest to its highest.
    fn reach<T: Scalar>(&self) -> Result<View<'_, T>> {
        if !self.holds::<T>() {
            return Err(self.wrong_type(&[type_name::<T>()]));
        }
        self.bytes.view(0, self.len)
    }

    /// The same to write, unless the tensor is read-only.
    pub fn view_mut<T: Scalar>(&mut self) -> Result<ViewMut<'_, T>> {
        self.check_writable().and(self.view()).map(View::exclusive)
    }

    /// Its elements with their shape, which must have `RANK` axes.
    pub fn shaped<T: Scalar, const RANK: usize>(&self) -> Result<Shaped<'_, T, RANK>> {
        self.view()?.shaped(self.layout()?.shape)
    }

    /// The same to write, unless the tensor is read-only.
    pub fn shaped_mut<T: Scalar, const RANK: usize>(&mut self) -> Result<ShapedMut<'_, T, RANK>> {
        self.check_writable().and(self.shaped()).map(ShapedMut::exclusive)
    }

    /// Its elements with their shape and strides, which must have `RANK` axes.
    pub fn strided<T: Scalar, const RANK: usize>(&self) -> Result<StridedView<'_, T, RANK>> {
        StridedView::arranged(self.reach()?, self.layout()?)
    }

    /// The same to write, unless the tensor is read-only.
    pub fn strided_mut<T: Scalar, const RANK: usize>(
        &mut self,
    ) -> Result<StridedViewMut<'_, T, RANK>> {
        self.check_writable().and(self.strided()).map(StridedViewMut::exclusive)
    }

    fn layout<const RANK: usize>(&self) -> Result<Layout<RANK>> {
        match (self.shape().try_into(), self.strides[..].try_into()) {
            (Ok(shape), Ok(strides)) => Ok(Layout { first: self.first, shape, strides }),
            _ => Err(TensorError::Rank { expected: RANK, found: self.shape.len() }.into()),
        }
    }

    fn check_writable(&self) -> Result<()> {
        match self.access {
            Access::Write => Ok(()),
            Access::ReadOnly => Err(TensorError::ReadOnly.into()),
            Access::NeedsGradient => Err(TensorError::NeedsGradient.into()),
        }
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        if let Some((loan, Reuse::Freely)) = self.loan.take() {
            let stream = loan.stream.share();
            drop(loan);
            retention::keep(&stream, self.bytes.span().bytes, Box::new(self.bytes.clone()));
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} {:?} on {})", self.data_type, self.shape, self.gpu())
    }
}
