//! `shared!`.

use crate::{
    common::in_threads,
    harness::{fault, table, tests},
};
use ironwarp::{Result, prelude::*};

tests![
    a_tree_sum_with_checks_between_barriers,
    nested_arrays_transpose,
    one_allocation_for_each_site_and_instantiation,
    the_dynamic_region_has_the_launchs_size,
    the_dynamic_region_can_pass_48_kib,
    an_index_is_checked,
    a_raced_or_unwritten_value_is_read_once,
];

fn a_tree_sum_with_checks_between_barriers() -> Result<()> {
    let totals = in_threads(3, 256, |i| {
        let partial = shared!([usize; 256]);
        let me = thread::thread_idx().x as usize;
        partial[me].set(i);
        let mut width = thread::block_dim().x as usize / 2;
        while width > 0 {
            thread::sync_threads();
            if me < width {
                partial[me].set(partial[me].get() + partial[me + width].get());
            }
            width /= 2;
        }
        thread::sync_threads();
        partial[0].get()
    })?;
    assert_eq!(totals, table(768, |i| i / 256 * 65_536 + 32_640));
    Ok(())
}

fn nested_arrays_transpose() -> Result<()> {
    let transposed = in_threads(1, 24, |i| {
        let cube: &[[[Slot<std::num::Wrapping<u8>>; 4]; 3]; 2] =
            shared!([[[std::num::Wrapping<u8>; 4]; 3]; 2]);
        cube[i / 12][i / 4 % 3][i % 4].set(std::num::Wrapping(i as u8));
        thread::sync_threads();
        cube[i % 2][i / 2 % 3][i / 6].get().0
    })?;
    assert_eq!(transposed, table(24, |i| (i % 2 * 12 + i / 2 % 3 * 4 + i / 6) as u8));
    Ok(())
}

fn one_allocation_for_each_site_and_instantiation() -> Result<()> {
    /// Stores `new`, if there is one, and returns what the site holds.
    fn site<const TAG: u8>(new: Option<u32>) -> u32 {
        let cell = shared!([u32; 1]);
        new.inspect(|&new| cell[0].set(new));
        cell[0].get()
    }
    let seen = in_threads(2, 1, |i| {
        let (first, second) = (shared!([u32; 1]), shared!([u32; 1]));
        let base = 10 * i as u32;
        first[0].set(base + 1);
        second[0].set(base + 2);
        site::<0>(Some(base + 3));
        site::<1>(Some(base + 4));
        [first[0].get(), second[0].get(), site::<0>(None), site::<1>(None)]
    })?;
    assert_eq!(seen, [[1, 2, 3, 4], [11, 12, 13, 14]]);
    Ok(())
}

/// Fills the region through one type, and reads its last word through another.
#[kernel]
fn last_dynamic_word(out: Out<[usize; 2]>) {
    let fixed = shared!([u8; 3]);
    let (bytes, words) = (shared!([u8]), shared!([[u32; 2]]));
    bytes.iter().skip(thread::index()).step_by(thread::count()).for_each(|byte| byte.set(1));
    fixed[thread::index() % 3].set(9);
    thread::sync_threads();
    for (_, out) in out.each() {
        *out = [
            words.len(),
            words.last().map_or(0, |pair| pair[1].get()) as usize + fixed[0].get() as usize,
        ];
    }
}

fn the_dynamic_region_has_the_launchs_size() -> Result<()> {
    let mut out = [[0; 2]];
    launch!(last_dynamic_word[1, 3, 0, 85](&mut out))?;
    assert_eq!(out, [[10, 0x0101_010a]]);
    launch!(last_dynamic_word[1, 3](&mut out))?;
    assert_eq!(out, [[0, 9]]);
    Ok(())
}

fn the_dynamic_region_can_pass_48_kib() -> Result<()> {
    let mut out = [[0; 2]];
    last_dynamic_word::grid(1).shared_bytes(60 << 10).block(3).launch(&mut out)?;
    assert_eq!(out, [[7680, 0x0101_010a]]);
    Ok(())
}

fn an_index_is_checked() -> Result<()> {
    let fault = fault(in_threads(1, 33, |i| {
        let tile = shared!([u32; 32]);
        tile[i].set(1);
        tile[i].get()
    }));
    assert_eq!(fault.message, "index out of bounds: the len is 32 but the index is 32");
    Ok(())
}

fn a_raced_or_unwritten_value_is_read_once() -> Result<()> {
    #[kernel(check = false)]
    fn chase(values: &[u32], cursor: &[Slot<usize>], out: Out<u32>) {
        let unwritten = shared!([usize; 1]);
        for (i, out) in out.each() {
            cursor[0].set(if i % 2 == 0 { i % values.len() } else { usize::MAX / 8 });
            let read = |index: usize| values.get(index).copied().unwrap_or(7);
            *out = read(cursor[0].get()) * read(unwritten[0].get());
        }
    }
    let mut out = vec![0; 1 << 16];
    launch!(chase[64, 64](&[7; 5], &mut [0], &mut out))?;
    assert!(out.iter().all(|&value| value == 49));
    Ok(())
}
