//! The types that kernels take.

/// An output: a buffer that a kernel writes, in which each element belongs to one thread.
///
/// ```
/// use ironwarp::prelude::*;
///
/// #[kernel]
/// fn sign(owners: Out<usize>) {
///     for (_index, owner) in owners.each() {
///         *owner = thread::index();
///     }
/// }
///
/// let mut owners = [0; 7];
/// launch!(sign[1, 3](&mut owners))?;
/// assert_eq!(owners, [0, 1, 2, 0, 1, 2, 0]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_device::Out;

/// An output with rows and columns.
///
/// ```
/// use ironwarp::prelude::*;
///
/// #[kernel]
/// fn times_table(table: Out2<usize>) {
///     for ([row, col], product) in table.each() {
///         *product = (row + 1) * (col + 1);
///     }
/// }
///
/// let mut table = DeviceBuffer::zeroed(6)?;
/// launch!(times_table(&mut table.shaped_mut([2, 3])?))?;
/// assert_eq!(table.to_vec()?, [1, 2, 3, 2, 4, 6]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_device::Out2;

/// An input with rows and columns, all of which every thread may read.
///
/// ```
/// use ironwarp::prelude::*;
///
/// #[kernel]
/// fn diagonal(matrix: In2<i32>, out: Out<i32>) {
///     out.each().for_each(|(i, out)| *out = matrix[[i, i]]);
/// }
///
/// let (matrix, mut out) = (NdArray::from_slice([2, 2], &[1, 2, 3, 4])?, [0; 2]);
/// launch!(diagonal(&matrix, &mut out))?;
/// assert_eq!(out, [1, 4]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_device::In2;

/// A kernel's `Cell`, for writes that follow no output's pattern.
///
/// ```
/// use ironwarp::prelude::*;
///
/// #[kernel]
/// fn invert(order: &[usize], inverse: &[Slot<usize>]) {
///     let i = thread::index();
///     inverse[order[i]].set(i);
/// }
///
/// let mut inverse = [0; 3];
/// launch!(invert[1, 3](&[2, 0, 1], &mut inverse))?;
/// assert_eq!(inverse, [1, 2, 0]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_device::Slot;
