//! Copies that start at a position, and large ones.

use crate::{
    common::{SIZES, random_bytes, series},
    harness::{assert_fails, table, tests},
};
use ironwarp::{CopyBound, Error, Result, prelude::*};

tests![
    a_position_and_a_length_make_the_round_trip,
    reads_say_which_bound_failed,
    writes_from_the_device,
    writes_from_another_device: TwoDevices,
    writes_from_the_host,
    large_copies_keep_every_byte,
];

const POSITION: &str = "position argument is out-of-range";

// BUF-9
fn a_position_and_a_length_make_the_round_trip() -> Result<()> {
    for n in SIZES {
        let numbers = table(n, |i| i as u16);
        let bytes: &[u8] = ironwarp::bytemuck::cast_slice(&numbers);
        let mut buffer = DeviceBuffer::unspecified(2 * n)?;
        assert_eq!(buffer.write_at(0, Some(2 * n), bytes, &Stream::new()?)?, 2 * n);
        assert_eq!(buffer.checked_slice(0, Some(2 * n))?.to_vec()?, bytes);
        assert!(!buffer.kind().is_host_accessible());
    }
    Ok(())
}

// BUF-10
fn reads_say_which_bound_failed() -> Result<()> {
    let stream = Stream::new()?;
    for n in SIZES {
        let bytes = random_bytes(n);
        let buffer = DeviceBuffer::from_slice(&bytes)?;
        let read = |position, len| buffer.checked_slice(position, len)?.to_vec();
        assert_eq!(read(0, None)?, bytes);
        assert_eq!(read(n / 4, None)?, bytes[n / 4..]);
        assert_eq!(read(n / 4, Some(n / 8))?, bytes[n / 4..][..n / 8]);
        assert!(read(n / 4, Some(0))?.is_empty());
        for position in [n + 1, n + 2, usize::MAX] {
            assert_fails(read(position, None), POSITION);
        }
        for (position, len) in [(0, n + 1), (n / 2, n.div_ceil(2) + 1), (n, 1), (n, usize::MAX)] {
            let text = "requested more to copy than available from device buffer";
            let error = assert_fails(read(position, Some(len)), text);
            let bound = CopyBound::DeviceSource;
            assert!(matches!(error, Error::OutOfRange { bound: it, requested, available, .. }
                if (it, requested, available) == (bound, len, n - position)));
        }

        let mut host = vec![0; n / 4];
        assert_eq!(buffer.read_at(0, None, &mut host, &stream)?, n / 4);
        assert_eq!(host, bytes[..n / 4]);
        if n == 1000 {
            for (position, len) in [(12, None), (0, Some(12)), (6, Some(12))] {
                let count = buffer.read_at(position, len, &mut host, &stream)?;
                assert_eq!(host[..count], bytes[position..][..len.unwrap_or(250)]);
            }
            for (position, len) in [(0, 1010), (10, 995), (0, 500), (250, 251)] {
                let outcome = buffer.read_at(position, Some(len), &mut host, &stream);
                assert_fails(outcome, "requested copy does not fit into host buffer");
            }
        }
    }
    Ok(())
}

fn check_writes(s: &[u8], source: &impl Buffer<u8>, place: &str) -> Result<()> {
    let (n, stream) = (s.len(), Stream::new()?);
    let mut buffer = DeviceBuffer::unspecified(n)?;
    let mut write = |position, len| {
        assert_eq!(buffer.write_at(0, None, source, &stream)?, n);
        let outcome = buffer.write_at(position, len, source, &stream);
        let contents = buffer.to_vec()?;
        assert!(outcome.is_ok() || contents == s, "a copy that fails writes nothing");
        outcome.map(|_| contents)
    };
    assert_eq!(write(0, None)?, s);
    assert_fails(write(n + 1, None), POSITION);
    assert_fails(write(n + 2, None), POSITION);
    assert_fails(
        write(0, Some(n + 1)),
        &format!("requested more to copy than available from {place} buffer"),
    );
    if n == 1000 {
        assert_eq!(write(250, None)?, [&s[..250], &s[..750]].concat());
        assert_eq!(write(1, Some(500))?, [&s[..1], &s[..500], &s[501..]].concat());
        assert_fails(
            write(500, Some(501)),
            "requested more to copy than available in device buffer",
        );
    }
    Ok(())
}

fn check_writes_from(ordinal: usize) -> Result<()> {
    SIZES.map(random_bytes).iter().try_for_each(|bytes| {
        let source = ironwarp::gpu(ordinal)?.scope(|| DeviceBuffer::from_slice(bytes))?;
        check_writes(bytes, &source, "device")
    })
}

// BUF-11
fn writes_from_the_device() -> Result<()> {
    check_writes_from(0)
}

// BUF-11
fn writes_from_another_device() -> Result<()> {
    check_writes_from(1)
}

// BUF-12
fn writes_from_the_host() -> Result<()> {
    SIZES.map(random_bytes).iter().try_for_each(|bytes| {
        check_writes(bytes, bytes, "host")?;
        check_writes(bytes, &PinnedBuffer::from_slice(bytes)?, "host")
    })
}

/// On a GPU, several threads share a copy of this size, and two copies compete for their memory.
fn large_copies_keep_every_byte() -> Result<()> {
    let round_trip = |seed| {
        // A prime, so that no two chunks are alike.
        let bytes = series(seed).take(100_003).map(|it| it as u8).collect::<Vec<_>>().repeat(500);
        let mut buffer = DeviceBuffer::zeroed(bytes.len() + 2)?;
        for skip in [0, 1] {
            buffer.write_at(1, None, &bytes[skip..], &Stream::new()?)?;
            assert!(buffer.slice(1..=bytes.len() - skip).to_vec()? == bytes[skip..]);
        }
        assert_eq!([buffer.get(0)?, buffer.get(bytes.len() + 1)?], [Some(0); 2]);
        Ok(())
    };
    round_trip(0)?;
    let other = std::thread::spawn(move || round_trip(1));
    round_trip(2).and(other.join().unwrap())
}
