//! Arrays with other libraries: cuBLAS, cuFFT, ndarray, DLPack and half.

use crate::{
    common::mix,
    harness::{assert_fails, fault, tests},
};
use half::{bf16, f16};
use ironwarp::{
    Graph, Result,
    array::{Complex, NdView, NdViewMut},
    dlpack::{DLManagedTensor, DLManagedTensorVersioned, Tensor},
    prelude::*,
};
use ndarray::{Array2, Array3, s};
use std::f64::consts::TAU;

tests![
    products_follow_any_strides,
    products_take_vectors_and_batches,
    transforms_are_the_plain_sums,
    real_transforms_ignore_what_breaks_their_symmetry,
    many_shapes_of_transform_share_few_plans,
    poison_follows_the_data,
    mistakes_are_errors,
    ndarray_keeps_its_order,
    dlpack_keeps_its_strides,
    halves_convert,
];

/// Small integers, whose products are exact.
fn integers<const N: usize>(shape: [usize; N]) -> Result<NdArray<f64, N>> {
    let values = Vec::from_iter(
        (0..shape.iter().product()).map(|i: usize| (mix(i as u64) % 9) as f64 - 4.0),
    );
    NdArray::from_slice(shape, &values)
}

fn products_follow_any_strides() -> Result<()> {
    let x = integers([14, 14])?;
    let views = |rows: usize, cols: usize| -> Result<[NdView<'_, f64, 2>; 5]> {
        let part = x.slice([1..1 + rows, 2..2 + cols])?;
        let (stepped, row) =
            (x.step_by([2, 2])?.slice([0..rows, 0..cols])?, x.slice([3..4, 0..cols])?);
        Ok([
            part,
            x.t().slice([0..rows, 1..1 + cols])?,
            part.flip(0)?,
            stepped,
            row.broadcast([rows, cols])?,
        ])
    };
    for [rows, inner, cols] in [[3, 5, 7], [1, 4, 1], [4, 1, 3], [1, 1, 1], [2, 0, 3], [0, 2, 2]] {
        for (a, b) in itertools::iproduct!(views(rows, inner)?, views(inner, cols)?) {
            assert_eq!(
                a.matmul(b)?.to_ndarray()?,
                a.to_ndarray()?.dot(&b.to_ndarray()?),
                "{a:?} {b:?}"
            );
        }
    }
    Ok(())
}

fn products_take_vectors_and_batches() -> Result<()> {
    let (batch, matrix) = (integers([3, 2, 4])?, integers([4, 2])?);
    let vector = matrix.index_axis(1, 1)?;
    assert_eq!(
        matrix.t().matmul(vector)?.to_ndarray()?,
        matrix.to_ndarray()?.t().dot(&vector.to_ndarray()?)
    );
    let products =
        [batch.matmul(&matrix)?, matrix.matmul(&batch)?, batch.matmul(batch.permute([0, 2, 1])?)?];
    for index in 0..3 {
        let (one, other) = (batch.index_axis(0, index)?.to_ndarray()?, matrix.to_ndarray()?);
        for (ours, expected) in
            products.iter().zip([one.dot(&other), other.dot(&one), one.dot(&one.t())])
        {
            assert_eq!(ours.index_axis(0, index)?.to_ndarray()?, expected);
        }
    }
    // Tensor cores would round this to fewer bits.
    let fine = NdArray::full([64, 64], 1.0 + 1.0 / 8192.0_f32)?;
    assert_eq!(fine.matmul(&NdArray::full([64, 64], 1.0)?)?.get([5, 6])?, Some(64.0 + 1.0 / 128.0));
    Ok(())
}

type Cube = Array3<Complex<f64>>;

/// The transform over the last `axes`, by its definition.
fn plain_transform(x: &Cube, axes: usize, sign: f64) -> Cube {
    Cube::from_shape_fn(x.dim(), |frequency| {
        let frequency = <[usize; 3]>::from(frequency);
        let term = |(at, value): ((usize, usize, usize), &Complex<f64>)| {
            let at = <[usize; 3]>::from(at);
            let turns: f64 = (3 - axes..3)
                .map(|axis| (at[axis] * frequency[axis]) as f64 / x.shape()[axis] as f64)
                .sum();
            (at[..3 - axes] == frequency[..3 - axes])
                .then(|| value * Complex::cis(sign * TAU * turns))
        };
        x.indexed_iter().filter_map(term).sum()
    })
}

