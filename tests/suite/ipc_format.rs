//! A handle's bytes: what is kept for later releases, and what is refused.

use crate::{
    allocator,
    common::series,
    harness::{assert_fails, tests},
    ipc::{open, receive, send, unhex},
};
use ironwarp::{Error, IpcError, Result, prelude::*};
use serde::{
    Deserialize,
    de::value::{self, SeqDeserializer},
};

tests![
    version_1_still_reads,
    every_prefix_is_truncated,
    every_flipped_bit_is_noticed,
    a_newer_version_is_named,
    any_body_is_read_exactly_or_refused,
    another_element_type_is_refused,
    open_a_lie: Parent,
    a_range_outside_the_allocation_is_refused,
    a_format_may_give_the_bytes_as_numbers,
];

/// Elements 3 to 7 of a simulator's buffer of `u32`.
const VERSION_1: &str = "\
    495749480100a0000300000000000000753332040000000000000004000000000000000c0000000000000005\
    000000000000005c1d0e7a9b3f4a62b1d8c04e77f2a913fcffffef000000009210000040e201000000000069\
    726f6e776172702073696d200000000169726f6e776172702073696d20763100921000000000000003000000\
    0000000088796a5b4c3d2e1f0000000000000000000000000000000000000000000000000bc43c7d";

/// Where a handle for `u32` has its offset, which its length follows.
const OFFSET_AT: usize = 8 + 8 + "u32".len() + 16;

/// Parses, and checks that it took no more memory than a handle could need.
fn parse(bytes: &[u8]) -> Result<IpcHandle<u32>, IpcError> {
    let (outcome, requested) = allocator::requested(|| IpcHandle::from_bytes(bytes));
    assert!(requested < 2048, "{requested} bytes for {bytes:?}");
    outcome.map_err(|error| match error {
        Error::Ipc(error) => error,
        other => panic!("{other}"),
    })
}

/// A handle that `edit` has changed, with its size and checksum made right again.
fn forge(bytes: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = bytes[..bytes.len() - 4].to_vec();
    edit(&mut bytes);
    let size = bytes.len() as u16 - 8;
    bytes[6..8].copy_from_slice(&size.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn version_1_still_reads() -> Result<()> {
    let handle = parse(&unhex(VERSION_1))?;
    assert_eq!((handle.len(), handle.device().to_bytes()), (5, *b"ironwarp sim \0\0\0"));
    assert!(format!("{handle:?}").contains("offset: 12"), "{handle:?}");
    assert_eq!(handle.to_bytes(), unhex(VERSION_1));
    assert!(matches!(open(&handle), Err(Error::Ipc(IpcError::ExporterGone))));
    Ok(())
}

fn every_prefix_is_truncated() -> Result<()> {
    let bytes = unhex(VERSION_1);
    (0..bytes.len()).for_each(|len| assert_eq!(parse(&bytes[..len]), Err(IpcError::Truncated)));
    assert_eq!(parse(&[&bytes[..], &[0]].concat()), Err(IpcError::Damaged));
    Ok(())
}

fn every_flipped_bit_is_noticed() -> Result<()> {
    let mut bytes = unhex(VERSION_1);
    for bit in 0..bytes.len() * 8 {
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(matches!(parse(&bytes), Err(IpcError::Damaged | IpcError::Truncated)), "bit {bit}");
        bytes[bit / 8] ^= 1 << (bit % 8);
    }
    Ok(())
}

fn a_newer_version_is_named() -> Result<()> {
    let newer = forge(&unhex(VERSION_1), |bytes| {
        bytes[4] = 2;
        bytes.truncate(20);
    });
    assert!(matches!(parse(&newer), Err(IpcError::Newer { version: 2, .. })));
    Ok(())
}

/// The checksum is right, so these reach the decoder.
fn any_body_is_read_exactly_or_refused() -> Result<()> {
    let (sample, mut random) = (unhex(VERSION_1), series(1).map(|it| (it >> 8) as usize));
    let mut below = |bound: usize| random.next().unwrap() % bound;
    let mut accepted = 0;
    for _ in 0..20_000 {
        let bytes = forge(&sample, |bytes| {
            for _ in 0..=below(4) {
                let at = 8 + below(bytes.len() - 8);
                match below(8) {
                    0 => bytes.truncate(at + 1),
                    1 => bytes.insert(at, below(256) as u8),
                    2 => bytes.iter_mut().skip(at).take(8).for_each(|byte| *byte = 0xff),
                    _ => bytes[at] = below(256) as u8,
                }
            }
        });
        if let Ok(handle) = parse(&bytes) {
            assert_eq!(handle.to_bytes(), bytes);
            accepted += 1;
        }
    }
    assert!((1000..19_000).contains(&accepted), "{accepted}");
    Ok(())
}

fn another_element_type_is_refused() -> Result<()> {
    macro_rules! point {
        ($module:ident, $field:ty) => {
            mod $module {
                #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
                #[repr(C)]
                pub(super) struct Point($field);
            }
        };
    }
    point!(producer, u32);
    point!(consumer, u32);
    point!(wider, u64);

    let outcome = IpcHandle::<f32>::from_bytes(&unhex(VERSION_1));
    assert_fails(outcome, "elements of `u32` (size 4, alignment 4), not `f32`");
    let bytes = DeviceBuffer::<[producer::Point; 2]>::zeroed(1)?.ipc_handle()?.to_bytes();
    IpcHandle::<[consumer::Point; 2]>::from_bytes(&bytes)?;
    let error =
        assert_fails(IpcHandle::<[wider::Point; 2]>::from_bytes(&bytes), "`[Point; 2]` (size 8");
    assert!(matches!(error, Error::Ipc(IpcError::WrongType { .. })));
    Ok(())
}

fn a_range_outside_the_allocation_is_refused() -> Result<()> {
    let handle = DeviceBuffer::<u32>::zeroed(8)?.ipc_handle()?;
    send("open_a_lie", 0, &handle.to_bytes()).map(drop)
}

fn open_a_lie() -> Result<()> {
    receive(|honest| {
        for (offset, len) in [(0, 1_u64 << 40), (1 << 40, 1), (u64::MAX - 3, 2), (1, 1)] {
            let words = [offset, len].map(u64::to_le_bytes);
            let lie =
                forge(honest, |it| it[OFFSET_AT..][..16].copy_from_slice(words.as_flattened()));
            let handle = parse(&lie)?;
            // SAFETY: the exporter waits for this process.
            for outcome in [open(&handle).map(drop), unsafe { handle.open_staged() }.map(drop)] {
                assert!(
                    matches!(outcome, Err(Error::Ipc(IpcError::DoesNotFit { .. }))),
                    "{outcome:?}"
                );
            }
        }
        Ok(())
    })
}

/// As JSON does.
fn a_format_may_give_the_bytes_as_numbers() -> Result<()> {
    let numbers =
        |len| SeqDeserializer::<_, value::Error>::new(unhex(VERSION_1).into_iter().take(len));
    assert_eq!(IpcHandle::deserialize(numbers(usize::MAX)).unwrap(), parse(&unhex(VERSION_1))?);
    assert_fails(IpcHandle::<i32>::deserialize(numbers(usize::MAX)), "not `i32`");
    assert_fails(IpcHandle::<u32>::deserialize(numbers(20)), "truncated");
    Ok(())
}
