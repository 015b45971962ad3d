//! `softmax(q × kᵀ / √D) × v` for each head, with no matrix of scores in memory.

mod ampere;
mod hopper;
mod softmax;

use half::bf16;
use ironwarp::prelude::*;
use softmax::Sight;
use std::error::Error;

/// Which GPUs a kernel is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Generation {
    /// sm_80 and later.
    Ampere,
    /// An H100 or H200.
    Hopper,
}

/// Queues the attention of `[batches, heads, tokens, D]` arrays into `out`, which has the shape of `q`.
///
/// The keys and the values may have fewer heads, each of which then serves a group of the queries' heads. If it
/// `is_causal`, query `i` sees only the keys up to `i`.
pub(crate) fn attend<const D: usize>(
    generation: Generation,
    inputs @ [q, k, v]: [&NdArray<bf16, 4>; 3],
    is_causal: bool,
    out: &mut NdArray<bf16, 4>,
) -> Result<(), Box<dyn Error>> {
    let ([batches, heads, _, size], [_, key_heads, keys, _]) = (q.shape(), k.shape());
    let are_alike =
        [k.shape(), v.shape()] == [[batches, key_heads, keys, D]; 2] && out.shape() == q.shape();
    if !are_alike || size != D || k.is_empty() || !heads.is_multiple_of(key_heads) {
        let shapes = [q.shape(), k.shape(), v.shape(), out.shape()];
        return Err(format!("the shapes {shapes:?} do not suit attention with heads of {D}").into());
    }
    let sight = Sight { keys, is_causal };
    Ok(match generation {
        _ if q.is_empty() => Ok(()),
        Generation::Ampere => ampere::attend::<D>(inputs, sight, out),
        Generation::Hopper => hopper::attend::<D>(inputs.map(NdArray::view), sight, out.view_mut()),
    }?)
}
