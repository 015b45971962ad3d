//! The ways to write a kernel and to launch it.

use crate::{
    common::{fill, in_threads},
    harness::{table, tests},
};
use ironwarp::{Result, prelude::*};

tests![
    three_ways_to_launch,
    a_kernel_name_is_not_a_value,
    inside_a_function,
    inside_macro_rules,
    type_and_const_generics,
    closures_carry_their_captures,
    closures_on_one_line_stay_apart,
    impl_trait_and_named_lifetimes,
    same_name_in_two_scopes,
    thread_is_ours_beside_std,
    calls_plain_functions_and_traits,
    mutable_arguments_reborrow,
];

#[kernel]
fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y.each() {
        *y += a * x[i];
    }
}

fn three_ways_to_launch() -> Result<()> {
    let x = DeviceBuffer::from_slice(&[1.0f32; 1000])?;
    let mut y = DeviceBuffer::<f32>::zeroed(1000)?;
    launch!(saxpy[4, 256](2.0, &x, &mut y))?;
    saxpy::grid(4_usize).block(256_u32).launch(2.0, &x, &mut y)?;
    saxpy::forall(1000).launch(2.0, &x, &mut y)?;
    launch!(saxpy[(2, 2), (4, 4, 4), 0, 0](2.0, &x, &mut y))?;
    assert_eq!(y.to_vec()?, [8.0; 1000]);
    assert!(saxpy::ptx()?.contains(".target sm_75"));
    Ok(())
}

fn a_kernel_name_is_not_a_value() -> Result<()> {
    let mut saxpy = [1.0];
    launch!(saxpy[1, 1](3.0, &[2.0], &mut saxpy))?;
    assert_eq!(saxpy, [7.0]);
    Ok(())
}

fn inside_a_function() -> Result<()> {
    const BASE: u32 = 40;
    fn helper(i: usize) -> u32 {
        BASE + i as u32
    }
    #[kernel]
    fn local(out: Out<u32>) {
        out.each().for_each(|(i, out)| *out = helper(i));
    }
    let mut out = [0; 3];
    launch!(local[1, 3](&mut out))?;
    assert_eq!(out, [40, 41, 42]);
    Ok(())
}

fn inside_macro_rules() -> Result<()> {
    macro_rules! scaled {
        ($name:ident, $input:ty, $element:ty, $factor:expr) => {{
            #[kernel]
            fn $name(x: $input, out: Out<$element>) {
                for (i, out) in out.each() {
                    *out = x[i] * $factor + thread::index() as $element;
                }
            }
            let mut out = [0 as $element; 2];
            launch!($name[1, 2](&[1 as $element; 2], &mut out))?;
            out
        }};
    }
    assert_eq!(scaled!(twice, &[i16], i16, 2), [2, 3]);
    assert_eq!(scaled!(thrice, &[f64], f64, 3.0), [3.0, 4.0]);
    Ok(())
}

fn type_and_const_generics() -> Result<()> {
    #[kernel]
    fn constant<T, const N: u8>(out: Out<T>)
    where
        T: From<u8>,
    {
        out.each().for_each(|(_, out)| *out = N.into());
    }
    let (mut floats, mut words) = ([0.0; 2], [0_u64; 2]);
    constant::<f32, 3>::grid(1).block(2).launch(&mut floats)?;
    launch!(constant::<_, 5>[1, 2](&mut words))?;
    assert_eq!((floats, words), ([3.0; 2], [5; 2]));
    launch!(constant < u64, 7 > [1, 2](&mut words))?;
    assert_eq!(words, [7; 2]);
    Ok(())
}

fn closures_carry_their_captures() -> Result<()> {
    for (offset, weights) in [(3_u8, [1_u64, 10, 100]), (9, [2, 20, 200])] {
        let f = move |i: usize| u64::from(offset) + weights[i % 3];
        assert_eq!(in_threads(1, 6, f)?, table(6, f));
    }
    Ok(())
}

fn closures_on_one_line_stay_apart() -> Result<()> {
    let results = [in_threads(1, 2, |i| i + 2)?, in_threads(1, 2, |i| i + 6)?];
    assert_eq!(results, [[2, 3], [6, 7]]);
    Ok(())
}

fn impl_trait_and_named_lifetimes() -> Result<()> {
    #[kernel]
    fn map<'a, 'b: 'a>(
        f: impl Fn(i32) -> i32,
        (a, b): (i32, i32),
        x: &'b [i32],
        mut out: Out<'a, i32>,
    ) {
        out.reborrow().each().for_each(|(i, out)| *out = f(x[i]) * a + b);
    }
    let mut out = [0; 2];
    launch!(map[1, 2](|x| x.abs(), (10, 1), &[-4, 5], &mut out))?;
    assert_eq!(out, [41, 51]);
    launch!(map[1, 2](i32::signum, (1, 0), &[-4, 5], &mut out))?;
    assert_eq!(out, [-1, 1]);
    Ok(())
}

fn same_name_in_two_scopes() -> Result<()> {
    let mut out = [2, 2];
    {
        #[kernel]
        fn add(out: Out<i32>) {
            out.each().for_each(|(_, out)| *out += 2);
        }
        launch!(add[1, 1](&mut out[..1]))?;
    }
    {
        #[kernel]
        fn add(out: Out<i32>) {
            out.each().for_each(|(_, out)| *out += 6);
        }
        launch!(add[1, 1](&mut out[1..]))?;
    }
    assert_eq!(out, [4, 8]);
    Ok(())
}

fn thread_is_ours_beside_std() -> Result<()> {
    use std::thread;
    #[kernel]
    fn count(out: Out<usize>) {
        out.each().for_each(|(_, out)| *out = thread::count());
    }
    let mut out = [0];
    thread::scope(|scope| scope.spawn(|| launch!(count[3, 5](&mut out))).join().unwrap())?;
    assert_eq!(out, [15]);
    Ok(())
}

fn calls_plain_functions_and_traits() -> Result<()> {
    trait Shape {
        fn area(&self) -> usize;
    }
    struct Square(usize);
    impl Shape for Square {
        #[inline(never)]
        fn area(&self) -> usize {
            self.0 * self.0
        }
    }
    fn collatz_steps(n: usize) -> usize {
        let next = |&n: &usize| (n != 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        std::iter::successors(Some(n), next).count()
    }
    let f = |i| Square(i).area() + collatz_steps(i + 1);
    assert_eq!(in_threads(2, 32, f)?, table(64, f));
    Ok(())
}

fn mutable_arguments_reborrow() -> Result<()> {
    fn twice(buffer: &mut DeviceBuffer<f32>) -> Result<()> {
        launch!(fill[1, 4](1.0, buffer))?;
        launch!(saxpy[1, 4](2.0, &[1.0; 4], buffer))
    }
    let mut buffer = DeviceBuffer::zeroed(4)?;
    twice(&mut buffer)?;
    assert_eq!(buffer.to_vec()?, [3.0; 4]);
    Ok(())
}
