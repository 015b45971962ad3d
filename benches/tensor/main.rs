//! Times the `attention` and `gemm` examples against NVIDIA's libraries. It needs an H100 or H200, and a `python3` with PyTorch and CuPy.
//!
//! `cargo bench --bench tensor -- [part of a name]...`

#[path = "../../examples/attention/flash/mod.rs"]
mod flash;
#[path = "../../examples/gemm/kernel.rs"]
mod gemm;
#[path = "../python/mod.rs"]
mod python;

use flash::Generation;
use half::bf16;
use ironwarp::{
    prelude::*,
    tensor::{E4m3, Factor},
};
use python::{Outcome, Python, noise};
use std::f32::consts::TAU;

/// Normal numbers, as in `jobs.py`.
fn normal<T: Plain>(
    len: usize,
    number: u32,
    narrow: impl Fn(f32) -> T + Plain,
) -> ironwarp::Result<DeviceBuffer<T>> {
    let seed = number << 27;
    DeviceBuffer::from_fn(len, move |i| {
        narrow(
            (-2.0 * (1.0 - noise(i, seed)).ln()).sqrt() * (TAU * noise(i, seed + (1 << 30))).cos(),
        )
    })
}

fn check(torch: &mut Python, job: &str, results: Vec<bf16>) -> Outcome {
    torch.check(job, results.into_iter().map(|it| it.to_f64().abs()), 1e-3)
}

fn attention(torch: &mut Python, shape @ [_, _, keys, _]: [usize; 4], is_causal: bool) -> Outcome {
    let name = format!("{keys} keys, {}", if is_causal { "causal" } else { "full" });
    if !python::is_wanted(&name) {
        return Ok(());
    }
    let input = |number| {
        NdArray::from_buffer(shape, normal(shape.iter().product(), number, bf16::from_f32)?)
    };
    let (inputs, rivals) = (
        [input(0)?, input(1)?, input(2)?],
        ["cuDNN", "FlashAttention-2"].map(|it| format!("{name} by {it}")),
    );
    let (mut out, kernels) = (NdArray::zeros(shape)?, [Generation::Hopper, Generation::Ampere]);
    for (kernel, rival) in kernels.into_iter().zip(&rivals) {
        out.assign(bf16::NAN)?;
        flash::attend::<128>(kernel, inputs.each_ref(), is_causal, &mut out)?;
        check(torch, rival, out.to_vec()?)?;
    }
    let operations = (4 * out.len() * keys) as f64 / if is_causal { 2.0 } else { 1.0 };
    let queue =
        |way: usize| flash::attend::<128>(kernels[way], inputs.each_ref(), is_causal, &mut out);
    let rates = Vec::from_iter(
        torch.race(2, queue, &[&rivals[0], &rivals[1]])?.iter().map(|it| operations / it / 1e12),
    );
    println!(
        "| {name} | {:.0} | {:.0} | {:.1}% | {:.0} | {:.0} |",
        rates[0],
        rates[2],
        100.0 * rates[0] / rates[2],
        rates[1],
        rates[3]
    );
    Ok(())
}

fn product<T: Factor<Sum = f32>, const DEPTH: usize>(
    torch: &mut Python,
    [count, side, inner]: [usize; 3],
    (kind, narrow): (&str, impl Fn(f32) -> T + Plain),
) -> Outcome {
    let name = format!("{count} of {side} × {side} × {inner} in {kind}");
    if !python::is_wanted(&name) {
        return Ok(());
    }
    let (a, b) =
        (normal(count * side * inner, 0, narrow)?, normal(count * side * inner, 1, narrow)?);
    let (mut c, rival) = (DeviceBuffer::zeroed(count * side * side)?, format!("{name} by cuBLAS"));
    let queue = |c: &mut _| {
        gemm::gemm::<T, DEPTH>([count, side, inner, side], [&a, &b], None, |sum| sum, c)
    };
    queue(&mut c)?;
    check(torch, &rival, c.to_vec()?)?;
    let operations = (2 * c.len() * inner) as f64;
    let rates = Vec::from_iter(
        torch.race(1, |_| Ok(queue(&mut c)?), &[&rival])?.iter().map(|it| operations / it / 1e12),
    );
    println!(
        "| {name} | {:.0} | {:.0} | {:.1}% |",
        rates[0],
        rates[1],
        100.0 * rates[0] / rates[1]
    );
    Ok(())
}

fn main() -> Outcome {
    let torch = &mut Python::start(include_str!("jobs.py"))?;
    println!("{}, in TFLOP/s\n", ironwarp::gpus()?.current());
    println!(
        "| Attention | On `wgmma` | cuDNN | Share | On `mma` | FlashAttention-2 |\n|---|---|---|---|---|---|"
    );
    for (shape, is_causal) in
        itertools::iproduct!([[4, 16, 4096, 128], [1, 16, 16_384, 128]], [false, true])
    {
        attention(torch, shape, is_causal)?;
    }
    println!("\n| Products | `gemm` | cuBLAS | Share |\n|---|---|---|---|");
    for sizes in [[1, 4096, 4096], [1, 8192, 8192], [32, 1024, 512]] {
        product::<_, 64>(torch, sizes, ("bf16", bf16::from_f32))?;
    }
    product::<_, 128>(torch, [1, 4096, 4096], ("fp8", E4m3::from_f32))
}
