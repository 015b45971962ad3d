//! DLPack, against structures written out from its C header.

use crate::{
    common::{LEN, buffers, fill, gather, increment},
    harness::{assert_fails, fault, is_on_cpu, tests},
};
use ironwarp::{
    Error, Result, TensorError,
    arrow::{DeviceArray, arrow_array::types::UInt32Type},
    dlpack::{DLManagedTensor, DLManagedTensorVersioned, Tensor},
    prelude::*,
};
use std::{
    ptr::{self, NonNull},
    sync::atomic::{AtomicU32, Ordering::SeqCst},
};

tests![
    a_tensor_is_used_in_place_and_deleted_once,
    each_mismatch_is_named,
    a_tensor_on_a_stream_is_deleted_after_its_work_with_no_wait: Ptx,
    an_export_describes_its_elements_and_outlasts_them,
    exported_memory_is_not_reused,
    host_memory_is_for_the_simulator_alone,
];

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    deletions: *const AtomicU32,
    deleter: extern "C" fn(&Versioned),
    flags: u64,
    data: *const f32,
    device: [i32; 2],
    rank: i32,
    dtype: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

impl Versioned {
    /// A 2 by 3 tensor of `f32`, after the first at `data`. It must not outlast the count of its deletions.
    fn new(data: *const f32, deletions: &AtomicU32) -> Self {
        extern "C" fn delete(tensor: &Versioned) {
            // SAFETY: it outlasts the tensor.
            unsafe { &*tensor.deletions }.fetch_add(1, SeqCst);
        }
        Self {
            version: [1, 2],
            deletions,
            deleter: delete,
            flags: 0,
            data,
            device: [2, 0],
            rank: 2,
            dtype: [2, 32, 1, 0],
            shape: const { &[2, 3] }.as_ptr(),
            strides: const { &[3, 1] }.as_ptr(),
            byte_offset: 4,
        }
    }
}

/// Gives `body` such a tensor, and checks that it is deleted once.
fn with_tensor<R>(
    data: *const f32,
    edit: impl FnOnce(&mut Versioned),
    body: impl FnOnce(Tensor) -> Result<R>,
) -> Result<R> {
    let deletions = AtomicU32::new(0);
    let mut raw = Versioned::new(data, &deletions);
    edit(&mut raw);
    // SAFETY: it has that layout.
    let tensor =
        unsafe { Tensor::from_raw(NonNull::from(&mut raw).cast::<DLManagedTensorVersioned>()) };
    let outcome = tensor.inspect(|_| assert_eq!(deletions.load(SeqCst), 0)).and_then(body);
    assert_eq!(deletions.load(SeqCst), 1);
    outcome
}

fn fill_with_sevens(mut tensor: Tensor) -> Result<()> {
    launch!(fill[1, 4](7.0_f32, &mut tensor.view_mut::<f32>()?))
}

fn a_tensor_is_used_in_place_and_deleted_once() -> Result<()> {
    let buffer = DeviceBuffer::from_slice(&[1.0_f32; 8])?;
    with_tensor(buffer.as_ptr(), |it| it.strides = ptr::null(), fill_with_sevens)?;
    assert_eq!(buffer.to_vec()?, [1.0, 7.0, 7.0, 7.0, 7.0, 7.0, 7.0, 1.0]);
    let shape = |edit| {
        with_tensor(buffer.as_ptr(), edit, |it| Ok((it.shape().to_vec(), it.view::<f32>()?.len())))
    };
    let edits: [fn(&mut Versioned); 3] = [
        |it| (it.shape, it.strides) = (const { &[1, 3] }.as_ptr(), const { &[99, 1] }.as_ptr()),
        |it| (it.shape, it.data) = (const { &[0, 5] }.as_ptr(), ptr::null()),
        |it| (it.rank, it.shape) = (0, ptr::null()),
    ];
    assert_eq!(
        edits.map(shape).map(Result::unwrap),
        [(vec![1, 3], 3), (vec![0, 5], 0), (vec![], 1)]
    );
    Ok(())
}

fn a_tensor_on_a_stream_is_deleted_after_its_work_with_no_wait() -> Result<()> {
    // Alone, as another test may wait for the whole device.
    crate::harness::isolated(&[], || {
        let (theirs, other, [zeros, mut memory, mut seen]) =
            (Stream::new()?, Stream::new()?, buffers()?);
        [&theirs, &other].iter().try_for_each(|it| increment(it, false, &zeros, &mut seen))?;
        let deletions = AtomicU32::new(0);
        let shape = const { &[LEN as i64] }.as_ptr();
        let base = Versioned::new(memory.as_mut_ptr().cast(), &deletions);
        let mut raw = Versioned {
            rank: 1,
            dtype: [1, 32, 1, 0],
            shape,
            strides: ptr::null(),
            byte_offset: 0,
            ..base
        };
        // SAFETY: it has that layout.
        let mut tensor = unsafe {
            Tensor::from_raw_on(NonNull::from(&mut raw).cast::<DLManagedTensorVersioned>(), &theirs)
        }?;
        for _ in 0..4 {
            increment(&other, true, &zeros, &mut tensor.view_mut()?)?;
        }
        drop(tensor);
        let after = theirs.record()?;
        assert!(!after.is_complete()? && deletions.load(SeqCst) == 0);
        after.synchronize()?;
        assert_eq!(memory.to_vec()?, [1; LEN]);
        let is_deleted = |_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            deletions.load(SeqCst) == 1
        };
        assert!((0..500).any(is_deleted));
        Ok(())
    })
}

