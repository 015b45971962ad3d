//! Checks a kernel against its twins, and times them all.

use crate::{
    Outcome,
    kernels::{Float4, Words},
    peers::{Numba, Nvcc},
};
use ironwarp::{RawIpcHandle, prelude::*};

const BATCHES: usize = 11;
const BATCH_SECONDS: f64 = 0.02;

/// The most that two results may differ by, as a share of their size. They round differently.
const TOLERANCE: f64 = 1e-4;

pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) grid: (usize, usize, usize),
    pub(crate) block: (usize, usize, usize),
    /// What the C++ twin is told.
    pub(crate) size: usize,
    /// The least that must pass to and from the device's memory.
    pub(crate) bytes: usize,
    pub(crate) agreement: Agreement,
    pub(crate) ptx: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Agreement {
    Exact,
    /// Within [`TOLERANCE`] of the largest value.
    Rounded,
    /// Equal in all but one element in a hundred, as rounding is magnified there.
    Chaotic,
}

pub(crate) trait Numbers: Element {
    /// NumPy's name for each.
    const ELEMENT: &str;

    fn numbers(self) -> impl Iterator<Item = f64>;
}

macro_rules! numbers {
    ($($type:ty: $element:literal, |$this:pat_param| $numbers:expr;)*) => {$(
        impl Numbers for $type {
            const ELEMENT: &str = $element;

            fn numbers(self) -> impl Iterator<Item = f64> {
                let $this = self;
                $numbers.into_iter().map(f64::from)
            }
        }
    )*};
}

numbers! {
    f32: "f4", |value| [value];
    u32: "u4", |value| [value];
    Float4: "f4", |Float4(values)| values;
    Words<8>: "u4", |Words(values)| values;
    Words<16>: "u4", |Words(values)| values;
}

/// A buffer, as the twins see it.
pub(crate) struct Array {
    pub(crate) address: usize,
    pub(crate) handle: RawIpcHandle,
    pub(crate) element: &'static str,
    pub(crate) shape: Vec<usize>,
}

pub(crate) fn array<T: Numbers>(
    buffer: &DeviceBuffer<T>,
    shape: &[usize],
) -> ironwarp::Result<Array> {
    let (address, handle) = (buffer.as_ptr().addr(), buffer.raw_ipc_handle()?);
    Ok(Array { address, handle, element: T::ELEMENT, shape: shape.into() })
}

/// One kernel's figures. Times are in seconds.
pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) ours: f64,
    pub(crate) nvcc: f64,
    pub(crate) numba: Option<f64>,
    /// Between the quartiles of the ratio of neighbouring batches.
    pub(crate) spread: f64,
    pub(crate) registers: [i32; 2],
    pub(crate) bytes: usize,
}

/// The first quartile, the median and the third.
fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarters| values[values.len() * quarters / 4])
}

/// The device's seconds for each of `count` calls.
pub(crate) fn time(count: usize, mut queue: impl FnMut() -> ironwarp::Result<()>) -> Outcome<f64> {
    let stream = Stream::current()?;
    // So that the device is busy while the rest are queued.
    queue()?;
    let started = stream.record()?;
    (0..count).try_for_each(|_| queue())?;
    Ok(stream.record()?.elapsed_since(&started)?.as_secs_f64() / count as f64)
}

/// The median seconds of two ways to do one thing.
pub(crate) struct Race {
    pub(crate) ours: f64,
    pub(crate) theirs: f64,
    /// Between the quartiles of the ratio of neighbouring batches.
    pub(crate) spread: f64,
    /// The calls in a batch.
    pub(crate) count: usize,
}

/// Alternates batches of `queue(true)`, which is ours, and `queue(false)`.
pub(crate) fn race(mut queue: impl FnMut(bool) -> ironwarp::Result<()>) -> Outcome<Race> {
    let count = (BATCH_SECONDS / time(2, || queue(true))?).ceil() as usize;
    let mut pairs = Vec::new();
    for _ in 0..BATCHES {
        pairs.push([time(count, || queue(true))?, time(count, || queue(false))?]);
    }
    let [ours, theirs] = [0, 1].map(|side| quartiles(pairs.iter().map(|pair| pair[side]))[1]);
    let [low, _, high] = quartiles(pairs.iter().map(|[ours, theirs]| ours / theirs));
    Ok(Race { ours, theirs, spread: high - low, count })
}

fn agree<T: Numbers>(ours: &[T], theirs: &[T], agreement: Agreement) -> bool {
    let [ours, theirs] = [ours, theirs].map(|it| move || it.iter().flat_map(|it| it.numbers()));
    let scale = theirs().fold(0.0, |most: f64, value| most.max(value.abs()));
    let beyond = |limit: f64| {
        ours().zip(theirs()).filter(|(a, b)| (a - b).abs() > limit || (a - b).is_nan()).count()
    };
    scale != 0.0
        && match agreement {
            Agreement::Exact => beyond(0.0) == 0,
            Agreement::Rounded => beyond(scale * TOLERANCE) == 0,
            Agreement::Chaotic => beyond(0.0) < ours().count() / 100,
        }
}

pub(crate) struct Bench {
    pub(crate) nvcc: Nvcc,
    pub(crate) numba: Option<Numba>,
    /// Only the kernels with one of these in their names are run, if there are any.
    pub(crate) filters: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

impl Bench {
    pub(crate) fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|it| name.contains(it))
    }

    /// All three use the same memory and launch shape. The output starts as zeros.
    pub(crate) fn compare<T: Numbers>(
        &mut self,
        case: Case,
        inputs: impl IntoIterator<Item = Array>,
        shape: &[usize],
        ours: impl Fn(&Case, &mut DeviceBuffer<T>) -> ironwarp::Result<()>,
    ) -> Outcome {
        if !self.wants(case.name) {
            return Ok(());
        }
        let mut output =
            DeviceBuffer::<T>::zeroed(shape.iter().product::<usize>() * 4 / size_of::<T>())?;
        let arrays: Vec<_> = inputs.into_iter().chain([array(&output, shape)?]).collect();
        ours(&case, &mut output)?;
        let expected = output.to_vec()?;
        let mut check = |peer, run: &mut dyn FnMut() -> Outcome| -> Outcome {
            output.fill(T::zeroed(), &Stream::current()?)?;
            ironwarp::synchronize()?;
            run()?;
            let agrees = agree(&expected, &output.to_vec()?, case.agreement);
            if agrees { Ok(()) } else { Err(format!("{} differs from {peer}'s", case.name).into()) }
        };
        check("nvcc", &mut || Ok(self.nvcc.launch(&case, &arrays)?))?;
        if let Some(numba) = &mut self.numba {
            check("Numba", &mut || numba.run(&case, &arrays, 1).map(drop))?;
        }

        let Race { ours, theirs: nvcc, spread, count } = race(|is_ours| match is_ours {
            true => ours(&case, &mut output),
            false => self.nvcc.launch(&case, &arrays),
        })?;
        let numba =
            self.numba.as_mut().map(|it| it.run(&case, &arrays, count * BATCHES)).transpose()?;
        let registers = self.nvcc.registers(case.ptx, case.name)?;
        self.rows.push(Row {
            name: case.name,
            ours,
            nvcc,
            numba,
            spread,
            registers,
            bytes: case.bytes,
        });
        Ok(())
    }
}
