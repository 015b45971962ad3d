//! Tensor cores, asynchronous copies and their barriers.

use crate::{
    common::mix,
    harness::{assert_fails, fault, is_on_cpu, table, tests},
};
use half::f16;
use ironwarp::{
    FaultKind, Result,
    prelude::*,
    sim,
    tensor::{
        self, Accumulator, Barrier, LoadBarrier, MatrixA, MatrixB, Product, Tile, TilesIn,
        TilesOut, copy,
    },
};

tests![
    a_warp_multiplies_what_it_has_copied_and_loaded: Hopper,
    a_warpgroup_multiplies_tiles_that_threads_have_written: Hopper,
    a_product_needs_all_of_its_threads: Hopper,
    a_barrier_passes_values_round_a_ring: Hopper,
    a_panic_ends_the_waits_for_it: Hopper,
    tiles_are_clipped_to_their_matrix: Hopper,
    a_matrix_that_the_engine_cannot_move_is_refused: Hopper,
    the_simulator_shows_a_missing_wait: Simulator,
    the_checks_follow_each_of_the_engines_copies: Simulator,
    the_simulator_reports_a_wait_for_the_wrong_phase: Simulator,
];

/// A small integer, so that sums are exact.
pub(crate) fn element(seed: usize, [row, col]: [usize; 2]) -> f32 {
    (mix((seed << 40 | row << 20 | col) as u64) % 7) as f32 - 3.0
}

pub(crate) fn product(inner: usize, [row, col]: [usize; 2]) -> f32 {
    (0..inner).map(|k| element(1, [row, k]) * element(2, [k, col])).sum()
}

fn a_warp_multiplies_what_it_has_copied_and_loaded() -> Result<()> {
    #[kernel]
    fn multiply(a: In2<f16>, out: &[Slot<f32>]) {
        let [a_tile, b_tile, b_transposed] = shared!(type [Tile<f16, 64, 64>; 3]);
        let lane = warp::lane() as usize;
        for row in [lane, lane + 32] {
            // In every other row, the wide copies are misaligned.
            let values = a.row(row);
            (0..7).for_each(|i| {
                copy::start(&values[8 * i..].as_chunks().0[0], a_tile.chunk::<8>([row, 8 * i]))
            });
            (0..4).for_each(|i| {
                copy::start(&values[56..].as_chunks().0[i], a_tile.chunk::<2>([row, 56 + 2 * i]))
            });
            copy::commit();
            for col in 0..64 {
                b_tile[[row, col]].set(f16::from_f32(element(2, [row, col])));
                b_transposed[[col, row]].set(f16::from_f32(element(2, [row, col])));
            }
        }
        copy::wait::<0>();
        warp::sync();
        let mut sums = Accumulator::zero();
        sums.add_product(MatrixA::load(a_tile, [19, 0]), MatrixB::load(b_tile, [0, 40]));
        sums.add_product(
            MatrixA::load(a_tile, [19, 16]),
            MatrixB::load_transposed(b_transposed, [40, 16]),
        );
        let b = |k: usize| MatrixB::from_fn(|[row, col]| b_tile[[k + row, 40 + col]].get());
        sums.add_product(MatrixA::from_fn(|[row, col]| a[[19 + row, 32 + col]]), b(32));
        sums.add_product(MatrixA::load(a_tile, [19, 48]), b(48));
        sums.each().into_iter().for_each(|([row, col], sum)| out[8 * row + col].set(sum));
    }
    let a =
        DeviceBuffer::from_slice(&table(64 * 68, |i| f16::from_f32(element(1, [i / 68, i % 68]))))?;
    let mut out = [f32::NAN; 128];
    launch!(multiply[1, 32](&a.shaped([64, 68])?, &mut out))?;
    assert_eq!(out[..], table(128, |i| product(64, [19 + i / 8, 40 + i % 8])));
    Ok(())
}

/// Thread `failing` panics while a product is in flight.
#[kernel]
fn multiply_transposed(failing: usize, out: &[Slot<f32>]) {
    let (a, b) = (shared!(type Tile<f16, 72, 128>), shared!(type Tile<f16, 24, 128>));
    for k in (thread::index()..128).step_by(thread::count()) {
        (0..72).for_each(|row| a[[row, k]].set(f16::from_f32(element(1, [row, k]))));
        (0..24).for_each(|col| b[[col, k]].set(f16::from_f32(element(2, [k, col]))));
    }
    thread::sync_threads();
    let mut product = Product::<24>::zero();
    product.add_transposed(a, 8, b);
    assert!(thread::index() != failing && warp::index() as usize + 1000 != failing, "in flight");
    product.add_transposed(a, 8, b);
    let strip = product.finish();
    for part in 0..3 {
        for ([row, col], sum) in strip.part(part).each() {
            out[(16 * warp::index() as usize + row) * 24 + 8 * part + col].set(sum);
        }
    }
}

