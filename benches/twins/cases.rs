//! Each kernel's data and launch shape.

use crate::{
    Outcome,
    kernels::*,
    measure::{Agreement::*, Bench, Case, array},
    tiled::{TILE, matmul},
};
use ironwarp::prelude::*;
use std::array::from_fn;

/// The elements of a large array: far more than the cache holds.
const LEN: usize = 1 << 26;
const SIDE: usize = 1 << 13;

/// The same series in every run.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    fn word(&mut self) -> u32 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as u32
    }

    /// From 0.5 to 1.5.
    pub(crate) fn float(&mut self) -> f32 {
        0.5 + (self.word() >> 8) as f32 / (1 << 24) as f32
    }

    pub(crate) fn buffer<T: Element>(
        &mut self,
        len: usize,
        mut element: impl FnMut(&mut Self) -> T,
    ) -> ironwarp::Result<DeviceBuffer<T>> {
        DeviceBuffer::from_slice(&(0..len).map(|_| element(self)).collect::<Vec<_>>())
    }
}

/// A thread for each of `size` elements, which moves this many words.
fn line(name: &'static str, ptx: &'static str, size: usize, words: usize) -> Case {
    Case {
        name,
        grid: (size / 256, 1, 1),
        block: (256, 1, 1),
        size,
        bytes: 4 * words * size,
        agreement: Rounded,
        ptx,
    }
}

/// The same for a square.
fn square(name: &'static str, ptx: &'static str, size: usize, words: usize) -> Case {
    Case {
        grid: (size / 32, size / 8, 1),
        block: (32, 8, 1),
        ..line(name, ptx, size, words * size)
    }
}

pub(crate) fn streams(bench: &mut Bench) -> Outcome {
    let mut random = Random(1);
    let (x, words) = (random.buffer(LEN, Random::float)?, random.buffer(LEN, Random::word)?);
    let resident = (8 * x.gpu().limits().multiprocessors as usize, 1, 1);

    let (fours, shape) =
        (random.buffer(LEN / 4, |it| Float4(from_fn(|_| it.float())))?, [LEN / 4, 4]);
    let case = line("saxpy", saxpy::ptx()?, LEN / 4, 12);
    bench.compare(
        case,
        [array(&fours, &shape)?],
        &shape,
        |it, y| launch!(saxpy[it.grid, it.block](&fours, y)),
    )?;

    let case = Case { grid: resident, ..line("sum", sum::ptx()?, LEN, 1) };
    bench.compare(
        case,
        [array(&x, &[LEN])?],
        &[1],
        |it, total| launch!(sum[it.grid, it.block](&x, total)),
    )?;

    let case =
        Case { grid: resident, agreement: Exact, ..line("histogram", histogram::ptx()?, LEN, 1) };
    bench.compare(
        case,
        [array(&words, &[LEN])?],
        &[256],
        |it, bins| launch!(histogram[it.grid, it.block](&words, bins)),
    )?;

    let case = Case {
        grid: (SIDE / 32, SIDE / 32, 1),
        agreement: Exact,
        ..square("transpose", transpose::ptx()?, SIDE, 2)
    };
    let (shape, matrix) = ([SIDE; 2], x.shaped([SIDE; 2])?);
    bench.compare(
        case,
        [array(&x, &shape)?],
        &shape,
        |it, to| launch!(transpose[it.grid, it.block](&matrix, to)),
    )?;

    bench.compare(
        square("stencil_2d", stencil_2d::ptx()?, SIDE, 2),
        [array(&x, &shape)?],
        &shape,
        |it, out| launch!(stencil_2d[it.grid, it.block](&matrix, &mut out.shaped_mut(shape)?)),
    )?;

    let (side, shape) = (384, [384; 3]);
    let cube = x.slice(..side * side * side).shaped(shape)?;
    let case = Case {
        grid: (side / 32, side / 8, side),
        ..square("stencil_3d", stencil_3d::ptx()?, side, 2 * side)
    };
    bench.compare(
        case,
        [array(&x, &shape)?],
        &shape,
        |it, out| launch!(stencil_3d[it.grid, it.block](&cube, &mut out.shaped_mut(shape)?)),
    )?;

    let shape = [LEN / 1024, 1024];
    let case = Case {
        grid: (shape[0] / 8, 1, 1),
        size: shape[1],
        ..line("softmax", softmax::ptx()?, LEN, 2)
    };
    bench.compare(
        case,
        [array(&x, &shape)?],
        &shape,
        |it, y| launch!(softmax[it.grid, it.block](&x.shaped(shape)?, y)),
    )
}