#[track_caller]
fn assert_near(ours: Cube, expected: &Cube, tolerance: f64) {
    assert_eq!(ours.dim(), expected.dim());
    assert!(
        ours.iter().zip(expected).all(|(a, b)| (a - b).norm() < tolerance),
        "{ours}\n{expected}"
    );
}

fn complex(shape: [usize; 3]) -> Result<NdArray<Complex<f64>, 3>> {
    let parts = integers(shape)?;
    parts.zip(parts.flip(1)?).map(|(re, im)| Complex::new(re, im + 0.5)).eval()
}

fn transforms_are_the_plain_sums() -> Result<()> {
    for shape @ [_, _, len] in [[3, 4, 6], [2, 1, 7], [4, 3, 1], [1, 1, 1]] {
        let (x, real) = (complex(shape)?, integers(shape)?);
        let (host, real_host) = (x.to_ndarray()?, real.to_ndarray()?.mapv(Complex::from));
        let (spectra, halves) =
            ([x.fft()?, x.fft2()?, x.fft3()?], [real.rfft()?, real.rfft2()?, real.rfft3()?]);
        let signals = [spectra[0].ifft()?, spectra[1].ifft2()?, spectra[2].ifft3()?];
        let real_signals = [halves[0].irfft(len)?, halves[1].irfft2(len)?, halves[2].irfft3(len)?];
        for i in 0..3 {
            assert_near(spectra[i].to_ndarray()?, &plain_transform(&host, i + 1, -1.0), 1e-11);
            let half = plain_transform(&real_host, i + 1, -1.0).slice_move(s![.., .., ..=len / 2]);
            assert_near(halves[i].to_ndarray()?, &half, 1e-11);
            assert_near(signals[i].to_ndarray()?, &host, 1e-11);
            assert_near(real_signals[i].to_ndarray()?.mapv(Complex::from), &real_host, 1e-11);
        }
        assert_near(
            x.t().fft()?.to_ndarray()?,
            &plain_transform(&host.t().to_owned(), 1, -1.0),
            1e-11,
        );
    }
    // It is not aligned as a complex number is.
    let singles = NdArray::from_slice([5], &[9.0_f32, 1.0, 2.0, 3.0, 4.0])?;
    let spectrum = singles.slice_axis(0, 1..)?.rfft()?;
    assert_eq!(
        spectrum.to_vec()?,
        [Complex::new(10.0, 0.0), Complex::new(-2.0, 2.0), Complex::new(-2.0, 0.0)]
    );
    assert_eq!(spectrum.irfft(4)?.to_vec()?, [1.0, 2.0, 3.0, 4.0]);
    assert!((spectrum.fft()?.ifft()?.get([1])?.unwrap() - Complex::new(-2.0, 2.0)).norm() < 1e-5);
    Ok(())
}

fn real_transforms_ignore_what_breaks_their_symmetry() -> Result<()> {
    for (shape, len) in [([3, 4, 4], 6), ([2, 3, 3], 5), ([2, 2, 33], 64)] {
        let half = complex(shape)?;
        let host = half.to_ndarray()?;
        // Each frequency that has its opposite among those left out counts twice.
        let whole =
            Cube::from_shape_fn((shape[0], shape[1], len), |at @ (_, _, k)| match host.get(at) {
                Some(&value) if k == 0 || 2 * k == len => value,
                other => other.map_or(Complex::ZERO, |value| 2.0 * value),
            });
        for (ours, axes) in [half.irfft(len)?, half.irfft2(len)?, half.irfft3(len)?].iter().zip(1..)
        {
            let count = whole.shape()[3 - axes..].iter().product::<usize>() as f64;
            let expected =
                plain_transform(&whole, axes, 1.0).mapv(|it| Complex::from(it.re / count));
            assert_near(ours.to_ndarray()?.mapv(Complex::from), &expected, 1e-11);
        }
        assert_eq!(half.to_ndarray()?, host);
    }
    Ok(())
}

fn many_shapes_of_transform_share_few_plans() -> Result<()> {
    let lens = (1..=20).cycle().take(30);
    let spectra: Result<Vec<_>> =
        lens.clone().map(|len| NdArray::full([len], 1.0_f64)?.rfft()).collect();
    for (len, spectrum) in lens.zip(spectra?) {
        assert!((spectrum.to_vec()?[0].re - len as f64).abs() < 1e-12);
    }
    Ok(())
}

