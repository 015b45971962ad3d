//! A softmax that takes its rows a tile at a time, and which keys each query sees.

use ironwarp::tensor::{PerRow, Strip};
use std::f32::consts::LOG2_E;

/// The keys that queries attend to.
#[derive(Clone, Copy)]
pub(crate) struct Sight {
    pub(crate) keys: usize,
    /// Whether query `i` sees only the keys up to `i`.
    pub(crate) is_causal: bool,
}

impl Sight {
    /// How many keys a query sees. They are the first so many.
    pub(crate) fn of(self, query: usize) -> usize {
        if self.is_causal { self.keys.min(query + 1) } else { self.keys }
    }
}

/// What a warp has seen of the scores of 16 queries, whose heads have `D` elements.
pub(crate) struct Softmax<const D: usize> {
    sight: Sight,
    first_query: usize,
    maxima: PerRow<f32>,
    /// The weights so far, added in pieces. Lanes need not share them until the end.
    sums: Strip<8>,
}

impl<const D: usize> Softmax<D> {
    pub(crate) fn new(sight: Sight, first_query: usize) -> Self {
        Self { sight, first_query, maxima: PerRow::splat(f32::NEG_INFINITY), sums: Strip::zero() }
    }

    /// The weights of `N` more keys, and the factor that brings the earlier ones to their scale.
    pub(crate) fn weigh<const N: usize>(
        &mut self,
        first_key: usize,
        mut scores: Strip<N>,
    ) -> (Strip<N>, PerRow<f32>) {
        let seen =
            |row| self.sight.of(self.first_query + row).saturating_sub(first_key).min(N) as u32;
        if first_key + N > self.sight.of(self.first_query) {
            scores = scores.map(
                |[row, col], score| {
                    if (col as u32) < seen(row) { score } else { f32::NEG_INFINITY }
                },
            );
        }
        let scale = LOG2_E / (D as f32).sqrt();
        let maxima = self.maxima.zip_map(scores.row_maxima(), |old, new| old.max(new * scale));
        let factors = (self.maxima - maxima).map(f32::exp2);
        let weights = scores.map_rows(maxima, |score, most| (score * scale - most).exp2());
        (self.maxima, self.sums) = (maxima, self.sums.scale_rows(factors));
        weights.for_each_piece(|_, piece| {
            self.sums = self.sums.zip_map(piece, |sum, weight| sum + weight)
        });
        (weights, factors)
    }

    /// Turns sums of weighted values into their means.
    pub(crate) fn finish(self, values: Strip<D>) -> Strip<D> {
        values.scale_rows(self.sums.row_sums().map(f32::recip))
    }
}
