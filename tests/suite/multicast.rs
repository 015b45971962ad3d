//! Loads that land in every block of a cluster.

use crate::harness::{fault, is_on_cpu, table, tests};
use ironwarp::{
    FaultKind, Result, cluster,
    prelude::*,
    tensor::{MulticastBarrier, Tile, TilesIn},
};

tests![
    each_block_gets_each_batch: Hopper,
    a_panic_in_any_block_ends_them_all: Hopper,
    the_simulator_reports_blocks_that_differ: Simulator,
];

const STEPS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    /// Just before this step's loads start in this block, or just after.
    Panic {
        rank: u32,
        step: usize,
        is_after: bool,
    },
    OtherRows,
    Absence,
}

/// Sums each column of some tiles, through a ring of two.
#[kernel(cluster = 3)]
fn sum_columns(matrix: TilesIn<u32, 8>, mishap: Option<Mishap>, out: Out<u32>) {
    let (tiles, landed) =
        (shared!(type [Tile<u32, 8, 32>; 2]), shared!(type [MulticastBarrier; 2]));
    let (rank, mut total) = (cluster::rank(), 0);
    let start = |step: usize| {
        let fail_if =
            |is_after| assert!(mishap != Some(Mishap::Panic { rank, step, is_after }), "mishap");
        if warp::lane() == 0 && step < STEPS {
            fail_if(false);
            let row = 8 * step + usize::from(rank == 2 && mishap == Some(Mishap::OtherRows));
            landed[step % 2].start([matrix.load([row, 0], &tiles[step % 2])]);
            fail_if(true);
        }
    };
    if rank == 1 && mishap == Some(Mishap::Absence) {
        return;
    }
    start(0);
    for step in 0..STEPS {
        start(step + 1);
        landed[step % 2].wait(step / 2);
        total += (0..8).map(|row| tiles[step % 2][[row, warp::lane() as usize]].get()).sum::<u32>();
        thread::sync_threads();
    }
    out.each().for_each(|(_, out)| *out = total + rank);
}

fn run(mishap: Option<Mishap>) -> Result<Vec<u32>> {
    let matrix = NdArray::from_slice([8 * STEPS, 32], &table(8 * STEPS * 32, |i| i as u32))?;
    let blocks = if is_on_cpu(matrix.gpu()) { 3 } else { 3000 };
    let mut out = DeviceBuffer::zeroed(blocks * 32)?;
    launch!(sum_columns[blocks, 32](&matrix.view().tiles()?, mishap, &mut out))?;
    out.to_vec()
}

fn each_block_gets_each_batch() -> Result<()> {
    let found = run(None)?;
    let column = |col| (0..8 * STEPS).map(|row| 32 * row + col).sum::<usize>();
    assert_eq!(found, table(found.len(), |i| (column(i % 32) + i / 32 % 3) as u32));
    Ok(())
}

fn a_panic_in_any_block_ends_them_all() -> Result<()> {
    for (rank, step, is_after) in itertools::iproduct!([0, 2], [0, 3, 4], [false, true]) {
        assert_eq!(fault(run(Some(Mishap::Panic { rank, step, is_after }))).message, "mishap");
    }
    each_block_gets_each_batch()
}

fn the_simulator_reports_blocks_that_differ() -> Result<()> {
    assert!(fault(run(Some(Mishap::OtherRows))).message.contains("ask for different loads"));
    let absence = ironwarp::sim::with_checks(true, || run(Some(Mishap::Absence)));
    assert_eq!(fault(absence).kind, FaultKind::Deadlock);
    Ok(())
}
