//! Launch settings that are out of range.

use crate::{common::fill, harness::tests};
use ironwarp::{Error, Limit, Result, prelude::*};

tests![
    each_axis_has_its_limit,
    totals_have_theirs,
    shared_memory_counts_the_fixed_part,
    launch_bounds_are_enforced,
    registers_limit_the_block: Gpu,
];

/// The setting at fault and its upper limit, which the message must give too.
#[track_caller]
fn limit(result: Result<()>) -> (Limit, u64) {
    match result {
        Err(ref error @ Error::Limit { what, max, .. }) => {
            assert!(error.to_string().contains(&max.to_string()), "{error}");
            (what, max)
        }
        other => panic!("expected a limit, not {other:?}"),
    }
}

fn each_axis_has_its_limit() -> Result<()> {
    let mut out = DeviceBuffer::<u8>::zeroed(1)?;
    let grid_x = (Limit::GridAxis('x'), i32::MAX as u64);
    assert_eq!(limit(launch!(fill[1_usize << 31, 1](1, &mut out))), grid_x);
    assert_eq!(limit(launch!(fill[(1_usize << 32) + 1, 1](1, &mut out))), grid_x);
    assert_eq!(limit(launch!(fill[-1, 1](1, &mut out))), grid_x);
    assert_eq!(limit(launch!(fill[0, 1](1, &mut out))), grid_x);
    assert_eq!(limit(launch!(fill[(1, 65_536), 1](1, &mut out))), (Limit::GridAxis('y'), 65_535));
    assert_eq!(
        limit(launch!(fill[(1, 1, 65_536), 1](1, &mut out))),
        (Limit::GridAxis('z'), 65_535)
    );
    assert_eq!(limit(launch!(fill[1, 1025](1, &mut out))), (Limit::BlockAxis('x'), 1024));
    assert_eq!(limit(launch!(fill[1, (1, 0)](1, &mut out))), (Limit::BlockAxis('y'), 1024));
    assert_eq!(limit(launch!(fill[1, (1, 1, 65)](1, &mut out))), (Limit::BlockAxis('z'), 64));
    assert_eq!(out.to_vec()?, [0]);
    Ok(())
}

fn totals_have_theirs() -> Result<()> {
    let mut out = [0_u8];
    assert_eq!(limit(launch!(fill[1, (33, 32)](1, &mut out))), (Limit::BlockThreads, 1024));
    // More threads than `thread::index()` could tell apart.
    let largest = (i32::MAX, 65_535, 65_535);
    assert_eq!(limit(launch!(fill[largest, 1024](1, &mut out))), (Limit::Threads, 1 << 62));
    assert_eq!(limit(fill::forall(usize::MAX).launch(1, &mut out)).0, Limit::Threads);
    assert_eq!(limit(fill::forall(-1).launch(1, &mut out)).0, Limit::Threads);
    Ok(())
}

fn shared_memory_counts_the_fixed_part() -> Result<()> {
    #[kernel]
    fn touch<const FIXED: usize>(out: Out<u8>) {
        let (fixed, dynamic) = (shared!([u8; FIXED]), shared!([u8]));
        for (i, out) in out.each() {
            fixed[i].set(1);
            dynamic[dynamic.len() - 1].set(2);
            thread::sync_threads();
            *out = fixed[0].get() + dynamic[dynamic.len() - 1].get();
        }
    }
    let mut out = [0];
    let (what, small) = limit(launch!(touch::<16>[1, 1, 0, usize::MAX](&mut out)));
    let (_, large) = limit(launch!(touch::<4112>[1, 1, 0, -1](&mut out)));
    assert_eq!((what, small - large), (Limit::SharedBytes, 4096));
    assert_eq!(limit(launch!(touch::<4112>[1, 1, 0, large + 1](&mut out))).1, large);
    launch!(touch::<4112>[1, 1, 0, large](&mut out))?;
    assert_eq!(out, [3]);
    Ok(())
}

fn launch_bounds_are_enforced() -> Result<()> {
    #[kernel(max_threads = 96, max_registers = 40)]
    fn bounded(out: Out<u32>) {
        out.each().for_each(|(_, out)| *out = thread::block_dim().x * thread::block_dim().y);
    }
    let mut out = [0];
    assert_eq!(limit(launch!(bounded[1, (25, 4)](&mut out))), (Limit::BlockThreads, 96));
    launch!(bounded[1, (8, 12)](&mut out))?;
    assert_eq!(out, [96]);
    bounded::forall(1000).launch(&mut out)?;
    assert!(out[0] <= 96);
    assert!(bounded::ptx()?.contains(".maxntid 96") && bounded::ptx()?.contains(".maxnreg 40"));
    assert!(!fill::<u8>::ptx()?.contains(".maxn"));
    Ok(())
}

fn registers_limit_the_block() -> Result<()> {
    #[kernel]
    fn hungry(rounds: usize, out: Out<[[f64; 4]; 12]>) {
        for (_, out) in out.each() {
            let mut state = *out;
            for _ in 0..rounds {
                // Written out, so that the state stays in registers.
                macro_rules! step {
                    ($($row:literal)*) => {$(state[$row] = state[$row].map(|x| x * state[11 - $row][0] + 1.0);)*};
                }
                step!(0 1 2 3 4 5 6 7 8 9 10 11);
            }
            *out = state;
        }
    }
    let mut out = [[[0.0; 4]; 12]];
    let (what, most) = limit(launch!(hungry[1, 1024](1, &mut out)));
    assert_eq!(what, Limit::BlockThreads);
    launch!(hungry[1, most](1, &mut out))?;
    assert_eq!(out, [[[1.0; 4]; 12]]);
    Ok(())
}
