//! Buffers, views and copies.

use crate::{
    common::{SIZES, fill, gather, generate, random_bytes},
    harness::{assert_fails, is_on_cpu, table, tests},
};
use ironwarp::{Error, MemoryKind, Result, prelude::*};

tests![
    elements_make_the_round_trip,
    a_buffer_is_built_from_any_source,
    slices_alias_and_copies_do_not,
    a_buffer_describes_itself,
    fill_takes_any_element,
    views_clamp_their_ranges,
    a_kernel_sees_only_its_view,
    halves_are_input_and_output,
    copies_in_every_direction,
    a_shape_must_cover_its_buffer,
    empty_buffers_and_launches_succeed,
    elements_of_no_size,
    too_large_a_buffer_is_an_error,
    a_buffer_over_4_gib: Room,
    another_devices_buffer_is_refused: TwoDevices,
];

fn elements_make_the_round_trip() -> Result<()> {
    for len in [1, 1000, 100_000] {
        let elements = table(len, |i| i as u16);
        assert_eq!(DeviceBuffer::from_slice(&elements)?.to_vec()?, elements);
        // The memory just freed is likely to be handed out again.
        assert_eq!(DeviceBuffer::<u16>::zeroed(len)?.to_vec()?, vec![0; len]);
    }
    Ok(())
}

// BUF-4 (a), (b) and (h)
fn a_buffer_is_built_from_any_source() -> Result<()> {
    for n in SIZES {
        let bytes = random_bytes(n);
        let (boxed, pinned) = (Box::<[u8]>::from(&*bytes), PinnedBuffer::from_slice(&bytes)?);
        let sources: [&dyn Buffer<u8>; 4] = [&bytes, &boxed, &&bytes[..], &pinned];
        for source in sources {
            let buffer = DeviceBuffer::from_buffer(source)?;
            assert_eq!((buffer.len(), buffer.to_vec()?), (n, bytes.clone()));
        }
        let range = n / 4..n / 4 + 2 * n / 4;
        let mapped = pinned.view().checked_slice(n / 4, Some(2 * n / 4))?;
        let parts: [&dyn Buffer<u8>; 3] =
            [&&bytes[range.clone()], &&pinned[range.clone()], &mapped];
        for part in parts {
            assert_eq!(DeviceBuffer::from_buffer(part)?.to_vec()?, bytes[range.clone()]);
        }
        assert_eq!(DeviceBuffer::<u8>::unspecified(n)?.to_vec()?.len(), n);
    }
    Ok(())
}

// BUF-4 (d) to (g)
fn slices_alias_and_copies_do_not() -> Result<()> {
    let stream = Stream::new()?;
    for n in SIZES {
        let bytes = random_bytes(n);
        let mut buffer = DeviceBuffer::from_slice(&bytes)?;
        assert_eq!(
            [buffer.slice(..n + 10).len(), buffer.slice(n / 4..n + 10).len()],
            [n, n - n / 4]
        );
        let middle = n / 4..n / 4 + 2 * n / 4;
        assert_eq!(buffer.slice(middle.clone()).to_vec()?, bytes[middle]);

        DeviceBuffer::from_buffer(&buffer)?.fill(0, &stream)?;
        assert_eq!(buffer.to_vec()?, bytes);
        if n > 1 {
            buffer.slice_mut(..).write_at(0, None, &bytes[n / 2..], &stream)?;
            assert_eq!(buffer.to_vec()?, bytes[n / 2..].repeat(2));
        }
    }
    Ok(())
}

// BUF-7, BUF-13
fn a_buffer_describes_itself() -> Result<()> {
    for n in SIZES {
        let bytes = random_bytes(n);
        let buffer = DeviceBuffer::from_slice(&bytes)?;
        assert_eq!((buffer.kind(), buffer.gpu()), (MemoryKind::Device, ironwarp::gpu(0)?));
        assert!(!buffer.kind().is_host_accessible() && !buffer.as_ptr().is_null());
        for i in (0..=n).chain([usize::MAX]) {
            assert_eq!(buffer.get(i)?, bytes.get(i).copied());
        }
        let part = buffer.slice(n / 4..n / 2);
        assert_eq!(part.to_vec()?, bytes[n / 4..n / 2]);
        assert_eq!(part.offset_in(&buffer), Some(n / 4));
        assert_eq!(part.offset_in(&DeviceBuffer::from_slice(&bytes)?), None);
        assert_eq!(
            format!("{buffer:?}"),
            format!("DeviceBuffer {{ len: {n}, gpu: {} }}", buffer.gpu())
        );
    }
    Ok(())
}

