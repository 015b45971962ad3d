//! Arrays with a shape, and expressions on them that each run as one kernel.
//!
//! ```
//! use ironwarp::prelude::*;
//! ironwarp::enable!();
//!
//! let x = NdArray::from_slice([2, 2], &[1.0_f32, 3.0, 4.0, 4.0])?;
//! let shares = (&x / &x.sum_axis(1)?).eval()?;
//! assert_eq!(shares.to_vec()?, [0.25, 0.75, 0.5, 0.5]);
//! # Ok::<(), ironwarp::Error>(())
//! ```

mod arguments;
mod arrange;
mod display;
#[cfg(feature = "dlpack")]
mod dlpack;
mod expression;
mod formula;
#[cfg(feature = "cufft")]
mod fourier;
mod kernels;
#[cfg(feature = "cublas")]
mod matmul;
mod methods;
#[cfg(feature = "ndarray")]
mod ndarray;
mod node;
mod number;
mod operand;
mod operators;
mod owned;
mod reductions;
mod shape;
mod space;
mod view;
mod zip;

pub use expression::Expression;
#[cfg(feature = "cufft")]
pub use ironwarp_host::neighbours::fourier::{Complex, FourierElement};
#[cfg(feature = "cublas")]
pub use ironwarp_host::neighbours::matmul::MatrixElement;
pub use number::{Convert, Number};
pub use operand::{Lazy, Operand};
pub use owned::{IntoBuffer, NdArray};
pub use view::{NdView, NdViewMut};
pub use zip::{Zip, zip};
