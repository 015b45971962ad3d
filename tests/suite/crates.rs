//! Crates as they are published: each function runs in a kernel and on the CPU.

use crate::{
    common::{agrees, digest, mix, series},
    harness::tests,
};
use ironwarp::{Result, prelude::*};

tests![
    with_num_complex,
    with_glam,
    with_libm,
    with_sha2,
    with_rand_xoshiro,
    with_half,
    half_is_native,
    with_blake3,
    with_crc32fast,
    with_itertools,
    with_nalgebra,
    with_rand_distr,
];

/// Numbers from -8 to 8.
fn floats<const N: usize>(seed: u64) -> [f32; N] {
    std::array::from_fn(|i| (mix(seed ^ i as u64) >> 40) as f32 / (1 << 20) as f32 - 8.0)
}

/// From 0 to 199 bytes.
fn with_bytes<R>(seed: u64, f: impl Fn(&[u8]) -> R) -> R {
    let bytes: [u8; 200] = std::array::from_fn(|i| (mix(seed ^ i as u64) >> 9) as u8);
    f(&bytes[..seed as usize % 200])
}

fn with_num_complex() -> Result<()> {
    use num_complex::Complex32;
    agrees(|x| {
        let [a, b, c, d] = floats(x);
        let (z, w) = (Complex32::new(a, b), Complex32::new(c, d));
        let result = (z * w + z.conj()) / w + z.powi(3) + w.inv() * z.norm_sqr();
        [result.re, result.im]
    })
}

fn with_glam() -> Result<()> {
    use glam::{Mat4, Quat, Vec3A, Vec4};
    agrees(|x| {
        let (a, b) = (Vec4::from_array(floats(x)), Vec4::from_array(floats(!x)));
        let turn = Quat::from_vec4(a).normalize();
        let matrix = Mat4::from_cols_array(&floats(x)).inverse() * Mat4::from_quat(turn);
        let (u, v) = (Vec3A::from_vec4(a), Vec3A::from_vec4(b));
        let others =
            [a.min(b), a.max(b).floor(), Vec4::select(a.cmplt(b), a.round(), b.abs()), matrix * b];
        others.map(|it| {
            (it + (turn * u.cross(v)).normalize().extend(u.dot(v) + b.max_element())).to_array()
        })
    })
}

fn with_libm() -> Result<()> {
    agrees(|x| {
        let [a, b] = floats(x).map(f64::from);
        let singles = [
            libm::erff(a as f32),
            libm::sqrtf(b.abs() as f32),
            libm::fmaf(a as f32, 0.1, b as f32),
        ];
        let doubles = [
            libm::erf(a),
            libm::tgamma(b),
            libm::j1(a),
            libm::sin(a * 1e20),
            libm::asin(a / 8.0),
            libm::fma(a, 0.1, b),
        ];
        digest(doubles.map(f64::to_bits)) ^ digest(singles.map(f32::to_bits))
    })
}

fn with_sha2() -> Result<()> {
    use sha2::{Digest, Sha256, Sha512};
    agrees(|x| {
        with_bytes(x, |bytes| [digest(Sha256::digest(bytes)), digest(Sha512::digest(bytes))])
    })
}

fn with_rand_xoshiro() -> Result<()> {
    use rand_xoshiro::{
        Xoshiro256PlusPlus,
        rand_core::{Rng, SeedableRng},
    };
    agrees(|x| {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(x);
        generator.jump();
        [generator.next_u64(), generator.next_u32().into()]
    })
}

fn with_half() -> Result<()> {
    macro_rules! check {
        ($($float:ty),*) => {$(agrees(|x| {
            let [a, b] = [x as u16, mix(x) as u16].map(<$float>::from_bits);
            let narrowed = [f32::from_bits(x as u32), floats::<1>(x)[0], a.to_f32() * 0.3].map(<$float>::from_f32);
            let results = [a + b, a - b, a * b, a / b, a * b + a, -a, a.max(b), <$float>::from_f64(a.to_f64() / 3.0)];
            digest(results.into_iter().chain(narrowed).map(|it| if it.is_nan() { 1 } else { it.to_bits() }))
        })?;)*};
    }
    check!(half::f16, half::bf16);
    Ok(())
}

fn half_is_native() -> Result<()> {
    #[kernel]
    fn both(out: Out<[u16; 2]>) {
        for (_, [a, b]) in out.each() {
            *a = (half::f16::from_bits(*a) + half::f16::from_f32(thread::index() as f32)).to_bits();
            *b = (half::bf16::from_bits(*b) * half::bf16::from_f32(thread::index() as f32))
                .to_bits();
        }
    }
    let image =
        ironwarp::__private::all_images().find(|it| it.symbol.ends_with("6crates4bothE")).unwrap();
    let newest = image.variants.last().unwrap().ptx;
    assert!(
        both::ptx()?.contains("add.f16") && both::ptx()?.contains(".target sm_75"),
        "{}",
        both::ptx()?
    );
    assert!(newest.contains("mul.bf16") && newest.contains("cvt.rn.bf16.f32"), "{newest}");
    Ok(())
}

fn with_blake3() -> Result<()> {
    agrees(|x| with_bytes(x, |bytes| *blake3::hash(bytes).as_bytes()))
}

fn with_crc32fast() -> Result<()> {
    agrees(|x| with_bytes(x, crc32fast::hash))
}

fn with_itertools() -> Result<()> {
    use itertools::Itertools;
    agrees(|x| {
        let sorted = series(x).take(12).map(|v| v % 20).sorted().dedup();
        digest(
            sorted
                .tuple_windows()
                .map(|(a, b)| b - a)
                .interleave([x, 3])
                .combinations(2)
                .map(digest),
        )
    })
}

fn with_nalgebra() -> Result<()> {
    use nalgebra::{Matrix3, Vector3};
    agrees(|x| {
        let (matrix, vector) =
            (Matrix3::from_row_slice(&floats::<9>(x)), Vector3::from(floats::<3>(!x)));
        let solution = matrix.lu().solve(&vector).unwrap_or_default();
        <[f32; 3]>::from(matrix.transpose() * solution.normalize() + vector.cross(&solution))
    })
}

fn with_rand_distr() -> Result<()> {
    use rand_distr::{Distribution, StandardNormal, Uniform};
    use rand_xoshiro::{Xoshiro256PlusPlus, rand_core::SeedableRng};
    agrees(|x| {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(x);
        let die = Uniform::new_inclusive(1_u8, 6).map_or(0, |it| it.sample(&mut generator));
        // The tail takes a logarithm, whose last bits may differ.
        let normal: f64 = StandardNormal.sample(&mut generator);
        [normal as f32, die.into()]
    })
}
