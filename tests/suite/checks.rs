//! What the optimiser does with checks and indices must not show.

use crate::harness::{fault, table, tests};
use ironwarp::{Result, prelude::*};

tests![
    the_first_check_to_fail_is_reported,
    a_loops_check_reports_its_own_index,
    what_a_thread_stored_before_it_failed_stays,
    a_message_quotes_what_was_stored,
    a_batch_of_turns_ends_and_fails_as_single_ones_do,
    arithmetic_at_the_edge_of_32_bits_stays_wide,
    grids_on_each_side_of_snug_agree,
];

fn the_first_check_to_fail_is_reported() -> Result<()> {
    #[kernel]
    fn stage(at: [usize; 3], a: &[u32], b: &[u32], out: &[Slot<u32>]) {
        let tile = shared!([u32; 2]);
        tile[0].set(a[at[0]]);
        tile[at[1]].set(b[at[2]] + tile[0].get());
        out[0].set(tile[0].get() + a[at[2]]);
    }
    let mut out = [0];
    let mut run =
        |at| launch!(stage[1, 1](at, &[1, 2, 3], &[10, 20, 30, 40], &mut out)).map(|()| out[0]);
    assert_eq!((run([2, 0, 1])?, run([2, 1, 1])?), (25, 5));
    for (at, len, index) in
        [([9, 8, 7], 3, 9), ([0, 8, 1], 2, 8), ([0, 1, 7], 4, 7), ([0, 1, 3], 3, 3)]
    {
        assert_eq!(
            fault(run(at)).message,
            format!("index out of bounds: the len is {len} but the index is {index}")
        );
    }
    Ok(())
}

fn a_loops_check_reports_its_own_index() -> Result<()> {
    #[kernel]
    fn dot(len: usize, col: usize, a: &[u32], b: In2<u32>, out: &[Slot<u32>]) {
        out[0].set((0..len).map(|k| a[k] * b[[k, col]]).sum());
    }
    let b = DeviceBuffer::from_slice(&table(60, |i| i as u32))?;
    let (b, mut out) = (b.shaped([20, 3])?, [0]);
    let mut run =
        |len, col, a: &[u32]| launch!(dot[1, 1](len, col, a, &b, &mut out)).map(|()| out[0]);
    for len in 0..=20 {
        assert_eq!(run(len, 2, &[1; 20])? as usize, (0..len).map(|k| 3 * k + 2).sum::<usize>());
    }
    assert_eq!(run(0, 5, &[])?, 0);
    for (col, a_len, text) in [
        (0, 30, "20 but the index is 20"),
        (0, 11, "11 but the index is 11"),
        (5, 11, "3 but the index is 5"),
    ] {
        assert!(fault(run(25, col, &vec![1; a_len])).message.ends_with(text));
    }
    Ok(())
}

fn what_a_thread_stored_before_it_failed_stays() -> Result<()> {
    #[kernel]
    fn copy(from: &[u32], to: &[Slot<u32>]) {
        to[0].set(from[0]);
        to[1].set(from[1]);
        (2..to.len()).for_each(|i| to[i].set(from[i]));
    }
    for len in [1, 11] {
        let (from, mut to) = (DeviceBuffer::from_slice(&vec![7; len])?, DeviceBuffer::zeroed(20)?);
        launch!(copy[1, 1](&from, &mut to))?;
        fault(ironwarp::synchronize());
        to.clear_poison();
        assert_eq!(to.to_vec()?, table(20, |i| if i < len { 7 } else { 0 }));
    }
    Ok(())
}

fn a_message_quotes_what_was_stored() -> Result<()> {
    #[kernel]
    fn quote(at: [usize; 2], values: &[u32]) {
        let tile = shared!([u32; 2]);
        tile[at[0] % 2].set(values[0]);
        assert!(at[1] == 0, "{}", tile[at[1] % 2].get());
    }
    launch!(quote[1, 1]([1, 1], &[42]))?;
    assert_eq!(fault(ironwarp::synchronize()).message, "42");
    Ok(())
}

