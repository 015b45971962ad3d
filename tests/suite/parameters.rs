//! Each kind of kernel parameter.

use crate::{
    common::{fill, gather},
    harness::{fault, table, tests},
};
use ironwarp::{Result, bytemuck::AnyBitPattern, prelude::*};
use std::num::NonZeroU32;

tests![
    values_of_every_size_and_alignment,
    enums_keep_the_hosts_layout,
    padded_and_overaligned_elements,
    host_memory_is_copied_in_and_back,
    shaped_inputs,
    each_axis_of_a_shaped_input_is_checked,
    slots_scatter,
    raw_pointers,
    no_parameters_or_many,
];

fn values_of_every_size_and_alignment() -> Result<()> {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Packed(u8, u64);
    #[derive(Clone, Copy)]
    #[repr(align(64))]
    struct Aligned(u16);
    #[kernel]
    fn total(
        a: u8,
        _: (),
        b: u128,
        c: bool,
        d: Packed,
        e: Aligned,
        f: [i16; 300],
        g: char,
        out: Out<u128>,
    ) {
        for (i, out) in out.each() {
            let small =
                u128::from(a) + u128::from(c) + u128::from(d.0) + u128::from(e.0) + g as u128;
            *out = b + small + u128::from(d.1) + f[i * 299] as u128;
        }
    }
    let mut out = [0; 2];
    let ramp = std::array::from_fn(|i| i as i16);
    launch!(total[1, 2](1, (), 1 << 100, true, Packed(10, 1 << 40), Aligned(100), ramp, '€', &mut out))?;
    let common = (1 << 100) + (1 << 40) + 112 + '€' as u128;
    assert_eq!(out, [common, common + 299]);
    Ok(())
}

fn enums_keep_the_hosts_layout() -> Result<()> {
    #[derive(Clone, Copy)]
    enum Op {
        Add(u8),
        Scale { by: f64, then: Option<NonZeroU32> },
        Nothing,
    }
    fn apply(op: Op, x: f64) -> f64 {
        match op {
            Op::Add(n) => x + f64::from(n),
            Op::Scale { by, then } => x * by + then.map_or(0.5, |n| n.get().into()),
            Op::Nothing => x,
        }
    }
    #[kernel]
    fn run(ops: [Op; 4], out: Out<f64>) {
        out.each().for_each(|(i, out)| *out = apply(ops[i], *out));
    }
    let scale = |then| Op::Scale { by: 4.0, then };
    let ops = [Op::Add(7), scale(None), scale(NonZeroU32::new(9)), Op::Nothing];
    let mut out = [2.0; 4];
    launch!(run[1, 4](ops, &mut out))?;
    assert_eq!(out, [9.0, 8.5, 17.0, 2.0]);
    Ok(())
}

fn padded_and_overaligned_elements() -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, AnyBitPattern)]
    #[repr(C, align(128))]
    struct Record {
        tag: i8,
        value: f64,
    }
    #[kernel]
    fn reverse(x: &[Record], out: &[Slot<Record>]) {
        let i = thread::index();
        out[x.len() - 1 - i].set(Record { tag: x[i].tag + out[x.len() - 1 - i].get().tag, ..x[i] });
    }
    let x = table(5, |i| Record { tag: i as i8, value: i as f64 + 42.5 });
    let mut out = DeviceBuffer::zeroed(5)?;
    launch!(reverse[1, 5](&x, &mut out))?;
    assert_eq!(out.to_vec()?, table(5, |i| x[4 - i]));
    Ok(())
}

fn host_memory_is_copied_in_and_back() -> Result<()> {
    let (values, indices) = (vec![10, 20, 30], [2, 0]);
    let mut out = vec![0; 2];
    launch!(gather[1, 2](&values, &indices, &mut out))?;
    assert_eq!(out, [30, 10]);
    launch!(gather[1, 2](&values[1..], &[1], &mut out[1..]))?;
    assert_eq!(out, [30, 30]);
    let mut boxed: Box<[u8]> = Box::new([0; 3]);
    launch!(fill[1, 1](7, &mut boxed))?;
    assert_eq!(*boxed, [7; 3]);
    Ok(())
}

