//! Arrays against the `ndarray` crate, on seeded shapes, strides and broadcasts.

use crate::{
    common::{mix, series},
    harness::{is_on_cpu, table, tests},
};
use ironwarp::{ArrayError, Error, Result, array::NdView, prelude::*};
use ndarray::{ArrayD, ArrayView1, Axis, Slice};
use std::array;

tests![rank_0, rank_1, rank_2, rank_3, rank_6, long_lines, reshapes_agree, display_agrees];

struct Dice(Box<dyn Iterator<Item = u64>>);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(Box::new(series(seed)))
    }

    fn below(&mut self, end: usize) -> usize {
        (self.0.next().unwrap() >> 20) as usize % end
    }

    /// One of at most `most` elements, often with axes of length 0 or 1.
    fn shape<const N: usize>(&mut self, most: usize) -> [usize; N] {
        const EXTENTS: [usize; 16] = [0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 8, 17, 32, 33, 70, 300];
        loop {
            let shape = array::from_fn(|_| EXTENTS[self.below(EXTENTS.len())]);
            if shape.iter().map(|&it| it.max(1)).product::<usize>() <= most {
                return shape;
            }
        }
    }
}

/// How a view comes from a larger array: by a slice, steps, a flip and a permutation.
struct Arrangement<const N: usize> {
    whole: [usize; N],
    ranges: [std::ops::Range<usize>; N],
    steps: [usize; N],
    flipped: Option<usize>,
    axes: [usize; N],
}

/// Applies one to any of our views.
macro_rules! arranged {
    ($view:expr, $how:expr) => {{
        let view = $view.slice($how.ranges.clone())?.step_by($how.steps)?;
        match $how.flipped {
            Some(axis) => view.flip(axis)?.permute($how.axes)?,
            None => view.permute($how.axes)?,
        }
    }};
}

impl<const N: usize> Arrangement<N> {
    /// Each way to differ from a whole array is left out as often as not, so that axes can merge.
    fn new(dice: &mut Dice, shape: [usize; N]) -> Self {
        let (mut axes, mut inner) = (array::from_fn(|axis| axis), shape);
        if dice.below(2) == 0 {
            (1..N).for_each(|axis| axes.swap(axis, dice.below(axis + 1)));
        }
        (0..N).for_each(|axis| inner[axes[axis]] = shape[axis]);
        let mut sometimes = |least| least + usize::from(dice.below(2 * N) == 0);
        let steps: [usize; N] = array::from_fn(|_| sometimes(1));
        let ranges: [_; N] = array::from_fn(|axis| {
            let start = sometimes(0);
            start..start + inner[axis] * steps[axis]
        });
        let whole = array::from_fn(|axis| sometimes(ranges[axis].end));
        Self {
            whole,
            ranges,
            steps,
            flipped: Some(dice.below(2 * N + 1)).filter(|&it| it < N),
            axes,
        }
    }

    /// The larger array, with many equal elements.
    fn elements(&self, seed: u64) -> Result<(NdArray<i64, N>, ArrayD<i64>)> {
        let values =
            table(self.whole.iter().product(), |i| (mix(seed << 32 | i as u64) % 101) as i64 - 50);
        Ok((
            NdArray::from_slice(self.whole, &values)?,
            ArrayD::from_shape_vec(&self.whole[..], values).unwrap(),
        ))
    }

    fn apply<S: ndarray::RawData>(
        &self,
        mut x: ndarray::ArrayBase<S, ndarray::IxDyn>,
    ) -> ndarray::ArrayBase<S, ndarray::IxDyn> {
        for axis in 0..N {
            x.slice_axis_inplace(
                Axis(axis),
                Slice::from(self.ranges[axis].clone()).step_by(self.steps[axis] as isize),
            );
        }
        self.flipped.inspect(|&axis| x.invert_axis(Axis(axis)));
        x.permuted_axes(&self.axes[..])
    }
}

/// `x → a·x + b` in the halves of a number. Composing those is associative, and does not commute.
fn compose(first: i64, then: i64) -> i64 {
    let ([a, b], [c, d]) =
        ([first >> 32, first].map(|it| it as u32), [then >> 32, then].map(|it| it as u32));
    i64::from(a.wrapping_mul(c)) << 32 | i64::from(b.wrapping_mul(c).wrapping_add(d))
}

