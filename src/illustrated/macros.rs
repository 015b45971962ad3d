//! The procedural macros.

/// Compiles a function for the GPU, so that [`launch!`] can run it on many threads.
///
/// ```
/// use ironwarp::prelude::*;
///
/// fn square(x: u32) -> u32 {
///     x * x
/// }
///
/// #[kernel(max_threads = 128)]
/// fn squares(out: Out<u32>) {
///     for (i, out) in out.each() {
///         *out = square(i as u32);
///     }
/// }
///
/// let mut out = DeviceBuffer::zeroed(4)?;
/// launch!(squares(&mut out))?;
/// assert_eq!(out.to_vec()?, [0, 1, 4, 9]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_macros::kernel;

/// Queues a kernel on a device, with arguments whose types are checked.
///
/// ```
/// use ironwarp::prelude::*;
///
/// #[kernel]
/// fn add(more: u32, x: Out<u32>) {
///     x.each().for_each(|(_, x)| *x += more);
/// }
///
/// let mut x = DeviceBuffer::zeroed(1000)?;
/// launch!(add(1, &mut x))?; // It sizes itself.
/// launch!(add[4, 256](10, &mut x))?; // 4 blocks of 256 threads
/// assert_eq!(x.get(999)?, Some(11));
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_macros::launch;

/// Builds the GPU code for arrays and algorithms, in a crate that has no kernel of its own.
///
/// ```
/// use ironwarp::prelude::*;
///
/// ironwarp::enable!();
///
/// fn main() -> ironwarp::Result<()> {
///     let doubled = DeviceBuffer::from_slice(&[1, 2, 3])?.map(|x| 2 * x)?;
///     assert_eq!(doubled.to_vec()?, [2, 4, 6]);
///     Ok(())
/// }
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_macros::enable;

/// Groups several of a kernel's parameters as one.
///
/// ```
/// use ironwarp::prelude::*;
///
/// #[derive(Clone, Copy, Parameter)]
/// struct Table<'a> {
///     values: &'a [f32],
///     scale: f32,
/// }
///
/// #[kernel]
/// fn look_up(table: Table<'_>, out: Out<f32>) {
///     out.each().for_each(|(i, out)| *out = table.scale * table.values[i]);
/// }
///
/// let (values, mut out) = (DeviceBuffer::from_slice(&[1.0, 2.0])?, [0.0; 2]);
/// launch!(look_up(TableArgs { values: &values, scale: 10.0 }, &mut out))?;
/// assert_eq!(out, [10.0, 20.0]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_macros::Parameter;

/// Lets kernels call functions from another compiler.
///
/// ```
/// use ironwarp::{foreign, foreign::Code, prelude::*};
///
/// const SOURCE: &str = r#"extern "C" __device__ int twice(int x) { return 2 * x; }"#;
///
/// #[foreign(link = Code::cuda(SOURCE))]
/// unsafe extern "C" {
///     #[simulate(|x| 2 * x)]
///     safe fn twice(x: i32) -> i32;
/// }
///
/// #[kernel]
/// fn double(x: Out<i32>) {
///     x.each().for_each(|(_, x)| *x = twice(*x));
/// }
///
/// let mut x = [1, 2];
/// launch!(double(&mut x))?;
/// assert_eq!(x, [2, 4]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_macros::foreign;

/// Puts the GPU's own instructions in a kernel, as `asm!` does the CPU's in a function.
///
/// ```
/// use ironwarp::{arch, prelude::*, ptx};
///
/// fn ones(word: u32) -> u32 {
///     if !arch::on_gpu() {
///         return word.count_ones();
///     }
///     let count: u32;
///     // SAFETY: it only computes, and writes its output.
///     unsafe { ptx!("popc.b32 {}, {};", out count, in word, options(pure)) };
///     count
/// }
///
/// #[kernel]
/// fn count_ones(words: Out<u32>) {
///     words.each().for_each(|(_, word)| *word = ones(*word));
/// }
///
/// let mut words = [0b1011, 0xff];
/// launch!(count_ones(&mut words))?;
/// assert_eq!(words, [3, 8]);
/// # Ok::<(), ironwarp::Error>(())
/// ```
///
/// # Details
#[doc(inline)]
pub use ironwarp_macros::ptx;
