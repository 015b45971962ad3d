//! The language and `core`: each function runs in a kernel and on the CPU.

use crate::{
    common::{agrees, digest, mix, series},
    harness::tests,
};
use ironwarp::Result;
use std::{
    array,
    cell::{Cell, RefCell},
    num::NonZeroU32,
    sync::atomic::{self, AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering},
};

tests![
    enums_and_niches,
    trait_objects_and_function_pointers,
    iterators,
    recursion,
    wide_arithmetic,
    wide_conversions,
    bit_operations,
    tables_and_statics,
    core_atomics_on_the_stack,
    slices,
    text,
    drops_and_cells,
];

fn enums_and_niches() -> Result<()> {
    #[derive(Clone, Copy)]
    enum Shape {
        Dot,
        Flag(bool),
        Maybe(Option<NonZeroU32>),
        Pair { letter: char, wide: i128 },
    }
    #[inline(never)]
    fn next(shape: Shape, x: u64) -> Shape {
        match shape {
            Shape::Dot => Shape::Flag(x & 1 == 0),
            Shape::Flag(true) => Shape::Maybe(NonZeroU32::new(x as u32 & 3)),
            Shape::Flag(false) | Shape::Maybe(None) => {
                Shape::Pair { letter: 'é', wide: -i128::from(x) }
            }
            Shape::Maybe(Some(_)) => Shape::Dot,
            Shape::Pair { letter, wide } => {
                Shape::Maybe(NonZeroU32::new((letter as i128 ^ wide) as u32))
            }
        }
    }
    agrees(|x| {
        let shapes = series(x)
            .take(9)
            .scan(Shape::Dot, |shape, x| Some(std::mem::replace(shape, next(*shape, x))));
        digest(shapes.map(|shape| match Some(&shape).filter(|_| x % 5 != 0) {
            Some(Shape::Maybe(number)) => number.map_or(1, NonZeroU32::get),
            Some(Shape::Pair { wide, .. }) => (wide >> 40) as u32,
            other => other.is_some().into(),
        }))
    })
}

fn trait_objects_and_function_pointers() -> Result<()> {
    trait Step {
        fn step(&self, x: u64) -> u64;
    }
    impl Step for u8 {
        fn step(&self, x: u64) -> u64 {
            x.rotate_left((*self).into())
        }
    }
    impl Step for [u64; 3] {
        fn step(&self, x: u64) -> u64 {
            x ^ self[x as usize % 3]
        }
    }
    agrees(|x| {
        let objects: [&dyn Step; 2] = [&(x as u8), &[x, 5, !x]];
        let pointers: [fn(u64) -> u64; 3] = [mix, u64::reverse_bits, |x| x / 3];
        let closures: [&dyn Fn(u64) -> u64; 2] = [&|y| y.wrapping_add(x), &mix];
        series(x).take(8).fold(x, |total, pick| {
            let pick = pick as usize;
            closures[pick >> 9 & 1](pointers[pick % 3](objects[pick >> 8 & 1].step(total)))
        })
    })
}

fn iterators() -> Result<()> {
    agrees(|x| {
        let values: [u64; 20] = array::from_fn(|i| mix(x ^ i as u64) % 100);
        [
            values.iter().rev().skip(3).step_by(2).take_while(|&&v| v != 7).sum(),
            digest(
                values
                    .chunks(3)
                    .zip(values.windows(2))
                    .flat_map(|(a, b)| a.iter().chain(b).copied()),
            ),
            values.iter().enumerate().max_by_key(|&(_, v)| v % 17).map_or(0, |(i, _)| i as u64),
            (1..=x % 12).filter(|v| v % 3 != 0).product(),
            values.iter().cycle().nth(x as usize % 70).copied().unwrap_or(0),
        ]
    })
}