fn as_map(value: i64) -> i64 {
    (2 * value + 1) << 32 | value & 0xff
}

const START: i64 = 3 << 32 | 5;

fn fold<'a>(values: impl IntoIterator<Item = &'a i64>) -> i64 {
    values.into_iter().fold(START, |total, &value| compose(total, as_map(value)))
}

fn first_least<'a>(values: impl IntoIterator<Item = &'a i64>) -> Option<usize> {
    values.into_iter().enumerate().min_by_key(|it| it.1).map(|it| it.0)
}

#[track_caller]
fn assert_same<T: Plain + PartialEq + std::fmt::Debug, const N: usize>(
    ours: NdArray<T, N>,
    theirs: ArrayD<T>,
) {
    assert_eq!(ours.shape(), theirs.shape());
    assert!(ours.to_vec().unwrap().iter().eq(&theirs), "{:?}\n{theirs:?}", ours.to_vec());
}

fn check_reductions<const N: usize>(
    x: NdView<'_, i64, N>,
    expected: &ndarray::ArrayViewD<'_, i64>,
) -> Result<()> {
    let ordered = x.map(as_map);
    assert_eq!(x.sum()?.item()?, expected.sum());
    assert_eq!(ordered.reduce(START, compose)?.item()?, fold(expected));
    assert_eq!(x.argmin().ok().map(|it| it.item().unwrap()), first_least(expected));
    for axis in 0..N {
        let by_line = |f: fn(ArrayView1<'_, i64>) -> i64| {
            expected.map_axis(Axis(axis), f).insert_axis(Axis(axis))
        };
        assert_same(x.sum_axis(axis)?, by_line(|line| line.sum()));
        assert_same(ordered.reduce_axis(axis, START, compose)?, by_line(|line| fold(line)));
        match x.argmin_axis(axis) {
            Ok(ours) => assert_same(
                ours,
                by_line(|line| first_least(line).unwrap() as i64).mapv(|it| it as usize),
            ),
            Err(_) => assert_eq!(x.shape()[axis], 0),
        }
        let mut running = expected.mapv(as_map);
        running.accumulate_axis_inplace(Axis(axis), |&before, it| *it = compose(before, *it));
        assert_same(
            ordered.scan_axis(axis, START, compose)?,
            running.mapv(|it| compose(START, it)),
        );
    }
    Ok(())
}

fn check<const N: usize>(seed: u64, shape: [usize; N]) -> Result<()> {
    let dice = &mut Dice::new(!seed);
    let squeezed = shape.map(|extent| if dice.below(3) == 0 { 1 } else { extent });
    let [a, b, c] = [shape, squeezed, shape].map(|shape| Arrangement::new(dice, shape));
    let ((x, x_host), (y, y_host)) = (a.elements(seed)?, b.elements(seed + 1)?);
    let (x, y) = (arranged!(x.view(), a), arranged!(y.view(), b));
    let (x_host, y_host) = (a.apply(x_host.view()), b.apply(y_host.view()));
    // It shows only if the test fails.
    struct Context(String);
    impl Drop for Context {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("{}", self.0);
            }
        }
    }
    let _context = Context(format!("seed {seed}: {x:?} and {y:?}"));

    assert_same((x * 3 - y).eval()?, &x_host * 3 - &y_host);
    let (mut z, mut z_host) = c.elements(seed + 2)?;
    arranged!(z.view_mut(), c).update(y, |z, y| *z = 2 * *z + y)?;
    c.apply(z_host.view_mut()).zip_mut_with(&y_host, |z, y| *z = 2 * *z + y);
    assert_same(z, z_host);
    check_reductions(x, &x_host)?;
    check_reductions(y.broadcast(shape)?, &y_host.broadcast(&shape[..]).unwrap())
}

fn check_many<const N: usize>(on_cpu: u64) -> Result<()> {
    let (seeds, most) =
        if is_on_cpu(ironwarp::gpus()?.current()) { (on_cpu, 700) } else { (20 * on_cpu, 100_000) };
    (0..seeds).try_for_each(|seed| check::<N>(seed, Dice::new(seed).shape(most)))
}

