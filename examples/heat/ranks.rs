//! Several processes, with a band each, that exchange their halos through NCCL.

use crate::band::Band;
use ironwarp::{Result, nccl::Communicator, prelude::*};

/// Sends the band's edges to the ranks above and below, and receives theirs as its halos.
fn exchange(ranks: &mut Communicator, band: &mut Band) -> Result<()> {
    let (rank, count, &mut Band { rows, cols, .. }) = (ranks.rank(), ranks.ranks(), &mut *band);
    let (upper_halo, mut rest) = band.now.split_at_mut(cols);
    let (own, lower_halo) = rest.split_at_mut(rows * cols);
    let mut group = ranks.group();
    if rank > 0 {
        group.send(own.slice(..cols), rank - 1)?;
        group.receive(upper_halo, rank - 1)?;
    }
    if rank + 1 < count {
        group.send(own.slice((rows - 1) * cols..), rank + 1)?;
        group.receive(lower_halo, rank + 1)?;
    }
    group.queue(&band.stream)
}

/// Runs `steps` steps on a square plate, which has a row for each rank at least. Rank 0 gets the result.
pub(crate) fn solve(
    plate: &[f32],
    ranks: &mut Communicator,
    steps: usize,
    progress: impl Fn(usize) -> Result<()>,
) -> Result<Option<Vec<f32>>> {
    let (side, count) = (plate.len().isqrt(), ranks.ranks());
    let first_cell = |rank: u32| rank as usize * side / count as usize * side;
    let cells = |rank| first_cell(rank)..first_cell(rank + 1);
    let mut band = Band::new(&plate[cells(ranks.rank())], side)?;
    for step in 1..=steps {
        exchange(ranks, &mut band)?;
        band.step()?;
        progress(step)?;
    }
    if ranks.rank() > 0 {
        return ranks
            .send(&band.cells(), 0, &band.stream)
            .and(band.stream.synchronize())
            .map(|()| None);
    }
    let mut whole = DeviceBuffer::unspecified(plate.len())?;
    whole.slice_mut(cells(0)).copy_from(&band.cells(), &band.stream)?;
    for rank in 1..count {
        ranks.receive(&mut whole.slice_mut(cells(rank)), rank, &band.stream)?;
    }
    whole.to_vec().map(Some)
}
