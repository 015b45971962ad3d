//! Strides, sub-views and tiles.

use crate::harness::{fault, table, tests};
use ironwarp::{Result, StridedMut, prelude::*};

tests![
    a_view_selects_what_it_says,
    a_view_is_checked_when_it_is_made_and_when_it_is_indexed,
    each_tile_goes_to_one_thread_whatever_the_grid,
    threads_that_choose_different_parts_cannot_race,
    a_part_of_an_output_has_its_own_positions,
];

fn a_view_selects_what_it_says() -> Result<()> {
    #[kernel]
    fn pick(a: In3<u32>, out: &[Slot<u32>]) {
        let view =
            a.slice([1..3, 0..4, 1..5]).step_by([1, 3, 2]).transposed().tile([1, 0, 0], [1, 2, 2]);
        let out = Strided::new(out, [2, 3]).transposed();
        for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            out[[i, j]].set(view[[0, i, j]]);
        }
        out[[2, 0]].set(a.row(2).tile([3, 3], [1, 2])[[0, 1]]);
        out[[2, 1]].set(view.get([1, 0, 0]).map_or(1, |_| 0));
    }
    let a =
        DeviceBuffer::from_slice(&table(60, |i| (i / 20 * 100 + i / 5 % 4 * 10 + i % 5) as u32))?;
    let mut out = [0; 6];
    launch!(pick[1, 1](&a.shaped([3, 4, 5])?, &mut out))?;
    assert_eq!(out, [103, 133, 234, 203, 233, 1]);
    Ok(())
}

fn a_view_is_checked_when_it_is_made_and_when_it_is_indexed() -> Result<()> {
    #[kernel]
    fn read(a: In2<u32>, [at, shape, steps, index]: [[usize; 2]; 4], out: Out<u32>) {
        out.each().for_each(|(_, out)| *out = a.tile(at, shape).step_by(steps)[index]);
    }
    let (a, mut out, most) = (DeviceBuffer::from_slice(&table(12, |i| i as u32))?, [0], usize::MAX);
    let mut run =
        |request| launch!(read[1, 1](&a.shaped([3, 4])?, request, &mut out)).map(|()| out[0]);
    assert_eq!(run([[1, 1], [2, 3], [most, 2], [0, 1]])?, 7);
    for (request, text) in [
        ([[1, 1], [2, 4], [1, 1], [0, 0]], "reaches outside"),
        ([[4, 0], [0, 1], [1, 1], [0, 0]], "reaches outside"),
        ([[most, 0], [2, 1], [1, 1], [1, 0]], "reaches outside"),
        ([[1, 0], [most, 1], [1, 1], [5, 0]], "reaches outside"),
        ([[0, 0], [2, 2], [1, 0], [0, 0]], "step must not be 0"),
        ([[0, 0], [2, 3], [1, 2], [0, 2]], "the len is 2 but the index is 2"),
        ([[3, 4], [0, 0], [1, 1], [0, 0]], "the len is 0 but the index is 0"),
    ] {
        let fault = fault(run(request));
        assert!(
            fault.message.contains(text) && fault.location.unwrap().file == file!(),
            "{request:?}"
        );
    }
    assert!(std::panic::catch_unwind(|| StridedMut::new(&mut [0; 6], [2, 4]).shape()).is_err());
    Ok(())
}

fn each_tile_goes_to_one_thread_whatever_the_grid() -> Result<()> {
    #[kernel]
    fn number(mut out: OutTiles<u32, 2, 3>) {
        let [_, cols] = out.shape();
        for ([row, col], mut tile) in out.reborrow().each() {
            let [down, across] = tile.shape();
            let before = tile[[down - 1, across - 1]];
            tile.write(
                [0, 1].map(|i| [0, 1, 2].map(|j| before + 1 + ((row + i) * cols + col + j) as u32)),
            );
        }
        out.each().for_each(|(_, tile)| tile.transposed()[[0, 0]] += 1000);
    }
    for block in [(1, 1, 1), (3, 3, 1), (4, 2, 1), (4, 3, 1), (4, 3, 2), (16, 16, 1)] {
        let mut out = DeviceBuffer::zeroed(50)?;
        launch!(number[1, block](&mut out.shaped_mut([5, 10])?))?;
        let is_corner = |i: usize| (i / 10).is_multiple_of(2) && (i % 10).is_multiple_of(3);
        assert_eq!(
            out.to_vec()?,
            table(50, |i| 1 + i as u32 + 1000 * u32::from(is_corner(i))),
            "{block:?}"
        );
    }
    Ok(())
}

fn threads_that_choose_different_parts_cannot_race() -> Result<()> {
    #[kernel]
    fn mark(out: Out2<u32>) {
        let first = thread::index() % 3;
        out.slice([0..4, first..6]).each().for_each(|(_, out)| *out += 1 + thread::index() as u32);
    }
    let mut out = DeviceBuffer::zeroed(24)?;
    launch!(mark[1, (6, 4)](&mut out.shaped_mut([4, 6])?))?;
    assert_eq!(out.to_vec()?, table(24, |i| 1 + i as u32));
    Ok(())
}

fn a_part_of_an_output_has_its_own_positions() -> Result<()> {
    #[kernel]
    fn mark(last: usize, out: Out3<u32>) {
        let part = out.step_by([1, 1, 2]).slice([1..2, 1..3, 1..last]);
        let [_, _, cols] = part.shape();
        part.each().for_each(|([_, row, col], out)| *out = 1 + (row * cols + col) as u32);
    }
    let mut out = DeviceBuffer::zeroed(42)?;
    launch!(mark[1, (2, 2)](3, &mut out.shaped_mut([2, 3, 7])?))?;
    assert_eq!(
        out.to_vec()?,
        table(42, |i| [30, 32, 37, 39]
            .iter()
            .position(|&it| it == i)
            .map_or(0, |it| it as u32 + 1))
    );
    launch!(mark[1, 1](5, &mut out.shaped_mut([2, 3, 7])?))?;
    assert!(fault(out.to_vec()).message.contains("reaches outside"));
    Ok(())
}
