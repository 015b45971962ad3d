//! Arrays, as a program uses them.

use crate::{
    common::{fill, mix},
    harness::{fault, table, tests},
};
use ironwarp::{Graph, Result, array::zip, prelude::*};

tests![
    a_softmax_is_four_kernels,
    operators_take_scalars_on_either_side,
    ranks_broadcast,
    masks_select_and_reduce,
    expressions_round_as_the_cpu_does,
    nans_are_as_in_numpy,
    empty_axes_are_as_in_numpy,
    a_variance_keeps_a_small_spread,
    sums_round_alike_on_every_device,
    elements_need_only_be_plain,
    a_graph_holds_them_all,
    kernels_take_arrays_and_views,
    display_copies_only_what_it_shows,
    they_run_on_their_own_device: TwoDevices,
    past_four_billion_elements: GpuRoom,
];

fn grid() -> Result<NdArray<f32, 2>> {
    NdArray::from_slice([2, 3], &[1.0, -2.0, 3.0, -4.0, 5.0, 6.0])
}

fn a_softmax_is_four_kernels() -> Result<()> {
    let x = grid()?;
    let e = (&x - &x.max_axis(1)?).map(f32::exp).eval()?;
    let softmax = (&e / &e.sum_axis(1)?).eval()?;
    for (row, shares) in x.to_vec()?.chunks(3).zip(softmax.to_vec()?.chunks(3)) {
        let total: f32 = row.iter().map(|it| it.exp()).sum();
        assert!(row.iter().zip(shares).all(|(x, share)| (x.exp() / total - share).abs() < 1e-6));
    }
    Ok(())
}

fn operators_take_scalars_on_either_side() -> Result<()> {
    let (values, x) = ([3, -7, 12], NdArray::from_slice([3], &[3_i32, -7, 12])?);
    let ours = (((100 - &x) * 2 / &x + 9 % &x) ^ (!&x & 0x55 | 1 << (-&x & 3))) >> 1;
    let theirs = |x: i32| (((100 - x) * 2 / x + 9 % x) ^ (!x & 0x55 | 1 << (-x & 3))) >> 1;
    assert_eq!(ours.to_vec()?, values.map(theirs));
    // With no type named, the literals are `f64`s.
    let y = NdArray::from_slice([2], &[1.5, -300.0])?;
    assert_eq!((&y * 2.0).convert::<i8>().to_vec()?, [3, -128]);
    Ok(())
}

fn ranks_broadcast() -> Result<()> {
    let (x, mut y) = (grid()?, NdArray::zeros([2, 2, 3])?);
    let (row, scale) = (NdArray::from_slice([3], &[10.0, 20.0, 30.0])?, NdArray::full([], 2.0)?);
    y.assign(&scale * &x + &row)?;
    assert_eq!(y.to_vec()?, [12.0, 16.0, 36.0, 2.0, 30.0, 42.0].repeat(2));
    y.view_mut().index_axis(2, 1)?.assign(0.5)?;
    assert_eq!(
        (y.get([1, 1, 1])?, y.get([1, 1, 2])?, y.get([1, 2, 0])?),
        (Some(0.5), Some(42.0), None)
    );
    let six = zip((&row, &x, &scale, x.flip(0)?, 7_u8, x.index_axis(0, 1)?));
    let mixed = six.map(|(a, b, c, d, e, f)| a + b * c + d * f32::from(e) - f);
    assert_eq!(
        (mixed.shape()?, mixed.to_vec()?),
        ([2, 3], vec![-12.0, 46.0, 72.0, 13.0, 11.0, 57.0])
    );
    Ok(())
}

fn masks_select_and_reduce() -> Result<()> {
    let x = grid()?;
    let mask = (x.gt(0.0) & x.ne(5.0) | x.le(-4.0)).eval()?;
    assert_eq!(mask.select(&x, x.flip(1)?).to_vec()?, [1.0, -2.0, 3.0, -4.0, 5.0, 6.0]);
    assert_eq!(mask.select(1_u8, 9).to_vec()?, [1, 9, 1, 1, 9, 1]);
    assert_eq!(mask.any_axis(0)?.to_vec()?, [true, false, true]);
    assert_eq!([mask.all()?.item()?, mask.slice_axis(1, 2..)?.all()?.item()?], [false, true]);
    assert_eq!(mask.mean()?.item()?, 4.0 / 6.0);
    Ok(())
}

