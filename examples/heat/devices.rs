//! One process, with a band on each device. The buffers order the kernels and the halo copies, so there are no events.

use crate::band::Band;

impl Band {
    /// Copies a row of `neighbour` to one of ours. Both count the upper halo as row 0.
    fn fetch(&mut self, row: usize, neighbour: &Self, from: usize) -> ironwarp::Result<()> {
        let source = neighbour.now.slice(from * self.cols..);
        self.now.write_at(row * self.cols, Some(self.cols), &source, &self.stream).map(drop)
    }
}

/// Runs `steps` steps on a square plate, in one band for each of `devices`.
pub(crate) fn solve(
    plate: &[f32],
    devices: &[ironwarp::Gpu],
    steps: usize,
    progress: impl Fn(usize) -> ironwarp::Result<()>,
) -> ironwarp::Result<Vec<f32>> {
    let side = plate.len().isqrt();
    let parts = plate.chunks(side.div_ceil(devices.len()) * side).zip(devices);
    let mut bands: Vec<_> =
        parts.map(|(cells, gpu)| gpu.scope(|| Band::new(cells, side))).collect::<Result<_, _>>()?;
    for step in 1..=steps {
        for i in 1..bands.len() {
            let [upper, lower] = &mut bands[i - 1..=i] else { unreachable!() };
            upper.fetch(upper.rows + 1, lower, 1)?;
            lower.fetch(0, upper, upper.rows)?;
        }
        bands.iter_mut().try_for_each(Band::step)?;
        progress(step)?;
    }
    let read = |band: &Band| band.cells().to_vec();
    Ok(bands.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat())
}