fn a_batch_of_turns_ends_and_fails_as_single_ones_do() -> Result<()> {
    #[kernel]
    fn follow(end: u32, step: u32, indices: &[u32], values: &[u32], trail: &[Slot<u32>]) {
        let (mut i, mut total) = (0, 0_u32);
        while i < end as usize {
            let index = indices[i];
            if index == u32::MAX {
                break;
            }
            total = total.wrapping_mul(3).wrapping_add(values[index as usize]);
            trail[i].set(total);
            i += step as usize;
        }
        trail[0].set(i as u32);
    }
    let values = table(7, |i| i as u32 + 1);
    for (end, step, odd) in
        itertools::iproduct!([0, 1, 4, 8, 13, 19, 25], [1, 2], [None, Some(7), Some(u32::MAX)])
    {
        for at in [0, 3, 4, 10, 15] {
            let indices = table(19, |i| odd.filter(|_| i == at).unwrap_or(i as u32 % 7));
            let (mut expected, mut total, mut i) = (vec![0; 30], 0_u32, 0);
            let failure = loop {
                match indices.get(i) {
                    _ if i >= end => break None,
                    Some(&u32::MAX) => break None,
                    Some(7) => break Some("7 but the index is 7".to_owned()),
                    None => break Some(format!("19 but the index is {i}")),
                    Some(&index) => total = total.wrapping_mul(3).wrapping_add(index + 1),
                }
                expected[i] = total;
                i += step;
            };
            let mut trail = DeviceBuffer::zeroed(30)?;
            let (indices, values) =
                (DeviceBuffer::from_slice(&indices)?, DeviceBuffer::from_slice(&values)?);
            launch!(follow[1, 1](end as u32, step as u32, &indices, &values, &mut trail))?;
            match failure {
                Some(text) => assert!(fault(ironwarp::synchronize()).message.ends_with(&text)),
                None => expected[0] = i as u32,
            }
            trail.clear_poison();
            assert_eq!(trail.to_vec()?, expected, "{end} {step} {odd:?} {at}");
        }
    }
    Ok(())
}

fn arithmetic_at_the_edge_of_32_bits_stays_wide() -> Result<()> {
    fn edges(a: u32, b: u32) -> [u64; 6] {
        let (a, b) = (u64::from(a), u64::from(b));
        let halves = (a >> 1) + (b >> 1);
        let checked = if a < b { (a + 1) / 3 + (a + 2) % 5 } else { a.min(b + 1) };
        let (mut last, mut turns) = (a >> 1, 0);
        while last < b && turns < 5 {
            (last, turns) = (last + (a >> 2) + 1, turns + 1);
        }
        [
            halves + 1,
            halves + 2,
            ((a >> 16) + 1) * ((b >> 16) + 1),
            u64::from(a + 1 > b),
            checked,
            last,
        ]
    }
    #[kernel]
    fn evaluate(inputs: &[[u32; 2]], out: Out<[u64; 6]>) {
        out.each().for_each(|(i, out)| *out = edges(inputs[i][0], inputs[i][1]));
    }
    let near = [0, 1, (1 << 31) - 1, 1 << 31, u32::MAX - 1, u32::MAX];
    let (inputs, mut out) = (table(36, |i| [near[i / 6], near[i % 6]]), [[0; 6]; 36]);
    launch!(evaluate[1, 64](&inputs, &mut out))?;
    assert_eq!(out[..], table(36, |i| edges(inputs[i][0], inputs[i][1])));
    Ok(())
}

fn grids_on_each_side_of_snug_agree() -> Result<()> {
    #[kernel]
    fn number(a: In3<u32>, line: Out<u32>, cube: Out3<u32>) {
        line.each()
            .for_each(|(i, out)| *out += 1 + (i % thread::count() == thread::index()) as u32);
        cube.each().for_each(|(at, out)| *out += a[at]);
    }
    #[kernel]
    fn copy_2d(a: In2<u32>, out: Out2<u32>) {
        out.each().for_each(|(at, out)| *out += a[at]);
    }
    #[kernel]
    fn copy_3d(a: In3<u32>, out: Out3<u32>) {
        out.each().for_each(|(at, out)| *out += a[at]);
    }
    let values = table(60, |i| i as u32 + 1);
    let a = DeviceBuffer::from_slice(&values)?;
    for block in [
        (5, 4, 3),
        (4, 4, 3),
        (5, 3, 3),
        (5, 4, 2),
        (6, 12, 4),
        (5, 11, 1),
        (60, 1, 1),
        (59, 1, 1),
        (30, 2, 1),
    ] {
        let [mut line, mut row, mut square, mut cube] =
            [(); 4].map(|()| DeviceBuffer::zeroed(60).unwrap());
        launch!(number[1, block](&a.shaped([1, 1, 60])?, &mut line, &mut row.shaped_mut([1, 1, 60])?))?;
        launch!(copy_2d[1, block](&a.shaped([12, 5])?, &mut square.shaped_mut([12, 5])?))?;
        launch!(copy_3d[1, block](&a.shaped([3, 4, 5])?, &mut cube.shaped_mut([3, 4, 5])?))?;
        assert_eq!(line.to_vec()?, [2; 60], "{block:?}");
        assert!([row, square, cube].iter().all(|it| it.to_vec().unwrap() == values), "{block:?}");
    }
    Ok(())
}
