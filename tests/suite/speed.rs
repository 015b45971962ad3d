//! Guards on the machine code of an optimised build, which stand in for timing it.

#[path = "../../benches/twins/tiles.rs"]
mod tiles;

use crate::{
    cases::{basics::*, learning::gelu, tiled},
    harness::tests,
};
use ironwarp::{Result, prelude::*};

use std::{fs, process::Command};

tests![
    loads_are_not_parted_by_checks,
    the_benchmark_keeps_its_key_instructions,
    views_cost_what_pointers_do: Ptxas,
    the_examples_keep_their_products_in_flight: Ptxas,
    multiplications_and_additions_fuse,
    accesses_are_global_and_wide,
    an_array_that_is_indexed_at_run_time_shows_as_stack: Ptxas,
];

/// The form for snug launches.
fn snug(ptx: Result<&str>) -> &'static str {
    let mut variants = ironwarp::__private::all_images().flat_map(|image| image.variants);
    let forms = variants.find(|it| it.ptx == *ptx.as_ref().unwrap()).unwrap().snug;
    forms.iter().find(|it| it.name == ironwarp::__private::abi::FormName::Snug).unwrap().ptx
}

/// What `ptxas` says of it.
fn report(ptx: &str, options: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.ptx"), ptx).unwrap();
    let output =
        Command::new("ptxas").args(options).args(["-v", "in.ptx"]).current_dir(&folder).output();
    String::from_utf8(output.unwrap().stderr).unwrap()
}

/// Its registers, and its bytes of stack.
fn resources(ptx: &str) -> [u32; 2] {
    let report = report(ptx, &["-arch=sm_90"]);
    let entry = report.split("Compiling entry").nth(1).unwrap();
    [" registers", " bytes stack"]
        .map(|unit| entry.split(unit).next().unwrap().rsplit(' ').next().unwrap().parse().unwrap())
}

fn loads_are_not_parted_by_checks() -> Result<()> {
    #[kernel]
    fn stepped(x: &[f32], out: Out<f32>) {
        out.each().for_each(|(i, out)| *out = x[i..].iter().step_by(thread::count()).sum());
    }
    let cases = [
        (sum::ptx(), 4),
        (histogram::ptx(), 4),
        (transpose::ptx(), 4),
        (stencil_2d::ptx(), 5),
        (stencil_3d::ptx(), 7),
        (naive_matmul::ptx(), 8),
        (softmax::ptx(), 4),
        (nbody::ptx(), 4),
        (black_scholes::ptx(), 3),
        (stepped::ptx(), 4),
    ];
    for (ptx, least) in cases {
        let ptx = snug(ptx);
        let together = ptx.split("bra").map(|run| run.matches("ld.global.nc").count()).max();
        assert!(together >= Some(least), "{together:?} loads together:\n{ptx}");
    }
    // Its branches each skip one load, which the assembler predicates.
    let (before_any_use, _) = snug(csr_product::ptx()).split_once("fma.rn").unwrap();
    assert!(before_any_use.matches("ld.global.nc").count() >= 12, "{before_any_use}");
    Ok(())
}

fn the_benchmark_keeps_its_key_instructions() -> Result<()> {
    let cases = [
        (sum::ptx(), "red.global.add.f32", 1..=1),
        (histogram::ptx(), "red.global.add.u32", 1..=1),
        (histogram::ptx(), "div.u64", 0..=0),
        (histogram::ptx(), "ld.global.nc.b8", 0..=0),
        (tiled::matmul::ptx(), "fma.rn", 32..=32),
        (mandelbrot::ptx(), "fma.rn", 2..=32),
        (stencil_2d::ptx(), "setp.lt.u64", 0..=0),
        (sha256::ptx(), "add.s32", 500..=600),
    ];
    for (ptx, instruction, counts) in cases {
        let ptx = snug(ptx);
        let count = ptx.matches(instruction).count();
        assert!(counts.contains(&count), "{count} of {instruction}:\n{ptx}");
    }
    Ok(())
}