fn a_warpgroup_multiplies_tiles_that_threads_have_written() -> Result<()> {
    let mut out = vec![f32::NAN; 64 * 24];
    launch!(multiply_transposed[1, 128](usize::MAX, &mut out))?;
    assert_eq!(out, table(64 * 24, |i| 2.0 * product(128, [8 + i / 24, i % 24])));
    Ok(())
}

fn a_product_needs_all_of_its_threads() -> Result<()> {
    #[kernel]
    fn begin() {
        Accumulator::zero();
    }
    #[kernel]
    fn lose_a_lane(out: &[Slot<f32>]) {
        let tile = shared!(type Tile<f16, 64, 64>);
        (thread::index()..64 * 64).step_by(128).for_each(|i| tile[[i / 64, i % 64]].set(f16::ONE));
        thread::sync_threads();
        let mut product = Product::<64>::zero();
        if thread::index() != 37 {
            product.add(tile, 0, tile);
            out[thread::index()].set(product.finish().part(0).each()[0].1);
        }
    }
    launch!(begin[1, 48]())?;
    assert!(fault(ironwarp::synchronize()).message.contains("all 32 lanes"));
    let mut out = vec![0.0; 64 * 24];
    assert!(fault(launch!(lose_a_lane[1, 128](&mut out))).message.contains("all 32 lanes"));
    assert!(
        fault(launch!(multiply_transposed[1, 96](usize::MAX, &mut out)))
            .message
            .contains("whole warpgroup")
    );
    // One lane, then a whole warp.
    for failing in [0, 37, 1000, 1002] {
        assert_eq!(
            fault(launch!(multiply_transposed[1, 128](failing, &mut out))).message,
            "in flight"
        );
    }
    a_warpgroup_multiplies_tiles_that_threads_have_written()
}

/// The second warp hands the first `turns` values through two slots each, and panics in turn `failing`.
#[kernel]
fn hand_over(turns: usize, failing: usize, totals: &[Slot<usize>]) {
    let (slots, lane) = (shared!([[usize; 32]; 2]), warp::lane() as usize);
    let [full, empty] = shared!(type [[Barrier<32>; 2]; 2]);
    let mut total = 0;
    for turn in 0..turns {
        let (stage, lap) = (turn % 2, turn / 2);
        if warp::index() == 1 {
            lap.checked_sub(1).inspect(|&last| empty[stage].wait(last));
            assert!(turn != failing || lane != 7, "dropped");
            slots[stage][lane].set(turn * lane);
            full[stage].arrive();
        } else {
            full[stage].wait(lap);
            total += slots[stage][31 - lane].get();
            empty[stage].arrive();
        }
    }
    if warp::index() == 0 {
        totals[lane].set(total);
    }
}

fn a_barrier_passes_values_round_a_ring() -> Result<()> {
    let mut totals = [0; 32];
    launch!(hand_over[1, 64](11, usize::MAX, &mut totals))?;
    assert_eq!(totals[..], table(32, |lane| 55 * (31 - lane)));
    Ok(())
}

/// Copies the tile at `from` to `to`, unless it panics first, with the load in flight.
#[kernel]
fn move_tile<T: Element>(
    matrix: TilesIn<T, 8>,
    from: [usize; 2],
    to: [usize; 2],
    fails: bool,
    out: TilesOut<T, 8>,
) {
    let (tile, landed) = (shared!(type Tile<T, 8, 128>), shared!(type LoadBarrier));
    if thread::thread_idx().x == 33 {
        landed.start([matrix.load([0, 0], tile)]);
        landed.start([matrix.load(from, tile)]);
        assert!(!fails, "in flight");
    }
    thread::sync_threads();
    if thread::thread_idx().x == 0 && !fails {
        landed.wait(1);
        out.store(to, tile);
    }
}