fn noise(len: usize) -> Vec<f32> {
    table(len, |i| (mix(i as u64) >> 40) as f32 / 3_000_000.0 - 2.0)
}

fn expressions_round_as_the_cpu_does() -> Result<()> {
    let values = noise(1000);
    let x = NdArray::from_slice([1000], &values)?;
    assert!(values.iter().any(|x| x * x + 0.3 != x.mul_add(*x, 0.3)));
    assert_eq!(
        ((&x * &x + 0.3) / &x).to_vec()?,
        Vec::from_iter(values.iter().map(|x| (x * x + 0.3) / x))
    );
    Ok(())
}

fn nans_are_as_in_numpy() -> Result<()> {
    let mut values = noise(3 * 700);
    [750, 1100, 1399].into_iter().for_each(|at| values[at] = f32::NAN);
    [1500, 1900].into_iter().for_each(|at| values[at] = f32::INFINITY);
    let x = NdArray::from_slice([3, 700], &values)?;
    for extremes in [x.min_axis(1)?, x.max_axis(1)?] {
        assert_eq!(
            Vec::from_iter(extremes.to_vec()?.into_iter().map(f32::is_nan)),
            [false, true, false]
        );
    }
    assert_eq!(x.argmax_axis(1)?.to_vec()?[1..], [50, 100]);
    assert_eq!([x.argmax()?.item()?, x.argmin()?.item()?], [750, 750]);
    Ok(())
}

fn empty_axes_are_as_in_numpy() -> Result<()> {
    let x = NdArray::<f32, 2>::zeros([2, 0])?;
    assert_eq!(x.sum_axis(1)?.to_string(), "[[0],\n [0]]");
    assert_eq!(x.product_axis(1)?.to_vec()?, [1.0, 1.0]);
    assert!(x.mean()?.item()?.is_nan() && x.var()?.item()?.is_nan());
    assert_eq!(x.max_axis(0)?.shape(), [1, 0]);
    assert!(x.max_axis(1).is_err() && x.argmax().is_err());
    let mask = NdArray::full([0, 0], true)?;
    assert_eq!([mask.any()?.item()?, mask.all()?.item()?], [false, true]);
    assert_eq!(grid()?.product_axis(1)?.to_vec()?, [-6.0, -120.0]);
    Ok(())
}

fn a_variance_keeps_a_small_spread() -> Result<()> {
    let x = NdArray::from_slice([2, 2], &[1e6_f32, 3.0, 1e6 + 1.0, 7.0])?;
    assert_eq!(x.var_axis(0)?.to_vec()?, [0.25, 4.0]);
    assert_eq!(NdArray::from_slice([2], &[u8::MAX, u8::MAX - 1])?.mean()?.item()?, 254.5);
    Ok(())
}

fn sums_round_alike_on_every_device() -> Result<()> {
    let values = noise(20_000);
    let x = NdArray::from_slice([2, 10_000], &values)?;
    let [sum, last] = [x.sum()?.item()?, x.cumsum_axis(1)?.get([1, 9999])?.unwrap()];
    let exact = |values: &[f32]| values.iter().map(|&it| f64::from(it)).sum::<f64>();
    assert!(
        (f64::from(sum) - exact(&values)).abs() < 0.01
            && (f64::from(last) - exact(&values[10_000..])).abs() < 0.01
    );
    let on_simulator = ironwarp::simulator()?.scope(|| -> Result<_> {
        let x = NdArray::from_slice([2, 10_000], &values)?;
        Ok([x.sum()?.item()?, x.cumsum_axis(1)?.get([1, 9999])?.unwrap()])
    })?;
    assert_eq!([sum, last], on_simulator);
    Ok(())
}

fn elements_need_only_be_plain() -> Result<()> {
    let mut x =
        NdArray::from_fn([2, 9000], |[row, col]| (col % 4000 == 3999).then_some((row as u8, col)))?;
    assert_eq!(x.reduce_axis(1, None, Option::or)?.to_vec()?, [Some((0, 3999)), Some((1, 3999))]);
    assert_eq!(x.scan_axis(1, None, |a, b| b.or(a))?.get([1, 8500])?, Some(Some((1, 7999))));
    x.update((), |it, ()| *it = it.filter(|it| it.0 == 0))?;
    assert_eq!(x.max()?.item()?, Some((0, 7999)));
    Ok(())
}