fn fill_takes_any_element() -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, ironwarp::bytemuck::AnyBitPattern)]
    struct Padded(u8, f64);

    fn check<T: Element + PartialEq + std::fmt::Debug>(value: T) -> Result<()> {
        for len in [0, 1, 2, 1001] {
            let mut buffer = DeviceBuffer::zeroed(len + 2)?;
            buffer.slice_mut(1..=len).fill(value, &Stream::new()?)?;
            let inside = |i| if (1..=len).contains(&i) { value } else { T::zeroed() };
            assert_eq!(buffer.to_vec()?, table(len + 2, inside));
        }
        Ok(())
    }
    check(7_u8)?;
    check(0x0102_u16)?;
    check(1.5_f32)?;
    check(1.5_f64)?;
    check(u128::MAX)?;
    check([1_u8, 2, 3])?;
    check([1_u8, 2, 3, 4])?;
    check(Padded(1, 2.5))?;
    check(())
}

#[allow(clippy::reversed_empty_ranges)]
fn views_clamp_their_ranges() -> Result<()> {
    let mut buffer = DeviceBuffer::from_slice(&table(10, |i| i))?;
    assert_eq!(buffer.slice(3..8).slice(1..=2).to_vec()?, [4, 5]);
    assert_eq!(buffer.slice(7..=usize::MAX).to_vec()?, [7, 8, 9]);
    assert_eq!(buffer.slice(3..8).slice(4..50).to_vec()?, [7]);
    assert!(buffer.slice(20..).is_empty() && buffer.slice(6..2).is_empty());
    let (all, none) = buffer.split_at_mut(99);
    assert_eq!((all.len(), none.len()), (10, 0));
    Ok(())
}

fn a_kernel_sees_only_its_view() -> Result<()> {
    let mut buffer = DeviceBuffer::<u8>::zeroed(10)?;
    launch!(fill[4, 64](1, &mut buffer.slice_mut(3..8)))?;
    assert_eq!(buffer.to_vec()?, [0, 0, 0, 1, 1, 1, 1, 1, 0, 0]);
    Ok(())
}

fn halves_are_input_and_output() -> Result<()> {
    let mut buffer = DeviceBuffer::from_slice(&[5, 6, 0, 0])?;
    let (front, mut back) = buffer.split_at_mut(2);
    launch!(gather[1, 2](&front, &[1, 0], &mut back))?;
    assert_eq!(buffer.to_vec()?, [5, 6, 6, 5]);
    Ok(())
}

fn copies_in_every_direction() -> Result<()> {
    let stream = Stream::new()?;
    let (mut first, mut second) = (DeviceBuffer::zeroed(4)?, DeviceBuffer::zeroed(4)?);
    first.copy_from(&[1, 2, 3, 4], &stream)?;
    second.slice_mut(1..).copy_from(&first.slice(..3), &stream)?;
    let mut host = [9; 4];
    second.copy_to(&mut host, &stream)?;
    assert_eq!(host, [0, 1, 2, 3]);

    let error = first.copy_from(&[7; 5], &stream).unwrap_err();
    assert!(matches!(error, Error::LengthMismatch { from: 5, to: 4, .. }), "{error}");
    assert_eq!(first.to_vec()?, [1, 2, 3, 4]);
    Ok(())
}

fn a_shape_must_cover_its_buffer() -> Result<()> {
    let buffer = DeviceBuffer::<u8>::zeroed(12)?;
    assert_eq!(buffer.shaped([3, 4])?.shape(), [3, 4]);
    // The last one's product wraps to 12.
    for shape in [[3, 5], [3, 3], [0, 12], [(1 << 62) + 3, 4]] {
        let error = buffer.shaped(shape).unwrap_err();
        assert!(matches!(error, Error::Shape { len: 12, .. }), "{error}");
    }
    assert!(buffer.slice(..0).shaped([usize::MAX, 0]).is_err());
    Ok(())
}

