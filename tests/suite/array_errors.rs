//! Mistakes with arrays, and closures that panic.

use crate::harness::{assert_fails, fault, tests};
use ironwarp::{Result, array::NdViewMut, prelude::*};

tests![
    shapes_that_do_not_broadcast_change_nothing,
    each_bad_view_gives_its_shape,
    an_overlapping_assignment_changes_nothing,
    huge_shapes_are_refused_at_once,
    a_launch_refuses_gaps_where_it_needs_none,
    a_panic_poisons_what_comes_of_it,
    a_panic_leaves_no_invalid_element,
];

fn ones<const N: usize>(shape: [usize; N]) -> Result<NdArray<f32, N>> {
    NdArray::full(shape, 1.0)
}

fn shapes_that_do_not_broadcast_change_nothing() -> Result<()> {
    let (mut x, y, row) = (ones([2, 3])?, ones([2, 3])?, ones([2])?);
    let both = "the shapes [2, 3] and [2] do not broadcast";
    assert_fails(x.assign(&y + &row), both);
    assert_fails((&y + &row).eval(), both);
    assert_fails(x.assign(&ones([2, 2, 3])?), "the shape [2, 2, 3] does not broadcast to [2, 3]");
    assert_fails(x.assign(&row), "the shape [2] does not broadcast to [2, 3]");
    assert_fails(x.sum_axis(2), "the shape [2, 3] has no axis 2");
    assert_fails(x.cumsum_axis(usize::MAX), "the shape [2, 3] has no axis");
    assert_eq!(x.to_vec()?, [1.0; 6]);
    Ok(())
}

fn each_bad_view_gives_its_shape() -> Result<()> {
    let x = ones([2, 3])?;
    assert_fails(x.slice([1..2, 1..4]), "axis 1 of the shape [2, 3] has no indices 1..4");
    assert_fails(x.index_axis(0, usize::MAX), "axis 0 of the shape [2, 3] has no indices");
    assert_fails(x.flip(2), "the shape [2, 3] has no axis 2");
    assert_fails(x.step_by([1, 0]), "the steps [1, 0] through the shape [2, 3] must not be 0");
    assert_fails(x.permute([1, 1]), "[1, 1] does not name each axis of the shape [2, 3] once");
    assert_fails(x.reshape([7]), "the shapes [2, 3] and [7] have different numbers of elements");
    assert_fails(x.t().reshape([6]), "the shape [3, 2] with strides [1, 3] cannot be seen as [6]");
    assert_fails(x.broadcast([4, 3]), "the shape [2, 3] does not broadcast to [4, 3]");
    assert_fails(
        NdArray::from_slice([2, 2], &[1; 3]),
        "the shape [2, 2] does not fit a buffer of 3",
    );
    assert_eq!(x.step_by([usize::MAX, 2])?.shape(), [1, 2]);
    assert_eq!(x.get([usize::MAX, 0])?, None);
    Ok(())
}

fn an_overlapping_assignment_changes_nothing() -> Result<()> {
    let mut buffer = DeviceBuffer::from_slice(&[1.0_f32, 2.0, 3.0, 4.0])?;
    let shared = NdViewMut::try_from(buffer.strided_mut([2, 2], [1, 1])?);
    assert_fails(shared, "the shape [2, 2] with strides [1, 1] cannot be written");
    // SAFETY: the buffer outlasts it.
    let alias = unsafe { DeviceBuffer::from_raw_parts(buffer.as_mut_ptr().add(1), 2, ()) }?;
    let (mut x, row) = (NdArray::from_buffer([2, 2], buffer)?, NdArray::from_buffer([2], alias)?);
    assert_fails(
        x.assign(&row),
        "the destination of shape [2, 2] shares memory with its source of shape [2]",
    );
    assert_eq!(x.to_vec()?, [1.0, 2.0, 3.0, 4.0]);
    Ok(())
}

fn huge_shapes_are_refused_at_once() -> Result<()> {
    let one = ones([1, 1])?;
    assert_fails(ones([1 << 40, 1 << 40]), "is too large");
    assert_fails(NdArray::<f32, 3>::zeros([1 << 40, 0, 1 << 40]), "is too large");
    assert_fails(one.broadcast([usize::MAX, 1]), "is too large");
    let (column, row) = (one.broadcast([1 << 40, 1])?, one.broadcast([1, 1 << 40])?);
    assert_fails((column + row).eval(), "is too large");
    assert_fails((column + row).sum(), "is too large");
    assert_fails(one.broadcast([1 << 31, 1 << 31])?.sum(), "cannot allocate");
    Ok(())
}

fn a_launch_refuses_gaps_where_it_needs_none() -> Result<()> {
    #[kernel]
    fn copy(from: In2<f32>, to: Out2<f32>) {
        to.each().for_each(|(at, to)| *to = from[at]);
    }
    let (x, mut y) = (ones([2, 2])?, NdArray::zeros([2, 2])?);
    assert_fails(
        launch!(copy(&x.t(), &mut y)),
        "cannot launch `copy`: `from` takes a row-major array",
    );
    assert_fails(
        launch!(copy(&x, &mut y.slice_mut([0..2, 0..1])?)),
        "`to` takes a row-major array",
    );
    assert_eq!(y.to_vec()?, [0.0; 4]);
    Ok(())
}

fn a_panic_poisons_what_comes_of_it() -> Result<()> {
    let x = NdArray::from_fn([2, 9000], |[row, col]| (9000 * row + col) as u32)?;
    let quotients = 1000 / (&x ^ 9100);
    let (each, total) = (quotients.eval()?, quotients.sum()?);
    for result in
        [each.to_vec(), total.to_vec(), quotients.cumsum_axis(1)?.to_vec(), each.max()?.to_vec()]
    {
        assert_eq!(fault(result).message, "attempt to divide by zero");
    }
    assert_eq!(x.max()?.item()?, 17_999);
    Ok(())
}

fn a_panic_leaves_no_invalid_element() -> Result<()> {
    let letter = |i: usize| {
        assert!(i != 4321, "no letter");
        char::from(b'a' + (i % 26) as u8)
    };
    let checked = |a: char, b: char| {
        assert!(
            std::hint::black_box(a).is_ascii_lowercase()
                && std::hint::black_box(b).is_ascii_lowercase()
        );
        a.max(b)
    };
    let indices = NdArray::from_fn([9000], |[i]| i)?;
    let letters = indices.map(letter);
    assert_eq!(fault(letters.eval()).message, "no letter");
    assert_eq!(fault(letters.reduce('a', checked).and_then(|it| it.item())).message, "no letter");
    assert_eq!(
        fault(letters.scan_axis(0, 'a', checked).and_then(|it| it.to_vec())).message,
        "no letter"
    );
    Ok(())
}
