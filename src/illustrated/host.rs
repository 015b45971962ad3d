//! The host's types.

/// An owned buffer of fixed length, for kernels to read and write.
///
/// ```
/// use ironwarp::prelude::*;
///
/// let mut buffer = DeviceBuffer::from_slice(&[1, 2, 3, 4])?;
/// buffer.slice_mut(2..).fill(0, &Stream::current()?)?;
/// assert_eq!(buffer.to_vec()?, [1, 2, 0, 0]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_host::DeviceBuffer;

/// Lets independent work run on a device at the same time.
///
/// ```
/// use ironwarp::prelude::*;
///
/// let (first, second) = (Stream::new()?, Stream::new()?);
/// let (mut a, mut b) = (DeviceBuffer::zeroed(3)?, DeviceBuffer::zeroed(3)?);
/// a.fill(7, &first)?;
/// b.copy_from(&a, &second)?; // It waits for the fill, since both use `a`.
/// second.synchronize()?;
/// assert_eq!(b.to_vec()?, [7; 3]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_host::Stream;

/// Work that is recorded once, and replayed many times.
///
/// ```
/// use ironwarp::{Graph, prelude::*};
///
/// #[kernel]
/// fn count(x: Out<u32>) {
///     x.each().for_each(|(_, x)| *x += 1);
/// }
///
/// let mut x = DeviceBuffer::zeroed(1)?;
/// let ten_steps = Graph::capture(|| (0..10).try_for_each(|_| launch!(count(&mut x))))?;
/// ten_steps.launch(&Stream::current()?)?;
/// ten_steps.launch(&Stream::current()?)?;
/// assert_eq!(x.to_vec()?, [20]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_host::Graph;

/// A device to put buffers on, and to run kernels on.
///
/// ```
/// use ironwarp::prelude::*;
///
/// let gpu = ironwarp::gpu(0)?;
/// println!("{} has {} bytes", gpu.name(), gpu.total_memory());
/// let buffer = gpu.scope(|| DeviceBuffer::<f32>::zeroed(100))?;
/// assert_eq!(buffer.gpu(), gpu);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_host::Gpu;

/// Any of ironwarp's errors, including a kernel's panic.
///
/// ```
/// use ironwarp::{Error, prelude::*};
///
/// #[kernel]
/// fn copy(from: &[u8], to: Out<u8>) {
///     to.each().for_each(|(i, to)| *to = from[i]);
/// }
///
/// let (short, mut long) = (DeviceBuffer::zeroed(3)?, DeviceBuffer::zeroed(4)?);
/// launch!(copy(&short, &mut long))?;
/// let Err(Error::Kernel(fault)) = long.to_vec() else { panic!("it should have failed") };
/// assert_eq!(fault.message, "index out of bounds: the len is 3 but the index is 3");
/// assert_eq!(fault.thread.x, 3);
/// # Ok::<(), Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_host::Error;