fn recursion() -> Result<()> {
    fn fibonacci(n: u64) -> u64 {
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }
    fn ping(n: u64, trail: &mut [u64; 4]) -> u64 {
        trail[n as usize % 4] ^= mix(n);
        if n == 0 { 1 } else { pong(n - 1, trail).wrapping_mul(3) ^ trail[0] }
    }
    fn pong(n: u64, trail: &mut [u64; 4]) -> u64 {
        if n == 0 { 2 } else { mix(ping(n - 1, trail)) ^ trail[1] }
    }
    agrees(|x| [fibonacci(x % 16), ping(x % 40, &mut [x; 4])])
}

/// A value of any width up to 128 bits.
fn wide(x: u64) -> u128 {
    (u128::from(x) << 64 | u128::from(mix(x))) >> (mix(!x) % 128)
}

fn wide_arithmetic() -> Result<()> {
    agrees(|x| {
        let (a, b, by) = (wide(x), wide(mix(x)).max(1), x as u32 % 128);
        let (p, q) = (a.cast_signed().wrapping_neg(), b.cast_signed() ^ -i128::from(x & 1));
        let unsigned = [
            a.wrapping_mul(b),
            a / b,
            a % b,
            a << by,
            a >> by,
            a.rotate_left(by),
            a.saturating_mul(b),
            a.isqrt(),
        ];
        let signed = [
            p.checked_div(q),
            p.checked_rem_euclid(q),
            p.checked_mul(q),
            p.checked_add(q),
            Some(p >> by),
        ];
        (unsigned.into_iter().chain(signed.map(|it| it.unwrap_or(7).cast_unsigned())))
            .fold(0_u128, |total, value| total.rotate_left(5) ^ value)
    })
}

fn wide_conversions() -> Result<()> {
    agrees(|x| {
        let (a, double, single) = (wide(x), f64::from_bits(x), f32::from_bits(x as u32));
        let signed = a.cast_signed().wrapping_neg();
        // A tie at each precision, with and without a bit far below it.
        let tie =
            |bits: u32| ((a | 1 << 127) >> (127 - bits) | 1) << (127 - bits) | u128::from(x & 1);
        let floats = [
            a as f64,
            signed as f64,
            tie(53) as f64,
            (a as f32).into(),
            (signed as f32).into(),
            (tie(24) as f32).into(),
        ];
        let near = signed as f64 * 1.5;
        let integers = [
            double as u128,
            double as i128 as u128,
            single as u128,
            single as i128 as u128,
            near as i128 as u128,
            -near as u128,
        ];
        [floats.map(|it| it.to_bits().into()), integers]
    })
}

fn bit_operations() -> Result<()> {
    macro_rules! each {
        ($x:ident: $($int:ty)*) => {[$({
            let (a, b) = ($x as $int, mix($x) as $int);
            let counts = [a.count_ones(), a.leading_zeros(), a.trailing_ones(), a.checked_ilog10().unwrap_or(99)];
            let values = [a.swap_bytes(), a.reverse_bits(), a.rotate_right(b as u32), a.saturating_sub(b), a.saturating_add(b), a.wrapping_pow(5), a.midpoint(b)];
            digest(values.map(|it| it as u64)) ^ digest(counts) ^ a.abs_diff(b) as u64 ^ a.cmp(&b) as u64 ^ u64::from(a.overflowing_mul(b).1)
        }),*]};
    }
    agrees(|x| each!(x: u8 i8 u16 i16 u32 i32 u64 i64 u128 i128))
}

