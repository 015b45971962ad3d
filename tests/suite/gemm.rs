//! The `gemm` example.

#[path = "../../examples/gemm/check.rs"]
mod check;
#[path = "../../examples/gemm/kernel.rs"]
pub(crate) mod kernel;

use crate::harness::{is_on_cpu, tests};
use check::check;
use half::bf16;
use ironwarp::{Result, tensor::E4m3};

tests![it_is_right_at_ragged_sizes: Hopper];

fn it_is_right_at_ragged_sizes() -> Result<()> {
    if is_on_cpu(ironwarp::gpus()?.current()) {
        return check::<_, 64>([2, 67, 70, 130], bf16::from_f32)
            .and(check::<_, 128>([1, 9, 100, 20], E4m3::from_f32));
    }
    [[1, 128, 64, 256], [1, 1, 1, 1], [1, 2500, 130, 2100], [37, 257, 1001, 511]]
        .into_iter()
        .try_for_each(|sizes| {
            check::<_, 64>(sizes, bf16::from_f32).and(check::<_, 128>(sizes, E4m3::from_f32))
        })
}
