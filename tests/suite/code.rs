//! The PTX, and the faults of rustc and LLVM that it must not have.

use crate::{
    common::in_threads,
    harness::{table, tests},
};
use ironwarp::{__private::abi::Target, Result, prelude::*};
use std::{
    io::Write,
    process::{Command, Stdio},
    sync::Mutex,
};

tests![
    every_kernel_assembles: Ptxas,
    jump_threading_does_not_copy_a_barrier,
    strength_reduction_keeps_sign_flips,
    borrows_may_overlap_from_turn_to_turn: Gpu,
    the_least_integer_wraps,
    sorting_matches_the_cpu,
    no_function_calls_itself_directly,
    a_check_is_not_optimised_away,
    inputs_use_the_read_only_path,
];

fn every_kernel_assembles() -> Result<()> {
    // A dev build's kernels are the slowest to assemble.
    let usual =
        if cfg!(debug_assertions) { &[Target::SM_90] } else { &[Target::SM_80, Target::SM_90][..] };
    let mut jobs = Vec::new();
    for variant in ironwarp::__private::all_images().flat_map(|image| image.variants) {
        let later = usual.iter().copied().filter(|it| it.includes(variant.target));
        for target in later.chain(variant.target.is_exact().then_some(variant.target)) {
            jobs.extend(variant.forms().map(|ptx| (target, ptx)));
        }
    }
    assert!(jobs.len() > 50);
    let jobs = Mutex::new(jobs);
    let work = || {
        for (target, ptx) in std::iter::from_fn(|| jobs.lock().unwrap().pop()) {
            let mut command = Command::new("ptxas");
            command.args([&format!("-arch={target}"), "-c", "-o", "/dev/null", "/dev/stdin"]);
            let mut ptxas = command.stdin(Stdio::piped()).spawn().unwrap();
            ptxas.stdin.take().unwrap().write_all(ptx.as_bytes()).unwrap();
            assert!(ptxas.wait().unwrap().success(), "{ptx}");
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    Ok(())
}

fn jump_threading_does_not_copy_a_barrier() -> Result<()> {
    #[kernel]
    fn rotate(len: usize, values: &[Slot<u32>]) {
        let i = thread::index();
        let first = i - thread::thread_idx().x as usize;
        let mut next = None;
        if i < len {
            next = Some(values[if i + 1 == len.min(first + 512) { first } else { i + 1 }].get());
        }
        thread::sync_threads();
        if let Some(next) = next {
            values[i].set(next);
        }
    }
    assert_eq!(rotate::ptx()?.matches("barrier.sync").count(), 1, "{}", rotate::ptx()?);
    let mut values = table(1000, |i| i as u32);
    launch!(rotate[2, 512](1000, &mut values))?;
    assert_eq!(
        values,
        table(
            1000,
            |i| [(511, 0), (999, 512)].iter().find(|it| it.0 == i).map_or(i + 1, |it| it.1) as u32
        )
    );
    Ok(())
}

fn strength_reduction_keeps_sign_flips() -> Result<()> {
    #[kernel]
    fn straddle(values: &[i64], flags: &[u8], out: Out<i64>) {
        for (i, out) in out.each() {
            let (flag, middle) = (flags[i] > 1, std::ptr::from_ref(&values[1..]).cast::<i64>());
            let step =
                |back: bool| values.as_ptr().with_addr(middle.addr()).wrapping_sub(back.into());
            // SAFETY: both are the first or the second value.
            *out = unsafe { *step(!flag) - *step(flag) };
        }
    }
    let mut out = [0; 2];
    launch!(straddle[1, 2](&[100, 1, 10_000], &[0, 2], &mut out))?;
    assert_eq!(out, [99, -99]);
    Ok(())
}

/// An optimised build for the CPU, and so for the simulator, gets this wrong.
fn borrows_may_overlap_from_turn_to_turn() -> Result<()> {
    fn step(head: &mut [u32], tail: &mut [u32]) {
        if let Some(second) = head.get_mut(1) {
            *second += 1;
        }
        if let Some(first) = tail.first_mut() {
            *first *= 10;
        }
    }

    #[kernel]
    fn split(places: &[usize], out: Out<[u32; 4]>) {
        for (_, out) in out.each() {
            // The pointer leaves the inlining to LLVM.
            let (mut values, step) = ([1; 4], step as fn(&mut _, &mut _));
            for place in places {
                let (head, tail) = values.split_at_mut(place % 4);
                step(head, tail);
            }
            *out = values;
        }
    }
    let mut out = [[0; 4]];
    launch!(split[1, 1](&[2, 1, 2], &mut out))?;
    assert_eq!(out, [[1, 21, 100, 1]]);
    Ok(())
}

fn the_least_integer_wraps() -> Result<()> {
    macro_rules! check {
        ($($int:ty),*) => {$(
            check!(@each $int, |x| x.unsigned_abs() as f32, x.unsigned_abs() as f64, x.wrapping_abs(), x.wrapping_neg(),
                (0 as $int).saturating_sub(x), (127 as $int).saturating_sub(x << 6), x.abs_diff(0), x.wrapping_neg() < 0,
                x.wrapping_mul(-1) >> 1, x.wrapping_add(x).max(1), x as i128 as f32);
        )*};
        (@each $int:ty, |$x:ident| $($value:expr),*) => {
            let inputs = [<$int>::MIN, <$int>::MIN + 1, <$int>::MIN >> 6, -1, 0, <$int>::MAX];
            // Each in a thread of its own, where it cannot share an instruction with another.
            let f = move |i: usize| {
                let ($x, mut case) = (inputs[i % 6], 0..);
                $(if case.next() == Some(i / 6) { return std::hint::black_box($value as i128) as i64 })*
                0
            };
            assert_eq!(in_threads(1, 66, f)?, table(66, f), stringify!($int));
        };
    }
    check!(i8, i16, i32, i64);
    Ok(())
}

fn sorting_matches_the_cpu() -> Result<()> {
    let sorted = |i: usize| {
        let mut values: [u64; 48] = std::array::from_fn(|at| {
            ((i * 48 + at) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40
        });
        values[..8 + i % 41].sort_unstable();
        values
    };
    assert_eq!(in_threads(2, 128, sorted)?, table(256, sorted));
    Ok(())
}

fn no_function_calls_itself_directly() -> Result<()> {
    let mut hidden = 0;
    for variant in ironwarp::__private::all_images().flat_map(|image| image.variants) {
        hidden += variant.ptx.matches("[callee").count();
        for (head, body) in variant.ptx.split(".func ").filter_map(|it| it.split_once('\n')) {
            let name = head.trim_end_matches(['(', ')']).rsplit(' ').next().unwrap();
            let body = body.split("\n}").next().unwrap().split(".entry").next().unwrap();
            assert!(!body.contains(&format!(" {name}, (")), "{name}");
        }
    }
    assert!(hidden > 0);
    Ok(())
}

fn a_check_is_not_optimised_away() -> Result<()> {
    #[kernel]
    fn unused_read(values: &[u32], index: usize) {
        let _unused = values[index];
    }
    launch!(unused_read[1, 1](&[0], 1))?;
    crate::harness::fault(ironwarp::synchronize());
    Ok(())
}

fn inputs_use_the_read_only_path() -> Result<()> {
    let ptx = crate::common::gather::ptx()?;
    assert!(
        ptx.contains("ld.global.nc") && ptx.contains("st.global") && !ptx.contains(".local"),
        "{ptx}"
    );
    Ok(())
}
