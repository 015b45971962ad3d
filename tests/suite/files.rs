//! Buffers as `Read`, `Write` and `Seek`.

use crate::{
    common::random_bytes,
    harness::{assert_fails, table, tests},
};
use ironwarp::{Error, Result, prelude::*};
use std::io::{Read, Seek, SeekFrom, Write};

tests![
    a_writer_writes_in_chunks,
    a_positioned_write_moves_the_cursor,
    staging_flushes_when_it_must,
    a_write_past_the_end_is_refused,
    a_reader_stops_at_the_end,
    an_empty_buffer_reads_as_nothing,
];

// BUF-14
fn a_writer_writes_in_chunks() -> Result<()> {
    let bytes = random_bytes(65_536);
    for staging_size in [0, 4096] {
        let mut buffer = DeviceBuffer::zeroed(bytes.len())?;
        let mut writer = buffer.writer();
        writer.set_staging_size(staging_size)?;
        assert_eq!(writer.stream_position().unwrap(), 0);
        writer.write_all(&[9; 1000]).unwrap();
        assert_eq!(writer.stream_position().unwrap(), 1000);
        assert_eq!(writer.seek(SeekFrom::Start(0)).unwrap(), 0);
        bytes.chunks(1000).for_each(|chunk| writer.write_all(chunk).unwrap());
        writer.flush().unwrap();
        // So that only the flush can have written the last of them.
        std::mem::forget(writer);
        assert!(buffer.to_vec()? == bytes);
    }
    Ok(())
}

// BUF-14
fn a_positioned_write_moves_the_cursor() -> Result<()> {
    let ramp = table(100, |i| i as u8);
    for staging_size in [0, 4096] {
        let mut buffer = DeviceBuffer::zeroed(100)?;
        let mut writer = buffer.writer();
        writer.set_staging_size(staging_size)?;
        writer.write_all(&ramp).unwrap();
        writer.write_at(50, &ramp[..25])?;
        writer.write_all(&ramp[..25]).unwrap();
        drop(writer);
        assert_eq!(buffer.to_vec()?, [&ramp[..50], &ramp[..25], &ramp[..25]].concat());
    }
    Ok(())
}

// BUF-15
fn staging_flushes_when_it_must() -> Result<()> {
    let bytes = random_bytes(1000);
    let mut buffer = DeviceBuffer::zeroed(1000)?;
    let mut writer = buffer.writer();
    assert_eq!(writer.staging_size(), 0);
    writer.set_staging_size(100)?;
    assert_eq!((writer.write(&[]).unwrap(), writer.stream_position().unwrap()), (0, 0));
    writer.write_all(&bytes[..10]).unwrap();
    assert_eq!(writer.staged(), 10);
    writer.set_staging_size(200)?;
    assert_eq!((writer.staging_size(), writer.staged()), (200, 0));
    for (range, staged) in [(10..310, 0), (310..510, 0), (510..900, 0), (900..1000, 100)] {
        writer.write_all(&bytes[range]).unwrap();
        assert_eq!(writer.staged(), staged);
    }
    writer.flush().unwrap();
    assert_eq!(writer.staged(), 0);
    drop(writer);
    assert_eq!(buffer.to_vec()?, bytes);
    Ok(())
}

fn a_write_past_the_end_is_refused() -> Result<()> {
    let mut buffer = DeviceBuffer::zeroed(6)?;
    let mut view = buffer.slice_mut(1..5);
    let mut writer = view.writer();
    writer.set_staging_size(100)?;
    writer.write_all(&[1, 2]).unwrap();
    let error = assert_fails(writer.write(&[3; 3]), "more to copy than available in device buffer");
    assert!(matches!(error.downcast(), Ok(Error::OutOfRange { requested: 3, available: 2, .. })));
    assert!(writer.seek(SeekFrom::Current(-3)).is_err());
    assert_eq!(writer.seek(SeekFrom::End(1)).unwrap(), 5);
    assert_fails(writer.write(&[4]), "position argument is out-of-range");
    drop(writer);
    assert_eq!(buffer.to_vec()?, [0, 1, 2, 0, 0, 0]);
    Ok(())
}

// BUF-16
fn a_reader_stops_at_the_end() -> Result<()> {
    let bytes = random_bytes(1000);
    let buffer = DeviceBuffer::from_slice(&bytes)?;
    let mut reader = buffer.reader();
    reader.seek(SeekFrom::Start(950)).unwrap();
    assert_eq!(reader.read_view(Some(100)).to_vec()?, bytes[950..]);
    assert_eq!(reader.stream_position().unwrap(), 1000);

    let mut into = [0; 100];
    reader.seek(SeekFrom::End(-75)).unwrap();
    assert_eq!((reader.read(&mut into).unwrap(), reader.stream_position().unwrap()), (75, 1000));
    assert_eq!(into[..75], bytes[925..]);
    reader.seek(SeekFrom::Start(u64::MAX)).unwrap();
    assert_eq!(reader.read(&mut into).unwrap(), 0);

    reader.rewind().unwrap();
    let rest = reader.read_view(None);
    assert_eq!((rest.as_ptr(), rest.len()), (buffer.as_ptr(), 1000));
    Ok(())
}

// BUF-17
fn an_empty_buffer_reads_as_nothing() -> Result<()> {
    let buffer = DeviceBuffer::zeroed(0)?;
    let mut reader = buffer.reader();
    reader.rewind().unwrap();
    assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), 0);
    assert!(reader.read_view(None).is_empty());
    assert_eq!(reader.stream_position().unwrap(), 0);
    Ok(())
}