fn a_panic_ends_the_waits_for_it() -> Result<()> {
    #[kernel]
    fn starve(out: &[Slot<f32>]) {
        let (tile, never) = (shared!(type Tile<f16, 64, 64>), shared!(type LoadBarrier));
        (thread::index()..64 * 64).step_by(160).for_each(|i| tile[[i / 64, i % 64]].set(f16::ONE));
        thread::sync_threads();
        if thread::index() >= 128 {
            return assert!(out.is_empty(), "no loads");
        }
        let mut product = Product::<64>::zero();
        product.add(tile, 0, tile);
        product.wait_for(never, 0);
        out[0].set(product.finish().part(0).each()[0].1);
    }
    assert_eq!(fault(launch!(starve[1, 160](&mut [0.0]))).message, "no loads");
    assert_eq!(fault(launch!(hand_over[1, 64](11, 4, &mut [0; 32]))).message, "dropped");
    let (matrix, mut out) = (DeviceBuffer::<u32>::zeroed(4096)?, DeviceBuffer::zeroed(4096)?);
    let blocks = if is_on_cpu(matrix.gpu()) { 2 } else { 100_000 };
    let (matrix, mut out) =
        (matrix.shaped([32, 128])?.tiles()?, out.shaped_mut([32, 128])?.tiles()?);
    launch!(move_tile[blocks, 64](&matrix, [8, 0], [0, 0], true, &mut out))?;
    assert_eq!(fault(ironwarp::synchronize()).message, "in flight");
    a_barrier_passes_values_round_a_ring()
}

fn tiles_are_clipped_to_their_matrix() -> Result<()> {
    fn check<T: Element + From<u8> + PartialEq + std::fmt::Debug>() -> Result<()> {
        let value = |row: usize, col: usize| T::from((1 + (row * 31 + col) % 250) as u8);
        let matrix = DeviceBuffer::from_slice(&table(11 * 160, |i| value(i / 160, i % 160)))?;
        let matrix = matrix.shaped([11, 160])?.padded_tiles(139)?;
        for (from, to) in [
            ([0, 0], [0, 0]),
            ([5, 32], [1, 0]),
            ([1, 0], [6, 64]),
            ([usize::MAX, 1 << 40], [0, 16]),
            ([0, 0], [1 << 32, 0]),
        ] {
            let mut out = DeviceBuffer::from_slice(&[T::from(255); 10 * 144])?;
            launch!(move_tile[1, 64](&matrix, from, to, false, &mut out.shaped_mut([10, 144])?.tiles()?))?;
            let expected =
                |i: usize| match ((i / 144).wrapping_sub(to[0]), (i % 144).wrapping_sub(to[1])) {
                    (row @ ..8, col @ ..128)
                        if from[0] < 11 && from[0] + row < 11 && from[1] + col < 139 =>
                    {
                        value(from[0] + row, from[1] + col)
                    }
                    (..8, ..128) => T::from(0),
                    _ => T::from(255),
                };
            assert_eq!(out.to_vec()?, table(1440, expected), "from {from:?} to {to:?}");
        }
        let mut out = DeviceBuffer::<T>::zeroed(128)?;
        launch!(move_tile[1, 64](&matrix, [0, 0], [0, 1], false, &mut out.shaped_mut([1, 128])?.tiles()?))?;
        assert!(fault(ironwarp::synchronize()).message.contains("a multiple of 16 bytes"));
        Ok(())
    }
    check::<u8>().and(check::<u32>()).and(check::<f64>())
}

fn a_matrix_that_the_engine_cannot_move_is_refused() -> Result<()> {
    let buffer = DeviceBuffer::<f32>::zeroed(100)?;
    assert_fails(buffer.shaped([10, 10])?.tiles::<8>(), "a row is not a multiple of 16 bytes");
    assert_fails(buffer.slice(1..41).shaped([10, 4])?.tiles::<8>(), "does not start at a multiple");
    assert_fails(buffer.slice(..0).shaped([0, 4])?.tiles::<8>(), "it is empty");
    assert_fails(
        buffer.shaped([25, 4])?.padded_tiles::<8>(5),
        "shape [25, 5] for tiles: its rows are not that long",
    );
    Ok(())
}

