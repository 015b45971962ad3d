//! The `attention` example.

#[path = "../../examples/attention/flash/mod.rs"]
pub(crate) mod flash;
#[path = "../../examples/attention/reference.rs"]
mod reference;

use crate::harness::{assert_fails, tests};
use flash::{Generation, attend};
use half::bf16;
use ironwarp::{Result, prelude::*};
use reference::{TOLERANCE, largest_error, random};

tests![
    both_kernels_are_right_at_ragged_sizes: Hopper,
    a_nan_stays_in_its_head: Hopper,
    shapes_must_suit_each_other: Hopper,
    each_size_of_head_is_right: Gpu,
];

const KERNELS: [Generation; 2] = [Generation::Hopper, Generation::Ampere];

fn check<const D: usize>(
    [batches, heads, key_heads, queries, keys]: [usize; 5],
    is_causal: bool,
) -> Result<()> {
    let (shape, key_shape) = ([batches, heads, queries, D], [batches, key_heads, keys, D]);
    let inputs = [random(shape, 1)?, random(key_shape, 2)?, random(key_shape, 3)?];
    let is_hopper = inputs[0].gpu().compute_capability().major == 9;
    for kernel in KERNELS.into_iter().filter(|&it| is_hopper || it == Generation::Ampere) {
        let mut out = NdArray::full(shape, bf16::NAN)?;
        attend::<D>(kernel, inputs.each_ref(), is_causal, &mut out).unwrap();
        let error = largest_error(inputs.each_ref(), is_causal, &out, 1000)?;
        assert!(error < TOLERANCE, "{kernel:?} is out by {error} for {shape:?} and {key_shape:?}");
        assert!(out.to_vec()?.iter().all(|it| it.is_finite()));
    }
    Ok(())
}

fn both_kernels_are_right_at_ragged_sizes() -> Result<()> {
    check::<32>([1, 2, 1, 5, 140], false)?;
    check::<32>([1, 1, 1, 140, 133], true)
}

fn a_nan_stays_in_its_head() -> Result<()> {
    let shape = [2, 1, 3, 32];
    let mut inputs = [random(shape, 1)?, random(shape, 2)?, random(shape, 3)?];
    // A tile of the first batch reaches past its own tokens, to where these are.
    inputs
        .iter_mut()
        .try_for_each(|it| it.buffer_mut().slice_mut(96..).fill(bf16::NAN, &Stream::current()?))?;
    for kernel in KERNELS {
        let mut out = NdArray::zeros(shape)?;
        attend::<32>(kernel, inputs.each_ref(), false, &mut out).unwrap();
        assert_eq!(
            Vec::from_iter(out.to_vec()?.into_iter().map(bf16::is_nan)),
            [[false; 96], [true; 96]].concat()
        );
    }
    Ok(())
}

fn shapes_must_suit_each_other() -> Result<()> {
    let (q, mut out) = (NdArray::zeros([1, 3, 5, 32])?, NdArray::zeros([1, 3, 5, 32])?);
    for shape in [[1, 2, 5, 32], [2, 3, 5, 32], [1, 3, 0, 32], [1, 3, 5, 64]] {
        let k = NdArray::zeros(shape)?;
        assert_fails(
            attend::<32>(Generation::Hopper, [&q, &k, &k], false, &mut out),
            "do not suit",
        );
    }
    Ok(())
}

fn each_size_of_head_is_right() -> Result<()> {
    let all = [[1, 1, 1, 1, 1], [2, 6, 2, 128, 256], [3, 40, 8, 901, 1033], [1, 2, 2, 1300, 77]];
    for (sizes, is_causal) in itertools::iproduct!(all, [false, true]) {
        [check::<32>, check::<64>, check::<80>, check::<96>, check::<128>]
            .iter()
            .try_for_each(|it| it(sizes, is_causal))?;
    }
    Ok(())
}
