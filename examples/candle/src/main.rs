//! Runs a Rust kernel as a candle operator, and checks it against candle's own arithmetic.
//!
//! `cargo run --release` uses the CPU, and `--features cuda` a GPU as well.

mod operator;

use candle_core::{Device, Result, Tensor};
use operator::Softmax;

fn check(x: &Tensor, ours: &Tensor) -> Result<()> {
    let raised = x.broadcast_sub(&x.max_keepdim(1)?)?.exp()?;
    let theirs = raised.broadcast_div(&raised.sum_keepdim(1)?)?;
    let difference = (ours - theirs)?.abs()?.max_all()?.to_scalar::<f32>()?;
    assert!(difference < 1e-5, "the results differ by {difference}");
    Ok(())
}

fn check_views(device: &Device) -> Result<()> {
    let x = Tensor::randn(0_f32, 3.0, (24, 100), device)?;
    for view in [x.clone(), x.t()?, x.narrow(1, 7, 50)?, x.narrow(0, 3, 1)?.broadcast_as((4, 100))?]
    {
        check(&view, &view.apply_op1_no_bwd(&Softmax)?)?;
    }
    println!("on {:?}, the operator agrees with candle", device.location());
    Ok(())
}

/// The operator's input is still being computed when it is called, and is freed as soon as it returns.
fn check_order(device: &Device) -> Result<()> {
    let square = Tensor::randn(0_f32, 0.011, (8192, 8192), device)?;
    let slow =
        || (0..5).try_fold(square.clone(), |power, _| power.matmul(&square))?.affine(200.0, 0.0);
    let expected = slow()?;
    device.synchronize()?;

    let (x, started) = (slow()?, std::time::Instant::now());
    let ours = x.apply_op1_no_bwd(&Softmax)?;
    let returned = started.elapsed();
    drop(x);
    let _reuses_its_memory = square.zeros_like()?;
    device.synchronize()?;
    println!("the call returned in {returned:.0?}, with {:.0?} of work queued", started.elapsed());
    check(&expected, &ours)
}

fn main() -> Result<()> {
    check_views(&Device::Cpu)?;
    if cfg!(feature = "cuda") {
        for device in [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?] {
            check_views(&device)?;
            check_order(&device)?;
        }
    }
    ironwarp::synchronize().map_err(candle_core::Error::wrap)
}
