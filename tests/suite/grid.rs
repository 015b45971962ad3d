//! Synchronising a whole grid.

use crate::harness::{assert_fails, fault, is_on_cpu, table, tests};
use ironwarp::{Error, FaultKind, Graph, Limit, Result, prelude::*};

tests![
    every_block_sees_the_others_writes,
    too_large_a_grid_is_an_error,
    threads_that_have_ended_are_not_waited_for,
    a_panic_ends_the_others,
    a_graph_can_hold_one,
    a_block_that_waits_elsewhere_is_a_deadlock: Simulator,
];

/// Each round, every value is replaced by the next block's, plus 1.
#[kernel]
pub(crate) fn rotate(rounds: u32, values: &[Slot<u32>]) {
    let (i, step) = (thread::index(), thread::block_dim().x as usize);
    for _ in 0..rounds {
        let next = values[(i + step) % values.len()].get();
        thread::sync_grid();
        values[i].set(next + 1);
        thread::sync_grid();
    }
}

fn rotated(len: usize, block: usize, rounds: usize) -> Vec<u32> {
    table(len, |i| ((i + rounds * block) % len + rounds) as u32)
}

fn every_block_sees_the_others_writes() -> Result<()> {
    let is_small = is_on_cpu(ironwarp::gpu(0)?);
    for block in [1, 100, 1024] {
        let most = rotate::max_resident_blocks(block, 0)? as usize;
        let (blocks, rounds) = if is_small { (most.min(3), 5) } else { (most, 500) };
        let mut values = table(blocks * block, |i| i as u32);
        launch!(rotate[blocks, block](rounds as u32, &mut values))?;
        assert_eq!(values, rotated(blocks * block, block, rounds));
    }
    Ok(())
}

fn too_large_a_grid_is_an_error() -> Result<()> {
    let most = rotate::max_resident_blocks((16, 16), 0)?;
    let error = assert_fails(launch!(rotate[most + 1, 256](1, &mut [0])), "must all run at once");
    assert!(
        matches!(error, Error::Limit { what: Limit::ResidentBlocks, max, .. } if max == u64::from(most))
    );
    assert_fails(rotate::forall(1 << 24).launch(1, &mut [0]), "must all run at once");
    assert_fails(rotate::max_resident_blocks(2048, 0), "must be from 1 to 1024");
    assert!(rotate::max_resident_blocks(1, 200 << 10)? < rotate::max_resident_blocks(1, 0)?);
    Ok(())
}

fn threads_that_have_ended_are_not_waited_for() -> Result<()> {
    #[kernel(check = false)]
    fn halve(values: &[Slot<u32>]) {
        // The survivors are the last threads, so that a block loses its first.
        let (i, mut len) = (thread::count() - 1 - thread::index(), 2 * thread::count());
        while len > 1 && i < len / 2 {
            len /= 2;
            values[i].set(values[i].get() + values[i + len].get());
            thread::sync_grid();
        }
    }
    let mut values = table(2048, |i| i as u32);
    launch!(halve[(4, 2), (16, 8)](&mut values))?;
    assert_eq!(values[0], 2047 * 1024);
    Ok(())
}

fn a_panic_ends_the_others() -> Result<()> {
    #[kernel]
    fn wait_for_the_last(culprit: usize, done: &[Slot<u32>]) {
        while done[0].get() == 0 {
            thread::sync_grid();
            assert_ne!(thread::index(), culprit);
        }
    }
    for culprit in [0, 77, 511] {
        let fault = fault(launch!(wait_for_the_last[8, 64](culprit, &mut [0])));
        assert_eq!((fault.block.x * 64 + fault.thread.x) as usize, culprit);
        let mut values = table(512, |i| i as u32);
        launch!(rotate[8, 64](3, &mut values))?;
        assert_eq!(values, rotated(512, 64, 3));
    }
    Ok(())
}

fn a_graph_can_hold_one() -> Result<()> {
    let mut values = DeviceBuffer::from_slice(&table(512, |i| i as u32))?;
    let graph = Graph::capture(|| launch!(rotate[8, 64](3, &mut values)))?;
    (0..2).try_for_each(|_| graph.launch(&Stream::current()?))?;
    assert_eq!(values.to_vec()?, rotated(512, 64, 6));
    Ok(())
}

fn a_block_that_waits_elsewhere_is_a_deadlock() -> Result<()> {
    #[kernel]
    fn split() {
        if thread::index() == 5 { thread::sync_threads() } else { thread::sync_grid() }
    }
    assert_eq!(fault(launch!(split[3, 4]())).kind, FaultKind::Deadlock);
    Ok(())
}
