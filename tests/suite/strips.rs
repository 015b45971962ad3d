//! A warp's sums: the maths on them, and products of each type of factor.

use crate::{
    common::{agrees, in_threads, mix},
    harness::{fault, table, tests},
    tensor::{element, product},
};
use half::{bf16, f16};
use ironwarp::{
    FaultKind, Result,
    prelude::*,
    sim,
    tensor::{self, Barrier, E4m3, E5m2, Factor, Left, Packed, PerRow, Product, Strip, Tf32, Tile},
};

tests![
    maths_follows_rows_and_columns: Hopper,
    sums_feed_the_next_product: Hopper,
    each_type_of_factor_multiplies: Hopper,
    eight_bit_floats_round_to_nearest: Hopper,
    packed_halves_round_once: Hopper,
    four_bytes_multiply,
    roles_need_their_threads: Hopper,
    roles_need_their_registers: HopperPtx,
    some_threads_meet_while_others_go_on: Hopper,
    the_simulator_reports_a_missing_wait: Simulator,
    the_simulator_reports_a_missing_warp: Simulator,
];

/// The block sets each element from its position, and meets.
fn fill<T: Element, const ROWS: usize, const COLS: usize>(
    tile: &Tile<T, ROWS, COLS>,
    value: impl Fn([usize; 2]) -> T,
) {
    for i in (thread::index()..ROWS * COLS).step_by(thread::count()) {
        tile[[i / COLS, i % COLS]].set(value([i / COLS, i % COLS]));
    }
    thread::sync_threads();
}

fn maths_follows_rows_and_columns() -> Result<()> {
    #[kernel(targets = [sm_80, sm_90])]
    fn centre(out: In2<Slot<f32>>, totals: &[Slot<f32>]) {
        let tile = shared!(type Tile<f16, 24, 16>);
        let x = Strip::<48>::from_fn(|at| element(1, at)).map(|[_, col], it| it + col as f32);
        let centred = x
            .map_rows(x.row_maxima(), |it, most| it - most)
            .scale_rows(PerRow::from_fn(|row| row as f32));
        (x.row_sums() + PerRow::splat(0.5)).for_each(|row, total| totals[row].set(total));
        centred.zip_map(x, |a, b| a + b).for_each_piece::<16>(|first, piece| {
            piece.store(tile, 8, f16::from_f32);
            warp::sync();
            (0..8).for_each(|i| {
                let (row, col) = (warp::lane() as usize % 16, warp::lane() as usize / 16 * 8 + i);
                out[[row, first + col]].set(tile[[8 + row, col]].get().to_f32());
            });
            warp::sync();
        });
    }
    let (mut out, mut totals) = (NdArray::zeros([16, 48])?, [0.0; 16]);
    launch!(centre[1, 32](&mut out, &mut totals))?;
    let line = |row| (0..48).map(move |col| element(1, [row, col]) + col as f32);
    let expected =
        |row| line(row).map(move |it| (it - line(row).fold(f32::MIN, f32::max)) * row as f32 + it);
    assert_eq!(out.to_vec()?, Vec::from_iter((0..16).flat_map(expected)));
    assert_eq!(totals[..], table(16, |row| line(row).sum::<f32>() + 0.5));
    Ok(())
}

/// With rows of 160 and 192 bytes, whose panels are the narrower ones.
fn sums_feed_the_next_product() -> Result<()> {
    #[kernel]
    fn chain(out: In3<Slot<f32>>) {
        let (a, b) = (shared!(type Tile<f16, 64, 96>), shared!(type Tile<f16, 96, 80>));
        let (c, first_row) = (shared!(type Tile<f16, 80, 96>), 16 * warp::index() as usize);
        fill(a, |at| f16::from_f32(element(1, at)));
        fill(b, |at| f16::from_f32(element(2, at)));
        fill(c, |at| f16::from_f32(element(3, at)));
        let start = || Strip::<96>::from_fn(|[row, col]| (first_row + row + 2 * col) as f32);

        let (mut first, mut by_warp) = (Strip::<80>::zero(), start());
        first.add_product(&Left::load(a, first_row), b);
        by_warp.add_product(&first.to_left(), c);

        let (mut first, mut by_group) = (Product::<80>::zero(), Product::from(start()));
        first.add(a, 0, b);
        by_group.add_left(&first.finish().to_left(), c);
        for (way, sums) in [by_warp, by_group.finish()].into_iter().enumerate() {
            sums.for_each(|[row, col], sum| out[[way, first_row + row, col]].set(sum));
        }
    }
    let mut out = NdArray::zeros([2, 64, 96])?;
    launch!(chain[1, 128](&mut out))?;
    let first = table(64 * 80, |i| product(96, [i / 80, i % 80]));
    let second =
        |row: usize, col| (0..80).map(|k| first[80 * row + k] * element(3, [k, col])).sum::<f32>();
    assert_eq!(
        out.to_vec()?,
        table(64 * 96, |i| (i / 96 + 2 * (i % 96)) as f32 + second(i / 96, i % 96)).repeat(2)
    );
    Ok(())
}

