//! A kernel's faster forms take things for granted of a launch. One that breaks them must not notice.

use crate::harness::{fault, table, tests};
use ironwarp::{Result, hint, prelude::*};

tests![
    a_flat_index_fails_by_one_element,
    a_loop_that_tests_last_fails_in_its_last_turn,
    sizes_past_32_bits_and_below_0_are_exact,
    an_index_from_a_float_is_reported_whole,
    a_guard_that_is_not_understood_still_guards,
    views_need_not_be_aligned,
    a_wide_load_stays_inside_its_buffer,
    a_counter_that_pauses_is_no_range,
    an_index_that_early_turns_skip_is_stepped_rightly,
    a_check_that_limits_the_next_turn_is_not_deferred,
    long_chains_of_arithmetic_build,
    a_gathers_first_bad_index_is_reported,
    a_failure_before_an_aligned_barrier_ends_the_launch,
    specialised_values_and_others_agree,
    a_specialised_kernel_keeps_its_checks,
    each_combination_has_a_form,
];

fn a_flat_index_fails_by_one_element() -> Result<()> {
    #[kernel]
    fn columns(a: &[u32], rows: usize, cols: usize, sums: Out<u32>) {
        for (col, sum) in sums.each() {
            *sum = (0..rows).map(|row| a[row * cols + col]).fold(0, u32::wrapping_add);
        }
    }
    assert!(!columns::report()?.snug.unwrap().ptx.contains("exit;"), "it has a check");
    let (a, mut sums) = (table(9 * 50, |i| i as u32), [0; 50]);
    for rows in 1..=9 {
        let len = rows * 50;
        launch!(columns[2, 32](&a[..len], rows, 50, &mut sums))?;
        assert_eq!(sums[49], (0..rows).map(|row| a[row * 50 + 49]).sum::<u32>());
        let failure = fault(launch!(columns[2, 32](&a[..len - 1], rows, 50, &mut sums)));
        assert!(failure.message.ends_with(&format!("is {0} but the index is {0}", len - 1)));
    }
    Ok(())
}

fn a_loop_that_tests_last_fails_in_its_last_turn() -> Result<()> {
    #[kernel]
    fn total(a: &[u32], n: usize, out: Out<u32>) {
        for (_, out) in out.each() {
            let mut k = 0;
            loop {
                *out = out.wrapping_add(a[k]);
                k += 1;
                if k >= n {
                    break;
                }
            }
        }
    }
    assert!(!total::report()?.snug.unwrap().ptx.contains("exit;"), "it has a check");
    let a = [1; 9];
    for n in 0..=9 {
        let (len, mut out) = (n.max(1), [0]);
        launch!(total[1, 1](&a[..len], n, &mut out))?;
        assert_eq!(out, [len as u32]);
        let failure = fault(launch!(total[1, 1](&a[..len - 1], n, &mut out)));
        assert!(failure.message.ends_with(&format!("is {0} but the index is {0}", len - 1)));
    }
    Ok(())
}

fn sizes_past_32_bits_and_below_0_are_exact() -> Result<()> {
    fn index(i: usize, stride: isize, start: usize, back: usize) -> usize {
        (i as isize * stride).wrapping_add_unsigned(start).wrapping_sub_unsigned(back) as usize
    }
    #[kernel]
    fn pick(a: &[u32], stride: isize, start: usize, back: usize, out: Out<[usize; 2]>) {
        for (i, out) in out.each() {
            let at = index(i, stride, start, back);
            *out = [at, a.get(at).map_or(0, |&it| it as usize)];
        }
    }
    let (a, mut out) = (table(100, |i| 1000 + i as u32), [[0; 2]; 32]);
    let edge = (1 << 31) - 20;
    for (stride, start, back) in [
        (3, 4, 1),
        (-3, 99, 0),
        (1, edge, edge),
        (1, edge, 0),
        (1 << 27, 0, 0),
        (1, 1 << 32, 0),
        (1, usize::MAX, 5),
    ] {
        launch!(pick[1, 32](&a, stride, start, back, &mut out))?;
        let at = (0..32).map(|i| index(i, stride, start, back));
        assert!(at.map(|at| [at, a.get(at).map_or(0, |&it| it as usize)]).eq(out), "{out:?}");
    }
    Ok(())
}