fn views_cost_what_pointers_do() -> Result<()> {
    let [safe, raw] = [tiles::on_views::ptx(), tiles::on_pointers::ptx()].map(snug);
    // The instructions for each multiplication, in the stretch without a branch that has most of those.
    let cost = |ptx: &str| {
        let inner = ptx.split("bra").max_by_key(|run| run.matches("fma.rn").count()).unwrap();
        let inner = inner.rsplit("$L__").next().unwrap();
        inner.matches(';').count() as f64 / inner.matches("fma.rn").count() as f64
    };
    assert!(cost(safe) <= cost(raw) * 1.05, "{} against {}:\n{safe}", cost(safe), cost(raw));
    assert!(
        [safe, raw].map(resources).iter().all(|&[registers, stack]| registers <= 64 && stack == 0)
    );
    Ok(())
}

fn the_examples_keep_their_products_in_flight() -> Result<()> {
    let images = ironwarp::__private::all_images().flat_map(|image| image.variants);
    let is_example =
        |ptx: &&str| ["attend_tiles", "kernel8multiply"].iter().any(|name| ptx.contains(name));
    let all = Vec::from_iter(images.map(|variant| variant.ptx).filter(is_example));
    assert!(all.len() >= 7 && all.iter().any(|ptx| ptx.contains("m64n256k32.f32.e4m3.e4m3")));
    for report in all.into_iter().map(|ptx| report(ptx, &["-arch=sm_90a"])) {
        let is_slow = ["serialized", "ignored"].iter().any(|it| report.contains(it));
        // A few addresses may spill, but a strip takes 128 bytes or more.
        let frames = report
            .split(" bytes stack frame")
            .filter_map(|it| it.rsplit(' ').next()?.parse::<u32>().ok());
        assert!(frames.max().is_some_and(|bytes| bytes < 128) && !is_slow, "{report}");
    }
    Ok(())
}

fn multiplications_and_additions_fuse() -> Result<()> {
    #[kernel(fma = FUSED)]
    fn dot<const FUSED: bool>(a: &[f32], b: &[f32], out: &[Slot<f32>]) {
        out[0].set(a.iter().zip(b).map(|(a, b)| a * b).sum());
    }
    #[kernel(fma = false)]
    fn explicit(a: f32, out: &[Slot<f32>]) {
        out[0].set(a.mul_add(a, a));
    }
    assert!(dot::<true>::ptx()?.contains("fma.rn") && explicit::ptx()?.contains("fma.rn"));
    assert!(!dot::<false>::ptx()?.contains("fma.rn"));
    let (a, mut out) = (crate::harness::table(1000, |i| 1.0 / (i + 3) as f32), [0.0]);
    launch!(dot::<false>[1, 1](&a, &a, &mut out))?;
    assert_eq!(out[0], a.iter().map(|a| a * a).sum::<f32>());
    Ok(())
}

fn accesses_are_global_and_wide() -> Result<()> {
    #[kernel]
    fn groups(from: &[f32], to: Out<[f32; 4]>) {
        to.each().for_each(|(i, to)| *to = from.as_chunks().0[i]);
    }
    let count = |ptx: &str, text| ptx.matches(text).count();
    for (ptx, loads) in [(groups::ptx(), 1), (gelu::ptx(), 1), (sha256::ptx(), 4)] {
        let ptx = snug(ptx);
        let wide = count(ptx, "ld.global.nc.v4.b32") + count(ptx, "ld.global.nc.v2.b64");
        assert_eq!((wide, count(ptx, "ld.global.nc")), (loads, loads), "{ptx}");
        assert!(count(ptx, "st.global.v4.b32") + count(ptx, "st.global.v2.b64") > 0, "{ptx}");
    }
    Ok(())
}

fn an_array_that_is_indexed_at_run_time_shows_as_stack() -> Result<()> {
    #[kernel]
    fn pick(at: &[u32], out: Out<u32>) {
        out.each()
            .for_each(|(i, out)| *out = [1, 3, 5, 7].map(|it| it * at[0])[at[i] as usize % 4]);
    }
    assert!(pick::ptx()?.contains(".local"));
    assert_eq!(resources(pick::ptx()?)[1], 16);
    Ok(())
}
