//! DLPack, by which PyTorch, CuPy, JAX and NumPy share tensors with no copy.
//!
//! On the simulator, whose memory is the host's, tensors come and go as the CPU's.

mod export;
mod raw;
pub(super) mod retention;

pub use raw::{DLManagedTensor, DLManagedTensorVersioned, Managed};

use super::{
    loan::Loan,
    untyped::{Bytes, Device, malformed},
};
use crate::{
    backend::{Address, MemoryKind},
    buffer::{Layout, Shaped, ShapedMut, StridedView, StridedViewMut, View, ViewMut, layout},
    error::{Error, Result, TensorError},
    gpu::Gpu,
    memory::foreign,
    stream::Stream,
};
use ironwarp_device::{
    Element,
    tensor::{E4m3, E5m2},
};
use raw::{DataType, Description, Owned};
use smallvec::SmallVec;
use std::{fmt, ptr::NonNull, slice, sync::Arc};

mod sealed {
    pub trait Scalar {
        /// DLPack's code for its kind of number.
        const CODE: u8;
    }
}

/// An element type that DLPack has: an integer or a float, those of 8 bits included, and with the `half` feature that crate's.
pub trait Scalar: sealed::Scalar + Element {}

macro_rules! scalars {
    ($($code:ident: $($type:ty),*;)*) => {$($(
        impl Scalar for $type {}

        impl sealed::Scalar for $type {
            const CODE: u8 = DataType::$code;
        }
    )*)*};
}

scalars! {
    INT: i8, i16, i32, i64;
    UINT: u8, u16, u32, u64;
    FLOAT: f32, f64;
    E4M3: E4m3;
    E5M2: E5m2;
}

#[cfg(feature = "half")]
scalars! {
    FLOAT: half::f16;
    BFLOAT: half::bf16;
}

fn data_type<T: Scalar>() -> DataType {
    DataType { code: T::CODE, bits: 8 * size_of::<T>() as u8, lanes: 1 }
}

/// What NumPy, PyTorch and JAX call it.
pub(super) fn type_name<T: Scalar>() -> String {
    data_type::<T>().to_string()
}

type Axes<T> = SmallVec<[T; 4]>;

fn row_major(shape: &[usize]) -> Axes<isize> {
    let stride = |axis: usize| {
        shape[axis + 1..].iter().fold(1_isize, |it, &extent| it.saturating_mul(extent as isize))
    };
    (0..shape.len()).map(stride).collect()
}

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

/// Whether a tensor's description is checked against what the driver knows of its memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    AskDriver,
    /// That is quicker, and allows memory that a graph has yet to allocate.
    #[cfg_attr(not(feature = "pyo3"), allow(dead_code))]
    Producer,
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

    /// If it is on the CPU, it is for the device that `for_cpu` gives.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub(super) unsafe fn take_over<M: Managed>(
        managed: NonNull<M>,
        for_cpu: fn() -> Result<Gpu>,
        trust: Trust,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let owner = unsafe { Owned::new(managed) };
        let (
            Description { data, device, rank, data_type, shape, strides, byte_offset },
            is_read_only,
        ) = owner.describe()?;
        let rank = usize::try_from(rank)
            .map_err(|_| malformed("a tensor has a negative number of axes"))?;
        // SAFETY: each is null, or has a number for each axis.
        let [shape, strides] = [shape, strides]
            .map(|it| (!it.is_null()).then(|| unsafe { slice::from_raw_parts(it, rank) }));
        let shape = shape
            .or((rank == 0).then_some(&[]))
            .and_then(|it| it.iter().map(|&extent| extent.try_into().ok()).collect());
        let shape: Axes<usize> =
            shape.ok_or_else(|| malformed("a tensor's shape is missing or negative"))?;
        // CuPy divides a negative stride's bytes as an unsigned number. This gives the same addresses.
        let size = isize::from(data_type.bits / 8).max(1);
        let signed = |&stride: &i64| (stride as isize).wrapping_mul(size) / size;
        let strides =
            strides.map_or_else(|| row_major(&shape), |it| it.iter().map(signed).collect());
        let (overflow, bits) = (
            || malformed("a tensor's size overflows"),
            usize::from(data_type.bits) * usize::from(data_type.lanes),
        );
        // From the middle, there is room to reach either way.
        const MIDDLE: usize = usize::MAX / 2;
        let reach = layout::reach(MIDDLE, &shape, &strides).ok_or_else(overflow)?;
        let (first, len) = (if reach.is_empty() { 0 } else { MIDDLE - reach.start }, reach.len());
        let bytes = len.checked_mul(bits).ok_or_else(overflow)?.div_ceil(8);
        let start =
            data.wrapping_byte_add(byte_offset as usize).wrapping_byte_sub(first * bits / 8);
        let (start, owner) = (Address::of(start), Box::new(owner));
        if data.is_null() && bytes != 0 {
            return Err(malformed("a tensor has elements but no memory"));
        }
        let gpu = if device.kind == Device::CPU { for_cpu() } else { device.find() }?;
        let is_trusted = match device.kind {
            Device::CPU => gpu.is_simulated(),
            _ => trust == Trust::Producer && device == Device::new(gpu, MemoryKind::Device),
        };
        let bytes = if is_trusted {
            // SAFETY: the caller's promise, and the allocation keeps the owner.
            let (share, owner) = unsafe { foreign::adopt_unchecked(gpu, start, bytes, owner) }?;
            Bytes::new(share.span(), Arc::new(owner))
        } else if device.kind == Device::CPU && gpu.is_emulated() {
            // It exports its own memory as the CPU's, and can use no other.
            Bytes::adopt(Device::new(gpu, MemoryKind::Device), start, bytes, owner)?
        } else {
            Bytes::adopt(device, start, bytes, owner)?
        };
        let access = if is_read_only { Access::ReadOnly } else { Access::Write };
        Ok(Self { loan: None, bytes, data_type, shape, strides, first, len, access })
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
