//! A step's numbers never come to the host, so the step is captured once and replayed as a graph.

use ironwarp::{Graph, Result, prelude::*};

/// Finds the `x` whose negated Laplacian is `b`, with zeros beyond its edges, and gives the squared residual too.
pub(crate) fn solve(
    b: &NdArray<f64, 2>,
    steps: usize,
) -> Result<(NdArray<f64, 2>, NdArray<f64, 0>)> {
    let ([n, m], mut x) = (b.shape(), NdArray::zeros(b.shape())?);
    // The direction of search has a border of zeros, so that each neighbour is a view.
    let (mut r, mut rr, mut padded) =
        (b.try_clone()?, (b * b).sum()?, NdArray::zeros([n + 2, m + 2])?);
    padded.slice_mut([1..n + 1, 1..m + 1])?.assign(b)?;
    let step = Graph::capture(|| {
        let at = |row, col| padded.slice([row..row + n, col..col + m]);
        let (p, q) = (at(1, 1)?, 4.0 * at(1, 1)? - at(0, 1)? - at(2, 1)? - at(1, 0)? - at(1, 2)?);
        let pq = (p * q).sum()?;
        x.update(p * &rr / &pq, |x, more| *x += more)?;
        r.update(q * &rr / &pq, |r, less| *r -= less)?;
        let next = (&r * &r).sum()?;
        padded
            .slice_mut([1..n + 1, 1..m + 1])?
            .update(r.zip(&next / &rr), |p, (r, beta)| *p = r + beta * *p)?;
        rr.assign(&next)
    })?;
    (0..steps).try_for_each(|_| step.launch(&Stream::current()?))?;
    Ok((x, rr))
}
