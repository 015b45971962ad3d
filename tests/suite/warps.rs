//! Warp operations.

use crate::{
    common::in_threads,
    harness::{fault, table, tests},
};
use ironwarp::{FaultKind, Result, prelude::*};
use warp::Lanes;

tests![
    lanes_follow_the_thread_number,
    shuffles,
    values_of_any_size_shuffle,
    votes,
    matches,
    reductions,
    a_reduction_keeps_lane_order,
    a_partial_warp_reduces_its_own_lanes,
    halves_of_a_warp_work_apart,
    sync_orders_shared_memory,
    a_lane_outside_its_mask_is_a_fault,
    a_deadlock_is_a_fault: Simulator,
];

fn lanes_follow_the_thread_number() -> Result<()> {
    #[kernel]
    fn report(out: Out<[u32; 2]>) {
        out.each().for_each(|(_, out)| *out = [warp::index(), warp::lane()]);
    }
    let mut out = vec![[0; 2]; 180];
    launch!(report[2, (5, 6, 3)](&mut out))?;
    assert_eq!(out, table(180, |i| [i as u32 % 90 / 32, i as u32 % 90 % 32]));
    Ok(())
}

fn shuffles() -> Result<()> {
    for by in [0, 1, 5, 31, 32, 33, u32::MAX] {
        let got = in_threads(1, 64, move |i| {
            [
                warp::shuffle(i, by),
                warp::shuffle_up(i, by),
                warp::shuffle_down(i, by),
                warp::shuffle_xor(i, by),
            ]
        })?;
        let expected = table(64, |i| {
            let (lane, by) = (i as i64 % 32, i64::from(by));
            let from =
                |source| if (0..32).contains(&source) { i / 32 * 32 + source as usize } else { i };
            [by % 32, lane - by, lane + by, lane ^ by].map(from)
        });
        assert_eq!(got, expected, "by {by}");
    }
    Ok(())
}

fn values_of_any_size_shuffle() -> Result<()> {
    let odd = |i: usize| [1, 2, 3, 4, 5, 6, 7].map(|factor| (i * factor) as u8);
    assert_eq!(
        in_threads(1, 32, move |i| warp::shuffle_xor(odd(i), 1))?,
        table(32, |i| odd(i ^ 1))
    );
    let wide = |i: usize| [i as f64 / 3.0; 3];
    assert_eq!(in_threads(1, 32, move |i| warp::shuffle(wide(i), 9))?, [wide(9); 32]);
    Ok(())
}

fn votes() -> Result<()> {
    let got = in_threads(1, 64, |i| {
        [warp::ballot(i % 4 == 0), warp::all(i != 40).into(), warp::any(i == 40).into()]
    })?;
    assert_eq!(got, table(64, |i| [0x1111_1111, (i < 32).into(), (i >= 32).into()]));
    Ok(())
}

fn matches() -> Result<()> {
    // The halves of the value group the lanes in different ways.
    let got = in_threads(1, 64, |i| {
        [warp::match_any(((i % 32 / 16) << 32) | (i % 2)), warp::match_all(i.max(31)).into()]
    })?;
    assert_eq!(got, table(64, |i| [0x5555 << (i % 2 + i % 32 / 16 * 16), (i < 32).into()]));
    Ok(())
}

fn reductions() -> Result<()> {
    let got = in_threads(1, 64, |i| {
        let x = (i as f64 - 20.0).abs();
        [warp::sum(x), warp::min(x), warp::max(x)]
    })?;
    assert_eq!(got, table(64, |i| if i < 32 { [276.0, 0.0, 20.0] } else { [880.0, 12.0, 43.0] }));
    // Lanes 1 and 2 would overflow together, but no sum in lane order does.
    let extremes = in_threads(1, 32, |i| warp::sum([-i32::MAX, i32::MAX, i32::MAX, 0][i.min(3)]))?;
    assert_eq!(extremes, [i32::MAX; 32]);
    Ok(())
}

fn a_reduction_keeps_lane_order() -> Result<()> {
    // Composition of the maps `x -> a * x + b`, which does not commute.
    let compose =
        |[a, b]: [u32; 2], [c, d]: [u32; 2]| [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)];
    let map = |i: usize| [2 * i as u32 + 3, i as u32];
    for lanes in [32, 19] {
        let expected = (0..lanes).map(map).reduce(compose).unwrap();
        assert_eq!(
            in_threads(1, lanes, move |i| warp::reduce(map(i), compose))?,
            vec![expected; lanes]
        );
    }
    Ok(())
}

fn a_partial_warp_reduces_its_own_lanes() -> Result<()> {
    assert_eq!(in_threads(1, 37, |_| warp::sum(1))?, table(37, |i| if i < 32 { 32 } else { 5 }));
    let some_end_early = in_threads(1, 32, |i| if i % 4 == 0 { 0 } else { warp::sum(1) })?;
    assert_eq!(some_end_early, table(32, |i| if i % 4 == 0 { 0 } else { 24 }));
    Ok(())
}

fn halves_of_a_warp_work_apart() -> Result<()> {
    let got = in_threads(1, 32, |i| {
        let part = if i % 2 == 0 { Lanes(0x5555_5555).sum(i) } else { Lanes(0xaaaa_aaaa).max(i) };
        part + warp::shuffle_xor(part, 1)
    })?;
    assert_eq!(got, [240 + 31; 32]);
    Ok(())
}

fn sync_orders_shared_memory() -> Result<()> {
    let got = in_threads(1, 64, |i| {
        let slots = shared!([usize; 64]);
        slots[i].set(i);
        warp::sync();
        slots[i ^ 31].get()
    })?;
    assert_eq!(got, table(64, |i| i ^ 31));
    Ok(())
}

fn a_lane_outside_its_mask_is_a_fault() -> Result<()> {
    let fault = fault(in_threads(1, 3, |_| Lanes(0b011).ballot(true)));
    assert!(fault.message.contains("must include the calling lane"), "{fault}");
    assert_eq!((fault.thread.x, &*fault.location.unwrap().file), (2, file!()));
    Ok(())
}

fn a_deadlock_is_a_fault() -> Result<()> {
    let fault =
        fault(in_threads(1, 2, |i| if i == 0 { warp::sync() } else { thread::sync_threads() }));
    assert_eq!((fault.kind, &*fault.location.unwrap().file), (FaultKind::Deadlock, file!()));
    Ok(())
}