fn an_index_from_a_float_is_reported_whole() -> Result<()> {
    #[kernel]
    fn interpolate(a: &[f32], places: &[f32], out: Out<f32>) {
        for (i, out) in out.each() {
            let bin = places[i] as usize;
            *out = (places[i] - bin as f32).max(0.0) + a[bin];
        }
    }
    let (a, mut out) = ([10.0, 20.0], [0.0; 3]);
    launch!(interpolate(&a, &[1.5, -3.0, f32::NAN], &mut out))?;
    assert_eq!(out, [20.5, 10.0, 10.0]);
    for place in [2.0, 4_294_967_296.0, 1e15, f32::INFINITY] {
        let failure = fault(launch!(interpolate(&a, &[place], &mut [0.0])));
        assert!(
            failure.message.ends_with(&format!("the index is {}", place as usize)),
            "{failure}"
        );
    }
    Ok(())
}

fn a_guard_that_is_not_understood_still_guards() -> Result<()> {
    #[kernel]
    fn next(a: &[u32], wanted: u32, out: Out<u32>) {
        for (i, out) in out.each() {
            *out = if a[i] == wanted { a[i + 1] } else { 0 };
        }
    }
    let (a, mut out) = (table(32, |i| i as u32), [0; 32]);
    launch!(next[1, 32](&a, 30, &mut out))?;
    assert_eq!(out[30], 31);
    assert!(fault(launch!(next[1, 32](&a, 31, &mut out))).message.ends_with("index is 32"));
    Ok(())
}

fn views_need_not_be_aligned() -> Result<()> {
    #[kernel]
    fn fours(a: &[u32], out: Out<u32>) {
        out.each()
            .for_each(|(i, out)| *out = a[4 * i] ^ a[4 * i + 1] ^ a[4 * i + 2] ^ a[4 * i + 3]);
    }
    let ptx = fours::report()?.snug.unwrap().ptx;
    assert_eq!(ptx.matches("ld.global.nc").count(), 1, "{ptx}");
    let values = table(132, |i| (i * i) as u32);
    let (a, mut out) = (DeviceBuffer::from_slice(&values)?, [0; 32]);
    for start in 0..=4 {
        launch!(fours[1, 32](&a.slice(start..), &mut out))?;
        assert!(values[start..].chunks(4).map(|it| it[0] ^ it[1] ^ it[2] ^ it[3]).take(32).eq(out));
    }
    Ok(())
}

// Only the emulator would notice.
fn a_wide_load_stays_inside_its_buffer() -> Result<()> {
    #[kernel]
    fn total<const N: usize>(a: &[u32], out: Out<u32>) {
        out.each().for_each(|(_, out)| *out = (0..N).map(|k| a[k]).sum());
    }
    let mut out = [0];
    launch!(total::<3>[1, 1](&DeviceBuffer::from_slice(&[1; 3])?, &mut out))?;
    assert_eq!(out, [3]);
    launch!(total::<7>[1, 1](&DeviceBuffer::from_slice(&[1; 7])?, &mut out))?;
    assert_eq!(out, [7]);
    Ok(())
}

fn a_counter_that_pauses_is_no_range() -> Result<()> {
    #[kernel]
    fn paused(a: &[u32], pauses: &[u32], n: usize, out: &[Slot<u32>]) {
        let (mut i, mut is_held, mut k, mut sum) = (0, false, 0, 0);
        loop {
            if !is_held {
                sum += a[i];
            }
            is_held = pauses[k] != 0;
            (i, k) = (i + usize::from(!is_held), k + 1);
            if k == n {
                break;
            }
        }
        out[0].set(sum);
    }
    let mut out = [0];
    launch!(paused[1, 1](&[1, 10, 100, 1000], &[1, 0, 0, 0], 4, &mut out))?;
    assert_eq!(out, [111]);
    Ok(())
}

fn an_index_that_early_turns_skip_is_stepped_rightly() -> Result<()> {
    #[kernel]
    fn thirds(a: &[u32], n: usize, out: &[Slot<u32>]) {
        let (mut k, mut sum) = (0, 0);
        while k < n {
            if k >= 3 {
                sum += a[(k - 3) / 3];
            }
            k += 3;
        }
        out[0].set(sum);
    }
    let mut out = [0];
    launch!(thirds[1, 1](&[1, 10, 100, 1000], 13, &mut out))?;
    assert_eq!(out, [1111]);
    Ok(())
}

fn a_check_that_limits_the_next_turn_is_not_deferred() -> Result<()> {
    static TABLE: [u32; 256] = [3; 256];
    #[kernel]
    fn limited(limits: &[u8], n: usize, out: &[Slot<u32>]) {
        let mut sum = 0_u32;
        for k in 0..n {
            sum = sum.wrapping_add(TABLE[k]);
            assert!(k < limits[k].into(), "past its limit");
        }
        out[0].set(sum);
    }
    let limits = vec![9; 1 << 20];
    assert_eq!(
        fault(launch!(limited[1, 1](&limits, limits.len(), &mut [0]))).message,
        "past its limit"
    );
    Ok(())
}