fn each_type_of_factor_multiplies() -> Result<()> {
    /// It takes the product once by `mma`, and once from each place by `wgmma`.
    #[kernel]
    fn thrice<T: Factor, const K: usize, F: Fn(f32) -> T>(narrow: F, out: In2<Slot<T::Sum>>) {
        let (a, b, first_row) = (
            shared!(type Tile<T, 64, K>),
            shared!(type Tile<T, 16, K>),
            16 * warp::index() as usize,
        );
        fill(a, |at| narrow(element(1, at)));
        fill(b, |[col, k]| narrow(element(2, [k, col])));
        let (left, mut product) = (Left::load(a, first_row), Product::of_transposed(a, 0, b));
        product.add_left_transposed(&left, b);
        let mut sums = product.finish();
        sums.add_product_transposed(&left, b);
        sums.for_each(|[row, col], sum| out[[first_row + row, col]].set(sum));
    }
    fn check<T: Factor<Sum: PartialEq + std::fmt::Debug>, const K: usize>(
        narrow: impl Fn(f32) -> T + Plain,
        sum: fn(f32) -> T::Sum,
    ) -> Result<()> {
        let mut out = NdArray::zeros([64, 16])?;
        launch!(thrice::<T, K, _>[1, 128](narrow, &mut out))?;
        assert_eq!(
            out.to_vec()?,
            table(64 * 16, |i| sum(3.0 * product(K, [i / 16, i % 16]))),
            "{}",
            std::any::type_name::<T>()
        );
        Ok(())
    }
    check::<_, 48>(bf16::from_f32, f32::from)?;
    check::<_, 48>(Tf32::from_f32, f32::from)?;
    check::<_, 64>(E4m3::from_f32, f32::from)?;
    check::<_, 32>(E5m2::from_f32, f32::from)?;
    check::<_, 128>(|it| it as i8, |it| it as i32)
}

fn eight_bit_floats_round_to_nearest() -> Result<()> {
    #[kernel(targets = [sm_90])]
    fn narrow(x: &[f32], out: Out<[u8; 2]>) {
        out.each().for_each(|(i, out)| {
            *out = [
                ironwarp::bytemuck::cast(E4m3::from_f32(x[i])),
                ironwarp::bytemuck::cast(E5m2::from_f32(x[i])),
            ]
        });
    }
    use ironwarp::bytemuck::cast;
    let values = [
        table(256, |bits| cast::<_, E4m3>(bits as u8).to_f32()),
        table(256, |bits| cast::<_, E5m2>(bits as u8).to_f32()),
    ];
    assert_eq!([values[0][1], values[0][0x38], values[0][0x7e]], [1.0 / 512.0, 1.0, 448.0]);
    assert!(values[0][0x7f].is_nan() && values[0][0xfe] == -448.0);
    assert!(values[1].iter().zip(0..).all(|(value, bits): (&f32, u16)| value.to_string()
        == f16::from_bits(bits << 8).to_f32().to_string()));

    let finite = values
        .each_ref()
        .map(|all| Vec::from_iter(all[..128].iter().copied().filter(|it| it.is_finite())));
    let middles =
        finite.iter().flat_map(|all| all.windows(2)).map(|pair| (pair[0] + pair[1]) / 2.0);
    let x = middles.flat_map(|it| [it.next_down(), it, it.next_up()]).chain([
        0.0,
        1e-30,
        464.0,
        1e9,
        f32::INFINITY,
    ]);
    let x = Vec::from_iter(x.flat_map(|it| [it, -it]));
    let nearest = |all: &[f32], x: f32| {
        let distance = |bits: &usize| (f64::from(all[*bits]) - f64::from(x.abs().min(1e6))).abs();
        let bits = (0..all.len())
            .min_by(|a, b| distance(a).total_cmp(&distance(b)).then((a % 2).cmp(&(b % 2))));
        bits.unwrap() as u8 | u8::from(x.is_sign_negative()) << 7
    };
    let mut out = vec![[0; 2]; x.len()];
    launch!(narrow(&x, &mut out))?;
    for (x, out) in x.into_iter().zip(out) {
        let expected = finite.each_ref().map(|all| nearest(all, x));
        assert_eq!([out, [cast(E4m3::from_f32(x)), cast(E5m2::from_f32(x))]], [expected; 2], "{x}");
    }
    assert!(
        E4m3::from_f32(f32::NAN).to_f32().is_nan() && E5m2::from_f32(f32::NAN).to_f32().is_nan()
    );
    assert_eq!(Tf32::from_f32(1.0 + 3.0 / 4096.0).to_f32(), 1.0 + 1.0 / 1024.0);
    Ok(())
}