#[kernel]
fn pick(at: [usize; 3], flat: In2<u32>, deep: In3<u32>, out: Out<[u32; 3]>) {
    for (_, out) in out.each() {
        let row_total = flat.row(flat.shape()[0] - 1).iter().sum();
        *out = [deep[at], flat[[at[1], at[2]]], row_total];
    }
}

fn launch_pick(at: [usize; 3]) -> Result<[u32; 3]> {
    let numbers = DeviceBuffer::from_slice(&table(24, |i| i as u32))?;
    let mut out = [[0; 3]];
    launch!(pick[1, 1](at, &numbers.shaped([6, 4])?, &numbers.shaped([2, 3, 4])?, &mut out))?;
    Ok(out[0])
}

fn shaped_inputs() -> Result<()> {
    assert_eq!(launch_pick([1, 2, 3])?, [23, 11, 86]);
    Ok(())
}

fn each_axis_of_a_shaped_input_is_checked() -> Result<()> {
    // The last two would land inside the buffer if only the flat index were checked.
    for (at, len, index) in [([2, 0, 0], 2, 2), ([0, 3, 0], 3, 3), ([0, 0, 5], 4, 5)] {
        let fault = fault(launch_pick(at));
        assert_eq!(
            fault.message,
            format!("index out of bounds: the len is {len} but the index is {index}")
        );
        assert_eq!(fault.location.unwrap().file, file!());
    }
    Ok(())
}

fn slots_scatter() -> Result<()> {
    #[kernel]
    fn scatter(out: &[Slot<u16>]) {
        out[thread::index() * 7 % out.len()].set(thread::index() as u16);
    }
    let mut out = [0; 100];
    launch!(scatter[4, 25](&mut out))?;
    assert_eq!(out.to_vec(), table(100, |i| (i * 43 % 100) as u16));
    Ok(())
}

fn raw_pointers() -> Result<()> {
    #[kernel]
    unsafe fn double(from: *const u32, to: *mut u32) {
        let i = thread::index();
        // SAFETY: both hold an element for each thread.
        unsafe { *to.add(i) = 2 * *from.add(i) };
    }
    let from = DeviceBuffer::from_slice(&[1, 2, 3])?;
    let (mut middle, mut to) = (DeviceBuffer::zeroed(3)?, DeviceBuffer::zeroed(3)?);
    // SAFETY: every buffer holds three elements, and all of this is on one stream.
    unsafe {
        launch!(double[1, 3](&from, &mut middle))?;
        launch!(double[1, 3](middle.as_ptr(), to.as_mut_ptr()))?;
    }
    assert_eq!(to.to_vec()?, [4, 8, 12]);
    Ok(())
}

fn no_parameters_or_many() -> Result<()> {
    #[kernel]
    fn none() {
        assert!(thread::count() != 2, "two threads");
    }
    launch!(none[1, 1]())?;
    ironwarp::synchronize()?;
    launch!(none[1, 2]())?;
    assert_eq!(fault(ironwarp::synchronize()).message, "two threads");

    macro_rules! sum_of {
        ($($name:ident)*) => {{
            #[kernel]
            fn many($($name: &[u32],)* out: Out<u32>) {
                out.each().for_each(|(_, out)| *out = 0 $(+ $name[0])*);
            }
            let mut out = [0];
            let mut next = 0..;
            $(let $name = DeviceBuffer::from_slice(&[next.next().unwrap()])?;)*
            launch!(many[1, 1]($(&$name,)* &mut out))?;
            out[0]
        }};
    }
    assert_eq!(sum_of!(a b c d e f g h i j k l m n o p q r s t), 190);
    Ok(())
}