fn rank_0() -> Result<()> {
    check_many::<0>(2)
}

fn rank_1() -> Result<()> {
    check_many::<1>(24)
}

fn rank_2() -> Result<()> {
    check_many::<2>(40)
}

fn rank_3() -> Result<()> {
    check_many::<3>(40)
}

fn rank_6() -> Result<()> {
    check_many::<6>(12)
}

/// These take several passes, and the large ones several turns in each thread.
#[expect(clippy::single_range_in_vec_init)]
fn long_lines() -> Result<()> {
    check(1, [9001])?;
    check(2, [2, 8200])?;
    check(3, [300, 35])?;
    if is_on_cpu(ironwarp::gpus()?.current()) {
        let x = NdArray::from_fn([7, 150_001], |[row, col]| (row * col) as i64)?;
        let (columns, all) = ((x.t() * 3 - x.t()).eval()?, x.reshape([7 * 150_001])?);
        assert_eq!(columns.to_vec()?, table(x.len(), |i| 2 * (i / 7 * (i % 7)) as i64));
        assert_eq!(
            (all * 3 - all).to_vec()?,
            table(x.len(), |i| 2 * (i / 150_001 * (i % 150_001)) as i64)
        );
        // These lines are so many that each thread, and then each pair of threads, takes several.
        for (rows, cols) in [(524_291, 2), (262_147, 8)] {
            let (tall, row) =
                (all.slice([0..rows])?.reshape([rows, 1])?, all.slice([150_001..150_001 + cols])?);
            let expected = table(rows, |i| {
                (cols * (i / 150_001 * (i % 150_001)) + cols * (cols - 1) / 2) as i64
            });
            assert_eq!((tall + row).sum_axis(1)?.to_vec()?, expected);
        }
        return Ok(());
    }
    (0..4).try_for_each(|seed| {
        check(seed, [20_000_003])?;
        [[3, 1_000_001], [1_000_001, 3], [2049, 1025], [300_000, 17], [262_147, 9], [40, 70_001]]
            .into_iter()
            .try_for_each(|it| check(seed, it))?;
        check(seed, [131, 67, 259])
    })
}

fn reshapes_agree() -> Result<()> {
    let (mut viewed, mut refused) = (0, 0);
    for seed in 0..600 {
        let dice = &mut Dice::new(seed);
        let factors: [usize; 5] =
            array::from_fn(|_| dice.below(4).max(usize::from(seed % 20 != 0)));
        let mut group = |shape: &mut [usize]| {
            let mut places = factors.map(|_| dice.below(shape.len()));
            places.sort_unstable();
            places.into_iter().zip(factors).for_each(|(axis, factor)| shape[axis] *= factor);
        };
        let (mut from, mut to) = ([1; 3], [1; 4]);
        group(&mut from);
        group(&mut to);
        let how = Arrangement::new(dice, from);
        let (x, host) = how.elements(seed)?;
        let host = how.apply(host.view());
        let expected = host.to_shape(&to[..]).unwrap();
        match arranged!(x.view(), how).reshape(to) {
            Ok(view) => {
                assert_eq!(view.to_string(), expected.to_string());
                viewed += 1;
            }
            Err(Error::Array(error)) if matches!(*error, ArrayError::NeedsCopy { .. }) => {
                assert!(!expected.is_view(), "{host:?} to {to:?}");
                refused += 1;
            }
            Err(other) => return Err(other),
        }
    }
    assert!(viewed > 100 && refused > 100, "{viewed} and {refused}");
    Ok(())
}

fn display_agrees() -> Result<()> {
    fn check<const N: usize>(seed: u64) -> Result<()> {
        let dice = &mut Dice::new(seed);
        let shape = dice.shape::<N>(3000);
        let how = Arrangement::new(dice, shape);
        let (x, host) = how.elements(seed)?;
        let (x, host) = (arranged!(x.view(), how), how.apply(host.view()));
        assert_eq!(format!("{x} {x:+4} {x:#}"), format!("{host} {host:+4} {host:#}"));
        Ok(())
    }
    (0..25).try_for_each(|seed| {
        [check::<0>, check::<1>, check::<2>, check::<3>, check::<4>]
            .iter()
            .try_for_each(|it| it(seed))
    })
}
