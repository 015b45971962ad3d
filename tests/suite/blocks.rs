//! What a block's reduction is made of.

use crate::{
    common::{in_threads, mix},
    harness::{table, tests},
};
use ironwarp::{Result, prelude::*};

tests![
    a_blocks_threads_are_numbered_along_each_axis,
    a_sum_is_a_butterfly,
    only_neighbours_are_combined
];

fn a_sum_is_a_butterfly() -> Result<()> {
    #[kernel]
    fn share(x: &[f32], out: Out<f32>) {
        out.each().for_each(|(i, out)| *out = x[i] / block::reduce(x[i], |a, b| a + b));
    }
    let mut out = [0.0; 256];
    launch!(share[1, 256](&[3.0; 256], &mut out))?;
    assert_eq!(out, [1.0 / 256.0; 256]);
    // The other two are a loop for a warp with lanes missing, and one across the warps.
    let ptx = share::ptx()?;
    assert_eq!(["shfl.sync.bfly", "shfl.sync"].map(|it| ptx.matches(it).count()), [5, 7], "{ptx}");
    Ok(())
}

/// Each thread offers the range of its rank among those that stay, and a range joins only the next.
fn only_neighbours_are_combined() -> Result<()> {
    let join = |[start, end]: [u32; 2], [next, last]: [u32; 2]| {
        assert_eq!(end, next);
        [start, last]
    };
    for threads in [2, 31, 64, 96, 200, 1023] {
        let found = in_threads(1, threads, move |i| block::reduce([i as u32, i as u32 + 1], join))?;
        assert_eq!(found, vec![[0, threads as u32]; threads]);
    }
    #[kernel]
    fn some<F: Fn([u32; 2], [u32; 2]) -> [u32; 2]>(
        join: F,
        ranks: &[[u32; 2]],
        out: Out<[u32; 2]>,
    ) {
        for (i, out) in out.each().filter(|&(i, _)| ranks[i][0] != ranks[i][1]) {
            *out = block::reduce(ranks[i], join);
        }
    }
    for one_in in [2, 5, 20] {
        let mut count = 0;
        let ranks = table(200, |i| {
            let rank = count;
            count += u32::from(mix(i as u64).is_multiple_of(one_in));
            [rank, count]
        });
        let mut out = [[0; 2]; 200];
        launch!(some[1, 200](join, &ranks, &mut out))?;
        assert_eq!(out[..], table(200, |i| [0, count * (ranks[i][1] - ranks[i][0])]));
    }
    Ok(())
}

fn a_blocks_threads_are_numbered_along_each_axis() -> Result<()> {
    #[kernel]
    fn number(out: Out<[usize; 2]>) {
        out.each().for_each(|(_, out)| *out = [thread::index_in_block(), thread::count_in_block()]);
    }
    let mut out = [[0; 2]; 48];
    launch!(number[2, (4, 3, 2)](&mut out))?;
    assert_eq!(out, std::array::from_fn(|i| [i % 24, 24]));
    Ok(())
}