fn tables_and_statics() -> Result<()> {
    #[repr(C, packed)]
    struct Packed(u8, &'static str);
    static LARGE: [u16; 100_000] = {
        let (mut table, mut i) = ([0; 100_000], 0);
        while i < table.len() {
            table[i] = (i * i % 65_521) as u16;
            i += 1;
        }
        table
    };
    static ZEROS: [u64; 1 << 20] = [0; 1 << 20];
    static NAMES: [Packed; 2] = [Packed(1, "one"), Packed(2, "deux")];
    static PARTS: [&[u16]; 2] = [LARGE.split_at(50).0, LARGE.split_at(99_000).1];
    const ROWS: [[f32; 2]; 3] = [[1.5, -0.0], [f32::INFINITY, 3e-42], [7.0, 8.0]];
    agrees(|x| {
        let i = x as usize;
        let Packed(number, name) = NAMES[i % 2];
        let rest = [
            LARGE[i % LARGE.len()].into(),
            PARTS[i % 2][i % 50].into(),
            ROWS[i % 3][i / 3 % 2].to_bits(),
        ];
        digest(rest) ^ digest(name.bytes().chain([number])) ^ ZEROS[i % ZEROS.len()]
    })
}

fn core_atomics_on_the_stack() -> Result<()> {
    #[inline(never)]
    fn churn(word: &AtomicU32, wide: &AtomicU64, bytes: &[AtomicU8], flag: &AtomicBool, x: u64) {
        word.fetch_add(x as u32, Ordering::AcqRel);
        word.fetch_max(7, Ordering::SeqCst);
        _ = wide.compare_exchange(x & !1, 5, Ordering::SeqCst, Ordering::Acquire);
        atomic::fence(Ordering::SeqCst);
        bytes[x as usize % 3].fetch_xor(0x55, Ordering::Release);
        flag.store(!flag.swap(true, Ordering::Relaxed), Ordering::SeqCst);
    }
    agrees(|x| {
        let (word, wide, flag) = (AtomicU32::new(3), AtomicU64::new(x), AtomicBool::new(x > 9));
        let bytes = [1, 2, 3].map(AtomicU8::new);
        churn(&word, &wide, &bytes, &flag, x);
        let flag = flag.load(Ordering::Acquire).into();
        [
            word.load(Ordering::SeqCst).into(),
            wide.into_inner(),
            digest(bytes.map(AtomicU8::into_inner)),
            flag,
        ]
    })
}

fn slices() -> Result<()> {
    agrees(|x| {
        let mut values: [u16; 70] = array::from_fn(|i| (mix(x ^ i as u64) % 200) as u16);
        let at = x as usize % 60;
        values.rotate_left(at);
        values[at..].reverse();
        values.copy_within(..9, at);
        let median = *values.select_nth_unstable(35).1;
        let (front, back) = values.split_at_mut(30);
        front.sort_unstable_by(|a, b| b.cmp(a));
        back.sort_unstable();
        front[..5].swap_with_slice(&mut back[..5]);
        let order = front.cmp(&back) as u16 ^ u16::from(front[..at % 3] == back[..at % 3]);
        let found = back[5..].partition_point(|&v| v < median) as u16;
        digest(values.into_iter().chain([median, order, found]))
    })
}

fn text() -> Result<()> {
    agrees(|x| {
        let line = ["12, -7,x", "ÄÖ ü 3.25e2", "  0.1  ", "99999999999 ∞"][x as usize % 4];
        let words = line.split([',', ' ']).filter(|word| !word.is_empty());
        let numbers = words.map(|word| {
            word.parse::<i32>()
                .map_or_else(|_| word.parse().map_or(1, f32::to_bits), i32::cast_unsigned)
        });
        let letters = line.trim().chars().rev().flat_map(char::to_lowercase).map(u32::from);
        let is_valid = str::from_utf8(&x.to_le_bytes()[..3]).is_ok();
        digest(
            numbers.chain(letters).chain([is_valid.into(), line.find("7,").unwrap_or(50) as u32]),
        )
    })
}

fn drops_and_cells() -> Result<()> {
    struct Noisy<'a>(u64, &'a Cell<u64>);
    impl Drop for Noisy<'_> {
        fn drop(&mut self) {
            self.1.set(mix(self.1.get() ^ self.0));
        }
    }
    agrees(|x| {
        let log = Cell::new(x);
        let slot = RefCell::new([Some(Noisy(1, &log)), None, Some(Noisy(2, &log))]);
        slot.borrow_mut()[x as usize % 3] = Some(Noisy(3, &log));
        drop(slot);
        log.get()
    })
}
