//! Some rows of the plate, with a *halo* row above and below that mirrors a neighbour's edge.

use ironwarp::{View, prelude::*};
use std::mem;

/// One explicit step. The plate is held at 0 beyond its edges.
#[kernel]
fn diffuse(with_halos: In2<f32>, next: Out2<f32>) {
    let [_, cols] = next.shape();
    for ([row, col], next) in next.each() {
        let at = |row, col| if col < cols { with_halos[[row, col]] } else { 0.0 };
        let around = at(row, col)
            + at(row + 2, col)
            + at(row + 1, col.wrapping_sub(1))
            + at(row + 1, col + 1);
        *next = 0.2 * (at(row + 1, col) + around);
    }
}

/// One device's rows.
pub(crate) struct Band {
    pub(crate) stream: Stream,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) now: DeviceBuffer<f32>,
    next: DeviceBuffer<f32>,
}

impl Band {
    pub(crate) fn new(cells: &[f32], cols: usize) -> ironwarp::Result<Self> {
        let with_halos = || DeviceBuffer::zeroed(cells.len() + 2 * cols);
        let (stream, mut now) = (Stream::new()?, with_halos()?);
        now.write_at(cols, None, cells, &stream)?;
        Ok(Self { stream, rows: cells.len() / cols, cols, now, next: with_halos()? })
    }

    pub(crate) fn step(&mut self) -> ironwarp::Result<()> {
        let &mut Self { rows, cols, .. } = self;
        let now = self.now.shaped([rows + 2, cols])?;
        let mut next = self.next.slice_mut(cols..(rows + 1) * cols);
        let grid = (cols.div_ceil(32), rows.div_ceil(8));
        launch!(diffuse[grid, (32, 8), self.stream](&now, &mut next.shaped_mut([rows, cols])?))?;
        mem::swap(&mut self.now, &mut self.next);
        Ok(())
    }

    /// Its own rows, without the halos.
    pub(crate) fn cells(&self) -> View<'_, f32> {
        self.now.slice(self.cols..(self.rows + 1) * self.cols)
    }
}
