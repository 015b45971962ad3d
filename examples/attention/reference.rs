//! Attention on the CPU, by its definition.

use half::bf16;
use ironwarp::{Result, prelude::*, random::Rng};

/// Normal numbers.
pub(crate) fn random(shape: [usize; 4], seed: u64) -> Result<NdArray<bf16, 4>> {
    let values = DeviceBuffer::from_fn(shape.iter().product(), move |i| {
        bf16::from_f32(Rng::new(seed, i as u64).normal())
    })?;
    NdArray::from_buffer(shape, values)
}

/// The largest error in up to `samples` of the queries, which are spread evenly. It is a NaN if any result is.
pub(crate) fn largest_error(
    [q, k, v]: [&NdArray<bf16, 4>; 3],
    is_causal: bool,
    out: &NdArray<bf16, 4>,
    samples: usize,
) -> Result<f32> {
    let ([batches, heads, queries, size], [_, key_heads, keys, _]) = (q.shape(), k.shape());
    let widen = |x: &NdArray<bf16, 4>| {
        x.to_vec().map(|all| Vec::from_iter(all.into_iter().map(bf16::to_f32)))
    };
    let (q, k, v, out) = (widen(q)?, widen(k)?, widen(v)?, widen(out)?);
    let error_in = |row: usize| {
        let (first_key, seen) = (
            row / queries / (heads / key_heads) * keys,
            if is_causal { keys.min(row % queries + 1) } else { keys },
        );
        let rows_of = |x| <[f32]>::chunks(x, size).skip(first_key).take(seen);
        let score = |key: &[f32]| q[row * size..].iter().zip(key).map(|(q, k)| q * k).sum::<f32>();
        let weights =
            Vec::from_iter(rows_of(&k).map(|key| (score(key) / (size as f32).sqrt()).exp()));
        let (mut sums, total) = (vec![0.0; size], weights.iter().sum::<f32>());
        for (weight, value) in weights.iter().zip(rows_of(&v)) {
            sums.iter_mut().zip(value).for_each(|(sum, value)| *sum += weight * value);
        }
        sums.iter()
            .zip(&out[row * size..])
            .map(|(sum, found)| (sum / total - found).abs())
            .max_by(f32::total_cmp)
    };
    let rows = batches * heads * queries;
    Ok((0..rows)
        .rev()
        .step_by(rows.div_ceil(samples) | 1)
        .filter_map(error_in)
        .max_by(f32::total_cmp)
        .unwrap_or(0.0))
}

/// What rounding the weights and the results to `bf16` may cost, for normal inputs.
pub(crate) const TOLERANCE: f32 = 0.02;