fn a_graph_holds_them_all() -> Result<()> {
    let (mut x, mut out) = (NdArray::full([9000], 1.0_f32)?, NdArray::zeros([])?);
    let graph = Graph::capture(|| {
        let (is_large, count) = (x.gt(1.5).eval()?, NdArray::full([], 1_usize)?);
        let bounds =
            x.map(|it| (it, it)).reduce((9.0, 0.0), |a, b| (b.0.min(a.0), b.1.max(a.1)))?;
        let (any, sum, place) = (is_large.any()?, x.sum()?, x.cumsum_axis(0)?.argmax()?);
        let items = zip((&any, &sum, &bounds, &place + &count));
        out.assign(
            items.map(|(any, sum, (_, most), len)| (f32::from(any) + most) * sum / len as f32),
        )?;
        x.update(1.0, |x, one| *x += one)
    })?;
    for expected in [1.0, 6.0, 12.0] {
        graph.launch(&Stream::current()?)?;
        assert_eq!(out.item()?, expected);
    }
    Ok(())
}

fn kernels_take_arrays_and_views() -> Result<()> {
    #[kernel]
    fn combine(dense: In2<f32>, any: Strided<f32, 2>, scale: &f32, out: Out2<f32>) {
        out.each().for_each(|(at, out)| *out = dense[at] + scale * any[at]);
    }
    let (x, scale, mut out) = (grid()?, NdArray::full([], 10.0)?, NdArray::zeros([2, 3])?);
    launch!(combine(&x, &x.flip(1)?, &scale, &mut out))?;
    assert_eq!(out.to_vec()?, [31.0, -22.0, 13.0, 56.0, 55.0, -34.0]);
    launch!(fill(7.0, &mut out))?;
    let (second, mut first) = (x.slice([1..2, 0..3])?, out.slice_mut([0..1, 0..3])?);
    launch!(combine(&second, &x, &scale, &mut first))?;
    assert_eq!(out.to_vec()?, [6.0, -15.0, 36.0, 7.0, 7.0, 7.0]);
    Ok(())
}

fn display_copies_only_what_it_shows() -> Result<()> {
    let (mut x, zero) = (NdArray::full([1000], 1.25_f32)?, NdArray::<u32, 0>::zeros([])?);
    x.view_mut().slice_axis(0, 5..995)?.update(&zero, |x, zero| *x = (1 / zero) as f32)?;
    assert_eq!(format!("{x:.1}"), format!("[{0}, ..., {0}]", ["1.2"; 5].join(", ")));
    assert!(format!("{x:#}").contains("attempt to divide by zero"));
    fault(x.to_vec());
    Ok(())
}

fn they_run_on_their_own_device() -> Result<()> {
    let other = ironwarp::gpus()?[1];
    let x = other.scope(grid)?;
    let results = [(-&x).eval()?, x.sum_axis(1)?, x.cumsum_axis(1)?];
    assert!(results.iter().all(|it| it.gpu() == other));
    assert_eq!(results[1].to_vec()?, [2.0, 7.0]);
    assert!(matches!((&x + &grid()?).eval(), Err(ironwarp::Error::WrongDevice { .. })));
    Ok(())
}

fn past_four_billion_elements() -> Result<()> {
    const SIDE: usize = (1 << 16) + 3;
    let mut x = NdArray::from_fn([SIDE, SIDE], |[row, col]| u8::from(row == col))?;
    x.view_mut().t().slice([5..6, SIDE - 1..SIDE])?.assign(9)?;
    assert_eq!(x.argmax()?.item()?, (SIDE - 1) * SIDE + 5);
    assert_eq!((x.convert::<u64>() + 1).sum()?.item()?, (SIDE * SIDE + SIDE + 9) as u64);
    assert_eq!(x.sum_axis(0)?.to_vec()?, table(SIDE, |col| if col == 5 { 10 } else { 1 }));
    let running = x.reshape([SIDE * SIDE])?.flip(0)?.scan_axis(0, 0, u8::wrapping_add)?;
    assert_eq!(running.get([SIDE * SIDE - 1])?, Some((SIDE + 9) as u8));
    Ok(())
}
