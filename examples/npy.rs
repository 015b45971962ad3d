//! Standardises the columns of a NumPy file of `float32`:
//! `cargo run --release --features ndarray --example npy from.npy to.npy`.

use ironwarp::prelude::*;
use ndarray::Array2;
use std::{env, error::Error, path::Path};

ironwarp::enable!();

fn standardise(from: &Path, to: &Path) -> Result<(), Box<dyn Error>> {
    let table: Array2<f32> = ndarray_npy::read_npy(from)?;
    let x = NdArray::from_ndarray(&table)?;
    let scores = ((&x - &x.mean_axis(0)?) / x.var_axis(0)?.map(f32::sqrt)).eval()?;
    println!("{scores:.2}");
    Ok(ndarray_npy::write_npy(to, &scores.to_ndarray()?)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    match &Vec::from_iter(env::args_os().skip(1))[..] {
        [from, to] => standardise(from.as_ref(), to.as_ref()),
        _ => Err("give the file to read, and the file to write".into()),
    }
}

#[test]
fn a_file_in_fortran_order_is_standardised() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let [from, to] = ["from.npy", "to.npy"].map(|name| folder.path().join(name));
    ndarray_npy::write_npy(&from, &ndarray::array![[1.0_f32, 5.0], [30.0, 10.0], [0.0, 1.0]].t())?;
    standardise(&from, &to)?;
    let scores: Array2<f32> = ndarray_npy::read_npy(&to)?;
    assert_eq!(scores, ndarray::array![[-1.0, 1.0, -1.0], [1.0, -1.0, 1.0]]);
    Ok(())
}