fn poison_follows_the_data() -> Result<()> {
    let spoilt = NdArray::from_fn([2, 2], |[row, _]| (1 / row) as f64)?;
    let product = integers([2, 2])?.matmul(&spoilt).and_then(|it| it.to_vec());
    assert_eq!(fault(product).message, "attempt to divide by zero");
    assert_eq!(
        fault(spoilt.rfft().and_then(|it| it.to_vec())).message,
        "attempt to divide by zero"
    );
    Ok(())
}

fn mistakes_are_errors() -> Result<()> {
    let (x, batch) = (integers([2, 3])?, integers([2, 3, 3])?);
    assert_fails(x.matmul(&x), "cannot multiply matrices of the shapes [2, 3] and [2, 3]");
    assert_fails(batch.matmul(&integers([3, 3, 3])?), "the shapes [2, 3, 3] and [3, 3, 3]");
    assert_fails(
        x.rfft()?.irfft(4),
        "a spectrum of shape [2, 2] is not that of real numbers of shape [2, 4]",
    );
    assert_fails(integers([2, 0])?.rfft(), "cannot take the Fourier transform of no elements");
    assert_eq!(integers([0, 4])?.rfft()?.shape(), [0, 3]);
    assert_fails(Graph::capture(|| x.matmul(x.t()).map(drop)), "cannot use another library");
    assert_fails(Graph::capture(|| x.rfft().map(drop)), "cannot use another library");
    Ok(())
}

fn ndarray_keeps_its_order() -> Result<()> {
    let host = Array2::from_shape_fn((4, 6), |(row, col)| row > col);
    let view = host.slice(s![..;-1, ..;2]).reversed_axes();
    let x = NdArray::from_ndarray(&view)?;
    assert_eq!((x.to_ndarray()?, x.t().to_ndarray()?), (view.to_owned(), view.t().to_owned()));
    Ok(())
}

fn dlpack_keeps_its_strides() -> Result<()> {
    let mut x = integers([4, 6])?;
    let view = x.t().step_by([2, 1])?.flip(1)?;
    // SAFETY: each is ours, and has one consumer.
    let (mut shared, copied, mut repeated) = unsafe {
        assert_fails(
            Tensor::from_raw(view.to_dlpack::<DLManagedTensorVersioned>()?),
            "must be row-major",
        );
        (
            Tensor::from_raw_strided(view.to_dlpack::<DLManagedTensorVersioned>()?)?,
            Tensor::from_raw_strided(view.to_dlpack::<DLManagedTensor>()?)?,
            Tensor::from_raw_strided(x.broadcast([2, 4, 6])?.to_dlpack::<DLManagedTensor>()?)?,
        )
    };
    for tensor in [&shared, &copied] {
        let theirs = NdView::<f64, 2>::from_dlpack(tensor)?;
        assert_eq!((theirs.strides(), theirs.to_vec()?), ([2, -6], view.to_vec()?));
        assert_fails(tensor.view::<f64>(), "the strides are [2, -6]");
    }
    assert_fails(NdView::<f64, 3>::from_dlpack(&shared), "the number of axes is 2, and must be 3");
    assert_fails(NdViewMut::<f64, 2>::from_dlpack(&mut shared), "read-only");
    assert_fails(NdViewMut::<f64, 3>::from_dlpack(&mut repeated), "positions may share an element");

    let mut expected = x.to_ndarray()?;
    expected.column_mut(4).fill(9.0);
    let column = x.view_mut().index_axis(1, 4)?.to_dlpack::<DLManagedTensorVersioned>()?;
    // SAFETY: as above.
    let mut column = unsafe { Tensor::from_raw_strided(column) }?;
    NdViewMut::<f64, 1>::from_dlpack(&mut column)?.assign(9.0)?;
    // SAFETY: as above.
    let whole = unsafe { Tensor::from_raw(x.into_dlpack::<DLManagedTensor>()?) }?;
    assert_eq!(NdView::<f64, 2>::from_dlpack(&whole)?.to_ndarray()?, expected);
    Ok(())
}

fn halves_convert() -> Result<()> {
    let x = NdArray::from_slice([2], &[60_000_u32, 257])?.convert::<f16>().eval()?;
    assert_eq!((bf16::ONE * x.convert::<bf16>()).convert::<i32>().to_vec()?, [59_904, 256]);
    assert_eq!(x.broadcast([9, 2])?.mean_axis(0)?.to_vec()?, [60_000.0_f32, 257.0]);
    Ok(())
}
