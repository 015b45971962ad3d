//! Whatever the grid, each element of an output goes to exactly one thread.

use crate::harness::{table, tests};
use ironwarp::{Result, prelude::*};

tests![
    flat_elements_are_dealt_once,
    matrices_are_tiled_once,
    volumes_are_tiled_once,
    rows_are_dealt_once,
    two_outputs_zip_and_one_can_be_revisited,
];

type Size = (u32, u32, u32);

const LAUNCHES: [(Size, Size); 6] = [
    ((1, 1, 1), (1, 1, 1)),
    ((3, 1, 1), (7, 1, 1)),
    ((1, 4, 1), (1, 3, 1)),
    ((2, 3, 2), (3, 2, 2)),
    ((1, 1, 5), (1, 1, 3)),
    ((5, 4, 3), (16, 8, 4)),
];

/// The visits that an element has had, the index that it was given, and the thread that got it.
type Visit = [usize; 3];

fn visit(element: &mut Visit, index: usize, owner: usize) {
    *element = [element[0] + 1, index, owner];
}

/// This thread's position in the whole grid, packed by `pack`.
fn position() -> usize {
    let (block, size, at) = (thread::block_idx(), thread::block_dim(), thread::thread_idx());
    pack(
        [block.z * size.z + at.z, block.y * size.y + at.y, block.x * size.x + at.x]
            .map(|it| it as usize),
    )
}

fn pack([z, y, x]: [usize; 3]) -> usize {
    z << 32 | y << 16 | x
}

/// The threads of a launch along `z`, `y` and `x`.
fn extent(grid: Size, block: Size) -> [usize; 3] {
    [grid.2 * block.2, grid.1 * block.1, grid.0 * block.0].map(|it| it as usize)
}

/// Checks that each element was visited once, by `owner` of its index and the launch's extent.
fn check(
    len: usize,
    launch: impl Fn(Size, Size, &mut DeviceBuffer<Visit>) -> Result<()>,
    owner: impl Fn(usize, [usize; 3]) -> usize,
) -> Result<()> {
    for (grid, block) in LAUNCHES {
        let mut out = DeviceBuffer::zeroed(len)?;
        launch(grid, block, &mut out)?;
        let expected = table(len, |i| [1, i, owner(i, extent(grid, block))]);
        assert_eq!(out.to_vec()?, expected, "{grid:?} blocks of {block:?}");
    }
    Ok(())
}

fn flat_elements_are_dealt_once() -> Result<()> {
    #[kernel]
    fn mark(out: Out<Visit>) {
        out.each().for_each(|(i, element)| visit(element, i, thread::index()));
    }
    check(301, |grid, block, out| launch!(mark[grid, block](out)), |i, [z, y, x]| i % (z * y * x))
}

fn matrices_are_tiled_once() -> Result<()> {
    #[kernel]
    fn mark(out: Out2<Visit>) {
        let [_, cols] = out.shape();
        out.each().for_each(|([row, col], element)| visit(element, row * cols + col, position()));
    }
    check(
        13 * 23,
        |grid, block, out| launch!(mark[grid, block](&mut out.shaped_mut([13, 23])?)),
        |i, [_, y, x]| pack([0, i / 23 % y, i % 23 % x]),
    )
}

fn volumes_are_tiled_once() -> Result<()> {
    #[kernel]
    fn mark(out: Out3<Visit>) {
        let [_, rows, cols] = out.shape();
        for ([plane, row, col], element) in out.each() {
            visit(element, (plane * rows + row) * cols + col, position());
        }
    }
    check(
        5 * 7 * 9,
        |grid, block, out| launch!(mark[grid, block](&mut out.shaped_mut([5, 7, 9])?)),
        |i, [z, y, x]| pack([i / 63 % z, i / 9 % 7 % y, i % 9 % x]),
    )
}

fn rows_are_dealt_once() -> Result<()> {
    #[kernel]
    fn mark(out: OutRows<Visit>) {
        for (row, elements) in out.each() {
            let cols = elements.len();
            for (col, element) in elements.iter_mut().enumerate() {
                visit(element, row * cols + col, thread::index());
            }
        }
    }
    check(
        50 * 3,
        |grid, block, out| launch!(mark[grid, block](&mut out.shaped_mut([50, 3])?)),
        |i, [z, y, x]| i / 3 % (z * y * x),
    )
}

fn two_outputs_zip_and_one_can_be_revisited() -> Result<()> {
    #[kernel]
    fn both(mut squares: Out<usize>, lengths: Out<usize>) {
        let len = squares.len();
        squares.reborrow().each().for_each(|(i, square)| *square = i);
        for ((_, square), (_, length)) in squares.each().zip(lengths.each()) {
            (*square, *length) = (*square * *square, len);
        }
    }
    let (mut squares, mut lengths) = ([0; 10], [0; 10]);
    launch!(both[1, 3](&mut squares, &mut lengths))?;
    assert_eq!((squares.to_vec(), lengths), (table(10, |i| i * i), [10; 10]));
    Ok(())
}
