//! ndarray.

use crate::harness::{assert_fails, tests};
use ironwarp::{Result, prelude::*};
use ndarray::{Array, Array2, ShapeBuilder, s};

tests![any_layout_goes_there_and_back, a_wrong_shape_changes_nothing];

fn any_layout_goes_there_and_back() -> Result<()> {
    let cube = Array::from_shape_fn((4, 6, 5), |(a, b, c)| (100 * a + 10 * b + c) as u32);
    let row = cube.slice(s![..1, ..1, ..]);
    let layouts = [
        cube.view(),
        cube.t(),
        cube.slice(s![..;-1, 1..;2, ..3]),
        cube.slice(s![..0, .., ..]),
        row.broadcast((2, 3, 5)).unwrap(),
    ];
    for (view, stream) in layouts.into_iter().zip(std::iter::repeat_with(Stream::new)) {
        let (mut buffer, stream, shape) =
            (DeviceBuffer::from_ndarray(&view)?, stream?, <[usize; 3]>::from(view.dim()));
        assert!(view.iter().eq(&buffer.to_vec()?));
        assert_eq!(buffer.shaped(shape)?.to_ndarray()?, view);
        for mut other in [Array::zeros(shape), Array::zeros(shape.f())] {
            buffer.shaped(shape)?.copy_to_ndarray(&mut other, &stream)?;
            assert_eq!(other, view);
            buffer.fill(7, &stream)?;
            buffer.shaped_mut(shape)?.copy_from_ndarray(&other, &stream)?;
        }
        assert!(view.iter().eq(&buffer.to_vec()?));
    }
    Ok(())
}

fn a_wrong_shape_changes_nothing() -> Result<()> {
    let (mut buffer, mut array, stream) =
        (DeviceBuffer::from_slice(&[1_u8; 6])?, Array2::zeros((3, 2)), Stream::current()?);
    let text = "the shape is [3, 2], and must be [2, 3]";
    assert_fails(buffer.shaped([2, 3])?.copy_to_ndarray(&mut array, &stream), text);
    assert_fails(buffer.shaped_mut([2, 3])?.copy_from_ndarray(&array, &stream), text);
    assert_eq!((buffer.to_vec()?, array.sum()), (vec![1; 6], 0));
    Ok(())
}