fn packed_halves_round_once() -> Result<()> {
    fn all_of<T: tensor::Half>(seed: u64) -> [u32; 4] {
        // With one bit of each exponent clear, all are finite.
        let [a, b, c]: [Packed<T>; 3] = ironwarp::bytemuck::cast(
            [seed, mix(seed), mix(!seed)].map(|it| it as u32 & 0xdfff_dfff),
        );
        ironwarp::bytemuck::cast([a.mul_add(b, c), a + b, -a - c, a * b])
    }
    agrees(all_of::<f16>)?;
    agrees(all_of::<bf16>)?;
    // The product lies half way between two floats, so the least addend decides.
    let fused = in_threads(1, 1, |i| {
        let [a, b, c] =
            [[1.0625 + i as f32; 2], [1.0625; 2], [1e-30, -1e-30]].map(Packed::<bf16>::from_f32);
        a.mul_add(b, c).to_f32()
    })?;
    assert_eq!(fused, [[1.0 + 17.0 / 128.0, 1.125]]);
    Ok(())
}

fn four_bytes_multiply() -> Result<()> {
    assert_eq!(tensor::dot4([1_i8, -2, 3, -128], [255_u8, 1, 0, 2], 5), 2);
    agrees(|seed| {
        let ([a, b], sum) =
            ([seed, mix(seed)].map(|it| (it as u32).to_le_bytes()), (seed >> 32) as i32);
        let signed = |bytes: [u8; 4]| bytes.map(u8::cast_signed);
        [
            tensor::dot4(a, b, sum),
            tensor::dot4(signed(a), b, sum),
            tensor::dot4(signed(a), signed(b), i32::MAX),
        ]
    })
}

#[kernel(max_threads = 384, min_blocks = 1)]
fn tell_roles<const MANY: u32>(absent: usize, out: &[Slot<usize>]) {
    assert!(thread::index() != absent, "absent");
    tensor::split_roles::<40, MANY>(
        || out[thread::index()].set(9),
        |number| out[thread::index()].set(number),
    );
}

fn roles_need_their_threads() -> Result<()> {
    let mut out = [7; 384];
    assert_eq!(fault(launch!(tell_roles::<232>[1, 384](5, &mut out))).message, "absent");
    assert!(
        fault(launch!(tell_roles::<232>[1, 288](999, &mut out)))
            .message
            .contains("whole warpgroups")
    );
    launch!(tell_roles::<232>[1, 384](999, &mut out))?;
    assert_eq!(out[..], [[9; 128], [0; 128], [1; 128]].concat());
    Ok(())
}

fn roles_need_their_registers() -> Result<()> {
    assert!(tell_roles::<232>::ptx()?.contains(".minnctapersm 1"));
    let mut out = [7; 384];
    assert!(
        fault(launch!(tell_roles::<240>[1, 384](999, &mut out)))
            .message
            .contains("their registers")
    );
    launch!(tell_roles::<240>[1, 256](999, &mut out))
}

fn some_threads_meet_while_others_go_on() -> Result<()> {
    /// The first two warps swap their values three times, and the third has ended.
    #[kernel]
    fn swap(failing: usize, out: &[Slot<usize>]) {
        let (barrier, slots, me) =
            (shared!(type Barrier<64>), shared!([usize; 64]), thread::index());
        let mut value = me;
        for _ in (0..3).filter(|_| me < 64) {
            slots[me].set(value + 100);
            barrier.sync();
            value = slots[me ^ 32].get();
            assert!(me != failing, "gone");
            barrier.sync();
        }
        out[me].set(value);
    }
    let mut out = [0; 96];
    assert_eq!(fault(launch!(swap[1, 96](40, &mut out))).message, "gone");
    launch!(swap[1, 96](999, &mut out))?;
    assert_eq!(out[..], table(96, |me| if me < 64 { 300 + (me ^ 32) } else { me }));
    Ok(())
}

/// It leaves the latest `PENDING` of two additions in flight, and then overwrites the first one's tile.
#[kernel]
fn reuse<const PENDING: u32>(finishes: bool, warps: u32) {
    let [a, b] = shared!(type [Tile<f16, 64, 16>; 2]);
    [a, b].into_iter().for_each(|tile| fill(tile, |_| f16::ONE));
    if warp::index() < warps {
        let (mut first, second) =
            (Product::of_transposed(a, 0, a), Product::of_transposed(b, 0, b));
        if finishes {
            first.finish_all_but::<PENDING>();
        } else {
            first.wait::<PENDING>();
        }
        thread::sync_threads();
        fill(a, |_| f16::ZERO);
        second.finish();
    }
}

fn the_simulator_reports_a_missing_wait() -> Result<()> {
    sim::with_checks(true, || {
        assert_eq!(fault(launch!(reuse::<2>[1, 128](false, 4))).kind, FaultKind::Race);
        let early = launch!(reuse::<2>[1, 128](true, 4)).and(ironwarp::synchronize());
        assert!(fault(early).message.contains("while an addition to them is in flight"));
        launch!(reuse::<1>[1, 128](true, 4)).and(ironwarp::synchronize())
    })
}

fn the_simulator_reports_a_missing_warp() -> Result<()> {
    let run = |threads, warps| {
        fault(launch!(reuse::<1>[1, threads](true, warps)).and(ironwarp::synchronize()))
    };
    assert_eq!(
        (run(128, 3).kind, run(128, 3).location.unwrap().file),
        (FaultKind::Deadlock, file!().into())
    );
    assert!(run(96, 4).message.contains("the block has fewer"));
    Ok(())
}