pub(crate) fn products(bench: &mut Bench) -> Outcome {
    let mut random = Random(2);
    let (side, shape) = (2048, [2048; 2]);
    let (a, b) =
        (random.buffer(side * side, Random::float)?, random.buffer(side * side, Random::float)?);
    let (inputs, left, right) =
        (|| [array(&a, &shape), array(&b, &shape)], a.shaped(shape)?, b.shaped(shape)?);
    let inputs = || inputs().into_iter().collect::<Result<Vec<_>, _>>();

    bench.compare(
        square("naive_matmul", naive_matmul::ptx()?, side, 3),
        inputs()?,
        &shape,
        |it, c| launch!(naive_matmul[it.grid, it.block](&left, &right, &mut c.shaped_mut(shape)?)),
    )?;

    let (grid, block) = ((side / TILE, side / TILE, 1), (TILE, TILE, 1));
    let case = Case { grid, block, ..square("tiled_matmul", matmul::ptx()?, side, 3) };
    bench.compare(
        case,
        inputs()?,
        &shape,
        |it, c| launch!(matmul[it.grid, it.block](&left, &right, &mut c.shaped_mut(shape)?)),
    )?;

    // Each row has up to 15 entries, near the diagonal.
    let rows = 1 << 22;
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..rows as u32 {
        columns.extend((0..random.word() % 16).map(|_| (row + random.word() % 4096) % rows as u32));
        starts.push(columns.len() as u32);
    }
    let (starts, columns) =
        (DeviceBuffer::from_slice(&starts)?, DeviceBuffer::from_slice(&columns)?);
    let (entries, x) = (columns.len(), random.buffer(rows, Random::float)?);
    let values = random.buffer(entries, Random::float)?;
    let case = Case {
        bytes: 4 * (2 * entries + 3 * rows),
        ..line("csr_product", csr_product::ptx()?, rows, 0)
    };
    let inputs = [
        array(&starts, &[rows + 1])?,
        array(&columns, &[entries])?,
        array(&values, &[entries])?,
        array(&x, &[rows])?,
    ];
    bench.compare(
        case,
        inputs,
        &[rows],
        |it, y| launch!(csr_product[it.grid, it.block](&starts, &columns, &values, &x, y)),
    )
}

pub(crate) fn arithmetic(bench: &mut Bench) -> Outcome {
    let mut random = Random(3);
    let len = 1 << 16;
    let bodies = random.buffer(len, |it| Float4(from_fn(|_| it.float())))?;
    bench.compare(
        line("nbody", nbody::ptx()?, len, 8),
        [array(&bodies, &[len, 4])?],
        &[len, 4],
        |it, pulls| launch!(nbody[it.grid, it.block](&bodies, pulls)),
    )?;

    let case = Case { agreement: Chaotic, ..square("mandelbrot", mandelbrot::ptx()?, 4096, 1) };
    bench.compare(
        case,
        [],
        &[4096; 2],
        |it, steps| launch!(mandelbrot[it.grid, it.block](&mut steps.shaped_mut([4096; 2])?)),
    )?;

    let len = 1 << 24;
    let [prices, strikes, years] = from_fn(|_| random.buffer(len, Random::float));
    let (prices, strikes, years) = (prices?, strikes?, years?);
    let inputs = [array(&prices, &[len])?, array(&strikes, &[len])?, array(&years, &[len])?];
    bench.compare(
        line("black_scholes", black_scholes::ptx()?, len, 4),
        inputs,
        &[len],
        |it, calls| launch!(black_scholes[it.grid, it.block](&prices, &strikes, &years, calls)),
    )?;

    let len = 1 << 22;
    let blocks = random.buffer(len, |it| Words(from_fn(|_| it.word())))?;
    let case = Case { agreement: Exact, ..line("sha256", sha256::ptx()?, len, 24) };
    bench.compare(
        case,
        [array(&blocks, &[len, 16])?],
        &[len, 8],
        |it, digests| launch!(sha256[it.grid, it.block](&blocks, digests)),
    )
}
