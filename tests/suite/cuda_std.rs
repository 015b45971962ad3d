//! The names for kernels that were written for Rust-CUDA.

use crate::{
    common::{agrees, in_threads},
    harness::{table, tests},
};
use ironwarp::{
    Result,
    atomic::{AtomicU64, Ordering::*},
    cuda_std::{FloatExt, GpuFloat, atomic::*, thread, warp::*},
    kernel, launch,
};

tests![indices, warps, atomics_at_each_scope, special_functions];

fn indices() -> Result<()> {
    #[kernel]
    fn report(out: ironwarp::Out<[u32; 6]>) {
        use ironwarp::cuda_std::thread;
        thread::nanosleep(10);
        let odd = thread::sync_threads_count(thread::thread_idx_x() & 1);
        let (at, first) = (thread::index_2d(), thread::first().into());
        out.each().for_each(|(_, out)| {
            *out = [thread::index(), thread::index_1d(), at.y, thread::grid_dim_y(), first, odd]
        });
    }
    let mut out = [[0; 6]; 48];
    launch!(report[(2, 3), (4, 2)](&mut out))?;
    assert_eq!((out[0], out[47]), ([0, 0, 0, 3, 1, 4], [47, 7, 5, 3, 0, 4]));
    Ok(())
}

fn warps() -> Result<()> {
    // SAFETY: every lane makes each call.
    let got = in_threads(1, 32, |i| unsafe {
        let (i, all) = (i as u32, u32::MAX);
        let shuffles = [
            warp_shuffle_idx(all, i, 9, 8),
            warp_shuffle_up(all, i, 3, 8),
            warp_shuffle_down(all, i, 3, 16),
            warp_shuffle_xor(all, i, 8, 8),
        ];
        let same = warp_match_all(all, thread::warp_size()).unwrap_or(0);
        let rest = [
            warp_reduce(all, i << 27, WarpReductionOp::Add),
            warp_vote_ballot(all, i < 2),
            same,
            activemask() >> lane_id() & 1,
        ];
        [shuffles.map(|(value, is_valid)| if is_valid { value } else { 100 + value }), rest]
    })?;
    let expected = table(32, |i| {
        let i = i as u32;
        let or_own = |is_valid, source: fn(u32) -> u32| if is_valid { source(i) } else { 100 + i };
        let shuffles = [
            i / 8 * 8 + 1,
            or_own(i % 8 >= 3, |i| i - 3),
            or_own(i % 16 < 13, |i| i + 3),
            or_own(i & 8 != 0, |i| i ^ 8),
        ];
        [shuffles, [1 << 31, 3, u32::MAX, 1]]
    });
    assert_eq!(got, expected);
    Ok(())
}

fn atomics_at_each_scope() -> Result<()> {
    #[kernel]
    fn update(cells: &[AtomicU64]) {
        let (i, at) = (thread::index() as u64, |cell: usize| cells[cell].as_ptr());
        // SAFETY: each cell is used only atomically, and as one type.
        unsafe {
            (*at(0).cast::<SystemAtomicF64>()).fetch_add(0.5, AcqRel);
            (*at(1).cast::<BlockAtomicF64>()).fetch_sub(1.0, Relaxed);
            mid::atomic_fetch_max_i64_system(at(2).cast(), Relaxed, 50 - i as i64);
            mid::atomic_fetch_or_u64_device(at(3), SeqCst, 1 << (i % 8));
            if mid::atomic_compare_and_swap_u64_system(at(4), 0, 7, Acquire) == 0 {
                mid::atomic_store_64_system(
                    at(5),
                    Release,
                    mid::atomic_load_64_block(at(4), Relaxed) + 1,
                );
            }
        }
        let local = std::hint::black_box(SystemAtomicF32::new(-3.0));
        std::hint::black_box(&local).fetch_and(f32::from_bits(u32::MAX >> 1), Relaxed);
        assert!(local.load(Relaxed) == 3.0);
    }
    let mut cells = [0; 6];
    launch!(update[1, 64](&mut cells))?;
    assert_eq!(cells, [32_f64.to_bits(), (-64_f64).to_bits(), 50, 255, 7, 8]);
    assert!(
        update::ptx()?.contains("sys.global.cas.b64") || update::ptx()?.contains("sys.cas.b64")
    );
    Ok(())
}

fn special_functions() -> Result<()> {
    let near = |got: f64, expected: f64| {
        assert!((got / expected - 1.0).abs() < 1e-13, "{got} is not {expected}")
    };
    near(0.975.inv_norm_cdf(), 1.959_963_984_540_054);
    for x in [-2.0, 1e-3, 0.4, 3.0, 26.0] {
        near(x.complementary_error_function().inv_complementary_error_function(), x);
    }
    near(
        25.0_f64.next_up().scaled_complementary_error_function(),
        25.0.scaled_complementary_error_function(),
    );
    near(1.0.scaled_complementary_error_function(), std::f64::consts::E * libm::erfc(1.0));
    near((1e9 + 0.25).sinpi(), std::f64::consts::FRAC_1_SQRT_2);
    assert_eq!(
        (3.0.sincospi(), 2.5.cospi(), FloatExt::frexp(12_f32)),
        ((0.0, -1.0), 0.0, (0.75, 4))
    );
    agrees(|x| {
        let x = (x >> 40) as f64 / f64::from(1 << 24);
        [
            x.inv_norm_cdf(),
            (9.0 * x).cospi(),
            x.jn(2),
            (x as f32).norm_cdf().into(),
            GpuFloat::sqrt(x),
            (3.0 * x).saturate(),
        ]
    })
}