fn long_chains_of_arithmetic_build() -> Result<()> {
    #[kernel]
    fn chains(a: &[u32], mut at: usize, n: usize, out: Out<u32>) {
        for (i, out) in out.each() {
            let (mut x, mut y) = (i, i + 1);
            for _ in 0..200 {
                hint::unroll_fully();
                (x, y) = (y, x.wrapping_add(y));
            }
            *out = a.get(y).copied().unwrap_or(0);
            for _ in 0..40 {
                hint::unroll_fully();
                at = (at + 1) % n;
                *out += a[at];
            }
        }
    }
    let mut out = [0];
    launch!(chains[1, 1](&[1, 10, 100, 1000], 2, 4, &mut out))?;
    assert_eq!(out, [11110]);
    Ok(())
}

fn a_gathers_first_bad_index_is_reported() -> Result<()> {
    #[kernel]
    fn gather(list: &[i32], n: usize, x: &[u32], out: Out<u32>) {
        for (_, out) in out.each() {
            *out = (0..n).filter(|&k| list[k] >= 0).map(|k| x[list[k] as usize]).sum();
        }
    }
    let mut out = [0];
    let mut run = |list: &[i32]| {
        launch!(gather[1, 1](list, list.len(), &[1, 10, 100], &mut out)).map(|()| out[0])
    };
    let sound = table(23, |k| k as i32 % 4 - 1);
    assert_eq!(run(&sound)?, 566);
    for first in 0..22 {
        let mut list = sound.clone();
        (list[first], list[22]) = (3 + first as i32, i32::MAX);
        assert!(fault(run(&list)).message.ends_with(&format!("index is {}", 3 + first)));
    }
    Ok(())
}

fn a_failure_before_an_aligned_barrier_ends_the_launch() -> Result<()> {
    #[kernel]
    fn rotate(places: &[u32], turns: usize, out: &[Slot<u32>]) {
        let (ring, me) = (shared!([u32; 64]), thread::thread_idx().x as usize);
        let mut value = me as u32;
        for turn in 0..turns {
            ring[me].set(value);
            thread::sync_threads();
            value = ring[places[turn * 64 + me] as usize].get();
            thread::sync_threads();
        }
        out[me].set(value);
    }
    let ptx = rotate::ptx()?;
    assert!(ptx.contains("bar.sync") && !ptx.contains("barrier.sync"), "{ptx}");
    let (mut places, mut out) = (table(6 * 64, |i| (i as u32 + 1) % 64), [0; 64]);
    launch!(rotate[1, 64](&places, 6, &mut out))?;
    assert_eq!(out[60], 2);
    places[2 * 64 + 37] = 64;
    assert_eq!(fault(launch!(rotate[1, 64](&places, 6, &mut out))).thread.x, 37);
    Ok(())
}

#[kernel(specialise(radius = [1, 200], shift = [-2], is_doubled = [true], block = [32, (8, 4)]))]
fn window(x: &[i64], radius: u8, shift: i32, is_doubled: bool, out: &[Slot<i64>]) {
    let i = thread::index();
    let sum: i64 = (0..=usize::from(radius)).map(|k| x[i + k]).sum();
    let block = i64::from(thread::block_dim().x) << 32;
    out[i].set(block + i64::from(shift) + if is_doubled { 2 * sum } else { sum });
}

fn specialised_values_and_others_agree() -> Result<()> {
    let (x, mut out) = (table(300, |i| i as i64), [0; 32]);
    for (radius, shift, is_doubled) in
        [(1, -2, true), (200, -2, true), (2, -2, true), (1, 2, true), (1, -2, false)]
    {
        for (wide, high) in [(32, 1), (8, 4), (4, 8), (16, 1)] {
            launch!(window[32 / (wide * high), (wide, high)](&x, radius, shift, is_doubled, &mut out))?;
            let sum: i64 = x[31..][..=radius.into()].iter().sum();
            assert_eq!(
                out[31],
                ((wide as i64) << 32) + i64::from(shift) + (sum << u8::from(is_doubled))
            );
        }
    }
    Ok(())
}

fn a_specialised_kernel_keeps_its_checks() -> Result<()> {
    let failure = fault(launch!(window[1, 32](&[0; 32], 1, -2, true, &mut [0; 32])));
    assert!(failure.message.ends_with("is 32 but the index is 32"));
    Ok(())
}

fn each_combination_has_a_form() -> Result<()> {
    let forms = window::report()?.specialised;
    assert_eq!(forms.len(), 4);
    assert!(forms.iter().all(|it| !it.ptx.contains("%ntid.x")));
    assert_eq!(forms[0].ptx.matches("ld.global.nc").count(), 2, "{}", forms[0].ptx);
    Ok(())
}