fn empty_buffers_and_launches_succeed() -> Result<()> {
    let mut empty = DeviceBuffer::<u32>::from_slice(&[])?;
    fill::forall(0).launch(1, &mut empty)?;
    launch!(fill[0, 256](1, &mut empty))?;
    launch!(gather[1, 128](&DeviceBuffer::zeroed(0)?, &[], &mut empty))?;
    empty.copy_from(&[], &Stream::new()?)?;
    empty.fill(1, &Stream::new()?)?;
    assert!(empty.to_vec()?.is_empty());
    Ok(())
}

fn elements_of_no_size() -> Result<()> {
    let mut units = DeviceBuffer::<()>::zeroed(5)?;
    launch!(fill[1, 2]((), &mut units))?;
    assert_eq!(units.slice(1..).to_vec()?.len(), 4);
    assert!(matches!(DeviceBuffer::<()>::zeroed(usize::MAX), Err(Error::SizeOverflow { .. })));
    Ok(())
}

fn too_large_a_buffer_is_an_error() -> Result<()> {
    let survivor = DeviceBuffer::from_slice(&[1, 2])?;
    let total = survivor.gpu().total_memory();
    for bytes in [total + 1, 1 << 60] {
        let error = DeviceBuffer::<u8>::zeroed(bytes).unwrap_err();
        assert!(
            matches!(error, Error::OutOfMemory { requested, .. } if requested == bytes),
            "{error}"
        );
        assert!(error.to_string().contains(&total.to_string()), "{error}");
    }
    for len in [1 << 60, (1 << 61) + 1, usize::MAX] {
        let error = DeviceBuffer::<u64>::zeroed(len).unwrap_err();
        assert!(matches!(error, Error::SizeOverflow { .. }), "{error}");
        assert!(error.to_string().contains(&isize::MAX.to_string()), "{error}");
    }
    assert_eq!(survivor.to_vec()?, [1, 2]);
    Ok(())
}

fn a_buffer_over_4_gib() -> Result<()> {
    #[kernel]
    fn copy_last_to_first(bytes: &[Slot<u8>]) {
        bytes[0].set(bytes[bytes.len() - 1].get());
    }
    let len = (1 << 32) + 1000;
    let mut bytes = DeviceBuffer::<u8>::zeroed(len)?;
    // An unoptimised simulator would take minutes over all of it.
    let start = if is_on_cpu(bytes.gpu()) { len - 2000 } else { 0 };
    generate::forall(len - start)
        .launch(move |i| ((start + i) % 251) as u8, &mut bytes.slice_mut(start..))?;
    launch!(copy_last_to_first[1, 1](&mut bytes))?;
    assert_eq!(
        bytes.slice(len - 2000..).to_vec()?,
        table(2000, |i| ((len - 2000 + i) % 251) as u8)
    );
    assert_eq!(bytes.slice(..1).to_vec()?, [((len - 1) % 251) as u8]);
    Ok(())
}

fn another_devices_buffer_is_refused() -> Result<()> {
    let gpus = ironwarp::gpus()?;
    let mut other = gpus[1].scope(|| DeviceBuffer::<u8>::zeroed(2))?;
    let error = launch!(fill[1, 2](1, &mut other)).unwrap_err();
    assert!(
        matches!(error, Error::WrongDevice { expected, found, .. } if [expected, found] == gpus[..2])
    );
    assert!(error.to_string().contains("device 0") && error.to_string().contains("device 1"));
    assert_fails(other.fill(1, &Stream::new()?), "a buffer on device 1");
    gpus[1].scope(|| launch!(fill[1, 2](3, &mut other)))?;
    let mut here = DeviceBuffer::zeroed(2)?;
    here.copy_from(&other, &Stream::new()?)?;
    assert_eq!(here.to_vec()?, [3, 3]);
    Ok(())
}
