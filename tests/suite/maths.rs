//! Every `f32` and `f64` method, on values known only at run time, against the CPU.

use crate::harness::{table, tests};
use ironwarp::{Result, prelude::*};

tests![single_precision, double_precision, fusing_is_on_unless_refused];

/// Each method, with the most units in the last place by which the GPU may differ from the CPU.
macro_rules! methods {
    ($check:ident!($float:ident)) => {
        $check! { $float, |x, y|
            0: x + y, x - y, x * y, x / y, x % y, x.abs(), x.ceil(), x.floor(), x.round(), x.round_ties_even(),
               x.trunc(), x.fract(), x.signum(), x.copysign(y), x.mul_add(y, x), x.sqrt(), x.recip(),
               x.div_euclid(y), x.rem_euclid(y), x.to_degrees(), x.to_radians(), x.clamp(-1.5, 2.5),
               x.min(y) + 0.0, x.max(y) + 0.0, x.midpoint(y), x.next_up(), x.next_down(), x.powi(3),
               x.powi(y as i32 % 9), x as i64 as $float, x as u8 as $float, x as f32 as $float,
               x.total_cmp(&y) as i8 as $float, x.classify() as u8 as $float;
            2: x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.log2(), x.ln_1p(), x.sin(), x.cos(), x.asin(), x.acos(),
               x.atan(), x.sin_cos().0, x.sin_cos().1;
            4: x.log10(), x.cbrt(), x.tan(), x.atan2(y), x.hypot(y), x.sinh(), x.cosh(), x.tanh(), x.asinh(),
               x.acosh(), x.atanh(), x.powf(y), x.log(y);
        }
    };
}

macro_rules! check {
    ($float:ident, |$x:ident, $y:ident| $($ulps:literal: $($method:expr),*;)*) => {{
        const METHODS: &[(&str, u64)] = &[$($((stringify!($method), $ulps)),*),*];
        fn all($x: $float, $y: $float) -> [$float; METHODS.len()] {
            [$($($method),*),*]
        }
        #[kernel(fma = false)]
        fn evaluate(values: &[$float], out: Out<[$float; METHODS.len()]>) {
            out.each().for_each(|(i, out)| *out = all(values[i / values.len()], values[i % values.len()]));
        }

        let special = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 1e-7, 1e9, 3e20, $float::MIN_POSITIVE / 8.0, $float::INFINITY];
        let ordinary = table(50, |i| (1.17 as $float).powi(i as i32 - 25) * 0.93);
        let signed = special.into_iter().chain(ordinary).flat_map(|x| [x, -x]);
        let values: Vec<$float> = signed.chain([$float::NAN]).collect();
        let mut out = vec![[0.0; METHODS.len()]; values.len().pow(2)];
        evaluate::forall(out.len()).launch(&values, &mut out)?;

        let mut wrong = std::collections::BTreeMap::new();
        for (i, results) in out.iter().enumerate() {
            let (x, y) = (values[i / values.len()], values[i % values.len()]);
            for ((got, expected), (method, ulps)) in results.iter().zip(all(x, y)).zip(METHODS) {
                let distance = u64::from(got.to_bits().abs_diff(expected.to_bits()));
                if distance > *ulps && !(got.is_nan() && expected.is_nan()) {
                    wrong.insert(method, format!("at ({x:e}, {y:e}) is {got:e}, not {expected:e}"));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
        Ok(())
    }};
}

fn single_precision() -> Result<()> {
    methods!(check!(f32))
}

fn double_precision() -> Result<()> {
    methods!(check!(f64))
}

fn fusing_is_on_unless_refused() -> Result<()> {
    fn dot(x: &[f32]) -> f32 {
        x.iter().zip(&x[1..]).map(|(a, b)| a * b).sum()
    }
    #[kernel(fma = FMA)]
    fn product<const FMA: bool>(x: &[f32], out: Out<f32>) {
        out.each().for_each(|(_, out)| *out = dot(x));
    }
    assert!(product::<true>::ptx()?.contains("fma.rn.f32"));
    assert!(!product::<false>::ptx()?.contains("fma."));
    let x = table(1000, |i| (i as f32).sin());
    let mut out = [0.0];
    launch!(product::<false>[1, 1](&x, &mut out))?;
    assert_eq!(out, [dot(&x)]);
    Ok(())
}