fn each_mismatch_is_named() -> Result<()> {
    type Edit = fn(&mut Versioned);
    let buffer = DeviceBuffer::from_slice(&[1.0_f32; 8])?;
    let cases: [(Edit, &str); 11] = [
        (|it| it.data = ptr::null(), "no memory"),
        (|it| it.dtype = [0, 32, 1, 0], "the element type is int32, and must be float32"),
        (|it| it.dtype = [2, 16, 2, 0], "is float16x2"),
        (|it| it.device = [10, 0], "the data is on device 0 of type 10"),
        (|it| it.device = [2, 77], "the data is on CUDA device 77"),
        (|it| it.byte_offset = 2, "must be aligned to 4 bytes"),
        (|it| it.strides = const { &[1, 2] }.as_ptr(), "the strides are [1, 2]"),
        (|it| it.flags = 1, "read-only"),
        (|it| it.version = [2, 0], "DLPack 2.0"),
        (|it| it.shape = const { &[-2, 3] }.as_ptr(), "negative"),
        (|it| it.shape = const { &[i64::MAX, 3] }.as_ptr(), "overflows"),
    ];
    for (edit, text) in cases {
        assert!(matches!(
            assert_fails(with_tensor(buffer.as_ptr(), edit, fill_with_sevens), text),
            Error::Tensor(_)
        ));
    }
    assert_fails(
        with_tensor(buffer.as_ptr(), |it| it.byte_offset = 12, fill_with_sevens),
        "past the end",
    );
    let rank = with_tensor(buffer.as_ptr(), |_| {}, |it| it.shaped::<f32, 3>().map(drop));
    assert!(
        matches!(rank, Err(Error::Tensor(it)) if matches!(*it, TensorError::Rank { expected: 3, found: 2, .. }))
    );
    assert_eq!(buffer.to_vec()?, [1.0; 8]);
    Ok(())
}

fn an_export_describes_its_elements_and_outlasts_them() -> Result<()> {
    let mut buffer = DeviceBuffer::from_slice(&[1_u32, 2, 3, 4, 5, 6])?;
    let versioned = buffer.shaped([3, 2])?.to_dlpack::<DLManagedTensorVersioned>()?;
    let legacy = buffer.slice_mut(2..).shaped_mut([4])?.to_dlpack::<DLManagedTensor>()?;
    // SAFETY: it has that layout, and two axes.
    let (raw, [shape, strides]) = unsafe {
        let raw = versioned.cast::<Versioned>().as_ref();
        (raw, [raw.shape, raw.strides].map(|it| *it.cast::<[i64; 2]>()))
    };
    let device = if is_on_cpu(buffer.gpu()) { [1, 0] } else { [2, 0] };
    assert_eq!(
        (raw.version[0], raw.flags, raw.device, raw.dtype, shape, strides),
        (1, 1, device, [1, 32, 1, 0], [3, 2], [2, 1])
    );
    assert_eq!(raw.data.cast(), buffer.as_ptr());
    // This kind cannot be read-only, so a shared borrow gives a copy.
    // SAFETY: nothing else has it.
    let mut copy =
        unsafe { Tensor::from_raw(buffer.shaped([6])?.to_dlpack::<DLManagedTensor>()?) }?;
    copy.view_mut()?.fill(9_u32, &Stream::new()?)?;
    drop((buffer, DeviceBuffer::<u32>::zeroed(6)?));

    // SAFETY: nothing else has them.
    let (whole, mut part) = unsafe { (Tensor::from_raw(versioned)?, Tensor::from_raw(legacy)?) };
    part.view_mut()?.fill(0_u32, &Stream::new()?)?;
    assert_eq!(whole.view::<u32>()?.to_vec()?, [1, 2, 0, 0, 0, 0]);

    let mut spoilt = DeviceBuffer::zeroed(1)?;
    launch!(gather[1, 1](&DeviceBuffer::zeroed(0)?, &DeviceBuffer::zeroed(1)?, &mut spoilt))?;
    assert_eq!(fault(spoilt.shaped([1])?.to_dlpack::<DLManagedTensor>()).kernel, "gather");
    Ok(())
}

/// A consumer may call the deleter while its own work is still queued.
fn exported_memory_is_not_reused() -> Result<()> {
    crate::harness::isolated(&[], || {
        let [buffer, column] = [DeviceBuffer::<u32>::zeroed(6)?, DeviceBuffer::zeroed(6)?];
        let (gpu, exported) =
            (buffer.gpu(), buffer.shaped([6])?.to_dlpack::<DLManagedTensorVersioned>()?);
        // SAFETY: nothing else has it.
        drop((unsafe { Tensor::from_raw(exported) }?, buffer));
        DeviceArray::from_buffer::<UInt32Type>(column).export()?;
        assert_eq!(gpu.memory()?.cached, 0);
        drop(DeviceBuffer::<u32>::zeroed(6)?);
        assert_ne!(gpu.memory()?.cached, 0);
        Ok(())
    })
}

fn host_memory_is_for_the_simulator_alone() -> Result<()> {
    let mut values = [0.0_f32; 7];
    let start = values.as_mut_ptr();
    let run = || with_tensor(start, |it| it.device = [1, 0], fill_with_sevens);
    if !is_on_cpu(ironwarp::gpus()?.current()) {
        assert_fails(run(), "the data is on the CPU");
    }
    ironwarp::simulator()?.scope(run)?;
    assert_eq!(values[..2], [0.0, 7.0]);
    Ok(())
}
