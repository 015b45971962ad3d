//! Tiles of arrays with more axes, and more shared memory than PTX can declare.

use crate::harness::{assert_fails, table, tests};
use ironwarp::{
    Result,
    prelude::*,
    tensor::{LoadBarrier, Tile, TilesIn, TilesOut},
};

tests![
    a_tile_ends_at_its_own_matrix: Hopper,
    each_obstacle_is_named: Hopper,
    large_arrays_share_a_block_with_its_dynamic_region,
];

/// Moves a tile, and adds its row to each element on the way, which shows how it is swizzled.
#[kernel]
fn relay<const COLS: usize, const RANK: usize>(
    from: TilesIn<u16, 8, COLS, RANK>,
    corners: [[usize; RANK]; 2],
    to: TilesOut<u16, 8, COLS, RANK>,
) {
    let (tile, landed) = (shared!(type Tile<u16, 8, COLS>), shared!(type LoadBarrier));
    landed.start([from.load(corners[0], tile)]);
    landed.wait(0);
    for at @ [row, col] in (0..8 * COLS).map(|i| [i / COLS, i % COLS]) {
        tile[at].set(tile[at].get() + (row + col) as u16);
    }
    to.store(corners[1], tile);
}

fn a_tile_ends_at_its_own_matrix() -> Result<()> {
    /// The arrays have matrices of 5 rows, and the source's axes are not in the order of its memory.
    fn check<const COLS: usize, const RANK: usize>() -> Result<()> {
        let shape: [usize; RANK] = std::array::from_fn(|axis| [104, 5, 3, 2, 2][RANK - 1 - axis]);
        let (len, mut stored, mut axes) =
            (shape.iter().product(), shape, std::array::from_fn(|axis| axis));
        stored.swap(0, RANK - 2);
        axes.swap(0, RANK - 2);
        let source = NdArray::from_slice(stored, &table(len, |i| i as u16))?;
        let (source, mut out) = (source.permute(axes)?, NdArray::full(shape, 7)?);
        let corner = |row, col| std::array::from_fn(|axis| [col, row, 1, 1, 0][RANK - 1 - axis]);
        launch!(relay::<COLS, RANK>[1, 1](&source.tiles()?, [corner(3, 32), corner(1, 16)], &mut out.view_mut().tiles()?))?;
        let (out, matrix) = (out.to_vec()?, if RANK == 3 { 1 } else { 4 });
        for (i, &found) in out.iter().enumerate() {
            let (row, col) = ((i / 104 % 5).wrapping_sub(1), (i % 104).wrapping_sub(16));
            let expected = match i / 520 == matrix && row < 8 && col < COLS {
                true => source.get(corner(3 + row, 32 + col))?.unwrap_or(0) + (row + col) as u16,
                false => 7,
            };
            assert_eq!(found, expected, "at {i}, with {COLS} columns and {RANK} axes");
        }
        Ok(())
    }
    check::<80, 3>().and(check::<96, 4>()).and(check::<64, 5>())
}

fn each_obstacle_is_named() -> Result<()> {
    let mut x = NdArray::<f32, 3>::zeros([2, 4, 8])?;
    assert_fails(x.permute([0, 2, 1])?.tiles::<8>(), "the stride of its last axis is not 1");
    assert_fails(x.flip(0)?.tiles::<8>(), "a stride is negative");
    assert_fails(
        x.buffer().strided([2, 4, 4], [30, 4, 1])?.tiles::<8>(),
        "shape [2, 4, 4] for tiles: a stride is not a multiple",
    );
    assert_fails(x.slice_axis(2, 1..)?.tiles::<8>(), "does not start at a multiple of 16 bytes");
    x.slice_axis(2, ..5)?.tiles::<8>()?;
    assert_fails(x.view_mut().slice_axis(2, ..5)?.tiles::<8>(), "a store could write past it");
    assert_fails(
        x.buffer_mut().slice_mut(..5).shaped_mut([1, 5])?.tiles::<8>(),
        "a store could write past it",
    );
    Ok(())
}

fn large_arrays_share_a_block_with_its_dynamic_region() -> Result<()> {
    #[kernel]
    fn mirror(out: Out<[u32; 4]>) {
        let (odd, large, dynamic) = (shared!([u8; 3]), shared!([u32; 14_000]), shared!([u32]));
        let (tile, me) = (shared!(type Tile<u32, 8, 32>), thread::index());
        odd.get(me).inspect(|it| it.set(5));
        tile[[me / 32, me % 32]].set(9);
        for (slots, offset) in [(&large[..], 0), (dynamic, 1 << 20)] {
            (me..slots.len()).step_by(256).for_each(|i| slots[i].set(offset + i as u32));
        }
        thread::sync_threads();
        let others = u32::from(odd[me % 3].get()) + tile[[me % 8, me / 8]].get();
        out.each().for_each(|(i, out)| {
            *out = [large[13_999 - i].get(), dynamic[i].get(), dynamic.len() as u32, others]
        });
    }
    let mut out = vec![[0; 4]; 256];
    launch!(mirror[1, 256, 0, 1200](&mut out))?;
    assert_eq!(out, table(256, |i| [13_999 - i as u32, (1 << 20) + i as u32, 300, 14]));
    let limit = ironwarp::gpus()?.current().limits().shared_bytes;
    assert_fails(
        launch!(mirror[1, 256, 0, limit - 56_000](&mut out)),
        "the dynamic shared memory in bytes",
    );
    assert!(mirror::ptx()?.contains(".target sm_75"));
    Ok(())
}