fn the_simulator_shows_a_missing_wait() -> Result<()> {
    #[kernel]
    fn peek(values: &[u32], matrix: TilesIn<u32, 8>, stored: TilesOut<u32, 8>, out: Out<[u32; 4]>) {
        let (slot, tile, landed) =
            (shared!([u32; 1]), shared!(type Tile<u32, 8, 32>), shared!(type LoadBarrier));
        slot[0].set(0);
        tile[[0, 0]].set(0);
        copy::start(&values.as_chunks().0[0], slot);
        copy::commit();
        landed.start([matrix.load([0, 0], tile)]);
        copy::wait::<1>();
        let early = [slot[0].get(), tile[[0, 0]].get()];
        copy::wait::<0>();
        landed.wait(0);
        out.each()
            .for_each(|(_, out)| *out = [early[0], early[1], slot[0].get(), tile[[0, 0]].get()]);
        stored.store([0, 0], tile);
        tile[[0, 0]].set(1);
        tensor::wait_for_stores::<0>();
        tile[[0, 1]].set(2);
    }
    let (values, mut stored, mut out) =
        (DeviceBuffer::from_slice(&[7; 4])?, DeviceBuffer::zeroed(4)?, [[9; 4]]);
    let settings = [("IRONWARP_SIM_CHECK", "0")];
    crate::harness::isolated(&settings, || {
        launch!(peek[1, 1](&values, &values.shaped([1, 4])?.tiles()?, &mut stored.shaped_mut([1, 4])?.tiles()?, &mut out))?;
        assert_eq!((out, stored.to_vec()?), ([[0, 0, 7, 7]], vec![1, 7, 7, 7]));
        Ok(())
    })
}

fn the_checks_follow_each_of_the_engines_copies() -> Result<()> {
    /// Thread 1 loads two tiles. Thread 0 waits for both, and thread 1 only for number `awaited`.
    #[kernel]
    fn read_first_tile(awaited: usize, matrix: TilesIn<u32, 8>) {
        let (tiles, landed) = (shared!(type [Tile<u32, 8, 32>; 2]), shared!(type [LoadBarrier; 2]));
        if thread::index() == 1 {
            (0..2).for_each(|i| landed[i].start([matrix.load([0, 0], &tiles[i])]));
        }
        thread::sync_threads();
        (0..2).filter(|&i| thread::index() == 0 || i == awaited).for_each(|i| landed[i].wait(0));
        tiles[0][[0, 0]].get();
    }
    /// Stores a tile twice, of which only the first `written` elements have values.
    #[kernel]
    fn store_twice<const PENDING: u32>(written: usize, a: TilesOut<u32, 8>, b: TilesOut<u32, 8>) {
        let tile = shared!(type Tile<u32, 8, 32>);
        (0..written).for_each(|col| tile[[0, col]].set(1));
        a.store([0, 0], tile);
        b.store([0, 0], tile);
        tensor::wait_for_stores::<PENDING>();
        tile[[0, 0]].set(2);
    }
    let (mut a, mut b) = (DeviceBuffer::zeroed(4)?, DeviceBuffer::zeroed(4)?);
    sim::with_checks(true, || {
        let matrix = a.shaped([1, 4])?.tiles()?;
        for seed in 0..20 {
            let read =
                |awaited| sim::with_seed(seed, || launch!(read_first_tile[1, 2](awaited, &matrix)));
            assert_eq!([1, 2].map(|awaited| fault(read(awaited)).kind), [FaultKind::Race; 2]);
            read(0)?;
        }
        let (mut a, mut b) = (a.shaped_mut([1, 4])?.tiles()?, b.shaped_mut([1, 4])?.tiles()?);
        assert_eq!(
            fault(launch!(store_twice::<0>[1, 1](3, &mut a, &mut b))).kind,
            FaultKind::Uninitialised
        );
        assert_eq!(fault(launch!(store_twice::<1>[1, 1](4, &mut a, &mut b))).kind, FaultKind::Race);
        launch!(store_twice::<0>[1, 1](4, &mut a, &mut b))
    })
}

fn the_simulator_reports_a_wait_for_the_wrong_phase() -> Result<()> {
    #[kernel]
    fn misjudge(arrivals: usize, phase: usize) {
        let barrier = shared!(type Barrier<1>);
        (0..arrivals).for_each(|_| barrier.arrive());
        barrier.wait(phase);
    }
    let run =
        |arrivals, phase| launch!(misjudge[1, 1](arrivals, phase)).and(ironwarp::synchronize());
    run(2, 1)?;
    assert_eq!(fault(run(2, 2)).kind, FaultKind::Deadlock);
    assert_eq!(fault(run(2, 0)).message, "it waits for phase 0 of a barrier that is in phase 2");
    assert_eq!(fault(run(0, 1)).message, "it waits for phase 1 of a barrier that is in phase 0");
    Ok(())
}
