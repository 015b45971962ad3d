//! Solves Poisson's equation on a square by conjugate gradients, in arrays:
//! `cargo run --release --example conjugate_gradients`.

mod solver;

use ironwarp::{Result, prelude::*};
use solver::solve;

ironwarp::enable!();

fn main() -> Result<()> {
    let side = if ironwarp::gpus()?.current().is_simulated() { 24 } else { 256 };
    let (x, residual) = solve(&NdArray::full([side, side], 1.0)?, 2 * side)?;
    println!("{x:.1}\nThe residual is {:.1e}.", residual.item()?.sqrt());
    Ok(())
}

#[test]
fn it_finds_a_known_solution() -> Result<()> {
    let known =
        |row: usize, col: usize| if row < 7 && col < 9 { (row * col % 5) as f64 } else { 0.0 };
    let b = NdArray::from_fn([7, 9], move |[r, c]| {
        4.0 * known(r, c)
            - known(r.wrapping_sub(1), c)
            - known(r + 1, c)
            - known(r, c.wrapping_sub(1))
            - known(r, c + 1)
    })?;
    let (x, residual) = solve(&b, 40)?;
    assert!(residual.item()? < 1e-18);
    assert!(x.to_vec()?.iter().enumerate().all(|(i, x)| (x - known(i / 9, i % 9)).abs() < 1e-9));
    Ok(())
}
