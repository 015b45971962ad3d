//! cudarc's slices and streams. A slow kernel on one side shows whether the other waits for it.

use crate::{
    common::{LEN, buffers, gather, increment},
    harness::{assert_fails, fault, isolated, tests},
};
use cudarc::driver::{CudaContext, CudaStream, DevicePtr, sys};
use ironwarp::{
    Graph, Result,
    cudarc::{lend, lend_mut, scope, with_view, with_view_mut},
    dlpack::DLManagedTensorVersioned,
    prelude::*,
};

tests![
    a_lent_buffer_is_ordered_both_ways: Gpu,
    a_slice_can_be_taken_over_or_borrowed: Gpu,
    a_loan_reports_a_panic_and_then_ends: Gpu,
    poisoned_memory_is_not_lent: Gpu,
    a_scope_does_not_wait_and_its_slices_may_be_dropped: Gpu,
    a_slice_outlasts_its_readers_on_every_stream: Gpu,
    the_next_scope_reports_a_panic: Gpu,
    a_scope_joins_cudarcs_capture: Gpu,
    streams_go_both_ways: Gpu,
    only_a_gpus_memory_is_lent: Gpu,
];

fn a_lent_buffer_is_ordered_both_ways() -> Result<()> {
    let (context, ours, [zeros, mut a, mut b]) = (CudaContext::new(0)?, Stream::new()?, buffers()?);
    let (theirs, another) = (context.new_stream()?, context.new_stream()?);
    for (round, user) in [(1, &theirs), (3, &another)] {
        increment(&ours, true, if round == 1 { &zeros } else { &b }, &mut a)?;
        let (from, mut to) = (lend(&a, &theirs)?, lend_mut(&mut b, &theirs)?);
        assert_eq!(from.device_ptr(&theirs).0, a.as_ptr() as u64);
        user.memcpy_dtod(&from, &mut to)?;
        drop((from, to));
        increment(&ours, false, &b, &mut a)?;
        b.copy_from(&a, &ours)?;
        assert_eq!(b.to_vec()?, [round + 1; LEN]);
    }
    Ok(())
}

fn a_slice_can_be_taken_over_or_borrowed() -> Result<()> {
    let (theirs, [zeros, mut ones, _]) = (CudaContext::new(0)?.new_stream()?, buffers()?);
    let (mut first, mut second) =
        (theirs.alloc_zeros::<u32>(LEN)?, theirs.alloc_zeros::<u32>(LEN + 1)?);
    increment(&Stream::new()?, true, &zeros, &mut ones)?;
    theirs.memcpy_dtod(&lend(&ones, &theirs)?, &mut first)?;
    with_view(&first, |from| {
        with_view_mut(&mut second.slice_mut(1..), |mut to| {
            increment(&Stream::new()?, true, &from, &mut to)
        })
    })?;
    assert_eq!(theirs.clone_dtoh(&second)?, [&[0][..], &[2; LEN]].concat());

    let address = second.device_ptr(&theirs).0;
    let buffer = DeviceBuffer::from_cudarc(second).map_err(|(error, _)| error)?;
    assert_eq!(
        (buffer.as_ptr() as u64, buffer.reduce(0, u32::wrapping_add)?),
        (address, 2 * LEN as u32)
    );
    Ok(())
}

fn a_loan_reports_a_panic_and_then_ends() -> Result<()> {
    let (theirs, [zeros, ..]) = (CudaContext::new(0)?.default_stream(), buffers()?);
    let (mut slice, ours, far) =
        (theirs.alloc_zeros::<u32>(LEN)?, Stream::new()?, DeviceBuffer::from_slice(&[LEN; LEN])?);
    assert_eq!(
        fault(with_view_mut(&mut slice, |mut to| launch!(gather[1, LEN](&zeros, &far, &mut to))))
            .kernel,
        "gather"
    );
    let graph = with_view_mut(&mut slice, |mut to| {
        Graph::capture(|| increment(&ours, false, &zeros, &mut to))
    })?;
    assert_fails(graph.launch(&ours), "it was only borrowed");
    let export =
        with_view(&slice, |view| view.shaped([LEN])?.to_dlpack::<DLManagedTensorVersioned>());
    assert_fails(export, "it is only borrowed");
    Ok(())
}

fn poisoned_memory_is_not_lent() -> Result<()> {
    let (theirs, [zeros, mut out, _]) = (CudaContext::new(0)?.default_stream(), buffers()?);
    launch!(gather[1, LEN](&zeros, &DeviceBuffer::from_slice(&[LEN; LEN])?, &mut out))?;
    assert_eq!(fault(lend(&out, &theirs)).kernel, "gather");
    out.clear_poison();
    lend(&out, &theirs).map(drop)
}

/// The per-thread stream takes another path, and a second stream makes cudarc track its slices' uses.
fn a_scope_does_not_wait_and_its_slices_may_be_dropped() -> Result<()> {
    isolated(&[], || {
        let (context, other, _) = (CudaContext::new(0)?, Stream::new()?, buffers()?);
        for theirs in [context.default_stream(), context.per_thread_stream(), context.new_stream()?]
        {
            for is_first in [true, false] {
                let (from, mut middle) =
                    (theirs.clone_htod(&[4_u32; LEN])?, theirs.alloc_zeros::<u32>(LEN)?);
                let mut to = theirs.alloc_zeros::<u32>(LEN)?;
                scope(&theirs, |scope| {
                    let mut middle = scope.view_mut(&mut middle)?;
                    increment(&Stream::current()?, true, &scope.view(&from)?, &mut middle)?;
                    increment(&other, true, &middle, &mut scope.view_mut(&mut to)?)
                })?;
                drop((from, middle));
                let mut rubbish = [theirs.alloc_zeros::<u32>(LEN)?, theirs.alloc_zeros(LEN)?];
                rubbish.iter_mut().try_for_each(|it| theirs.memset_zeros(it))?;
                // A stream's first launch makes what it needs, which may wait.
                assert!(is_first || !theirs.record_event(None)?.is_complete());
                assert_eq!(theirs.clone_dtoh(&to)?, [6; LEN]);
            }
        }
        Ok(())
    })
}

fn a_slice_outlasts_its_readers_on_every_stream() -> Result<()> {
    let (context, [mut slow, mut quick, _]) = (CudaContext::new(0)?, buffers()?);
    let (home, first, second) =
        (context.new_stream()?, context.new_stream()?, context.new_stream()?);
    for _ in 0..2 {
        let fours = home.clone_htod(&[4_u32; LEN])?;
        scope(&first, |it| increment(&Stream::current()?, true, &it.view(&fours)?, &mut slow))?;
        scope(&second, |it| increment(&Stream::current()?, false, &it.view(&fours)?, &mut quick))?;
        drop(fours);
        let _reused = home.alloc_zeros::<u32>(LEN)?;
        assert_eq!([slow.to_vec()?, quick.to_vec()?], [[5; LEN]; 2]);
    }
    Ok(())
}

fn the_next_scope_reports_a_panic() -> Result<()> {
    isolated(&[], || {
        let (theirs, [zeros, ..]) = (CudaContext::new(0)?.default_stream(), buffers()?);
        let (far, mut slice) = (theirs.clone_htod(&[LEN; LEN])?, theirs.alloc_zeros::<u32>(LEN)?);
        scope(
            &theirs,
            |it| launch!(gather[1, LEN](&zeros, &it.view(&far)?, &mut it.view_mut(&mut slice)?)),
        )?;
        theirs.synchronize()?;
        assert_eq!(fault(scope(&theirs, |_| Ok(()))).kernel, "gather");
        scope(&theirs, |_| Ok(())).and(ironwarp::synchronize())?;

        let fail = || {
            scope(
                &theirs,
                |it| launch!(gather[1, LEN](&zeros, &it.view(&far)?, &mut it.view_mut(&mut slice)?)),
            )
        };
        std::thread::scope(|threads| threads.spawn(fail).join().unwrap())?;
        assert_eq!(fault(ironwarp::synchronize()).kernel, "gather");
        ironwarp::synchronize()
    })
}

fn a_scope_joins_cudarcs_capture() -> Result<()> {
    isolated(&[], || {
        let context = CudaContext::new(0)?;
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let begin = |stream: &CudaStream| {
            stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)
        };
        let tracked = context.new_stream()?;
        begin(&tracked)?;
        assert_fails(scope(&tracked, |_| Ok(())), "disable_event_tracking");
        tracked.end_capture(flags)?;

        // SAFETY: each slice is used on one stream.
        unsafe { context.disable_event_tracking() };
        for theirs in [tracked, context.per_thread_stream()] {
            let (mut indices, mut to) =
                (theirs.alloc_zeros::<usize>(LEN)?, theirs.alloc_zeros::<u32>(LEN)?);
            begin(&theirs)?;
            let zeros = theirs.alloc_zeros::<u32>(LEN)?;
            scope(&theirs, |scope| {
                let ones = scope.view(&zeros)?.map(|zero| zero + 1)?;
                launch!(gather[1, LEN](&ones, &scope.view(&indices)?, &mut scope.view_mut(&mut to)?))
            })?;
            drop(zeros);
            let graph = theirs.end_capture(flags)?.unwrap();
            graph.launch()?;
            assert_eq!(theirs.clone_dtoh(&to)?, [1; LEN]);
            theirs.memcpy_htod(&[LEN; LEN], &mut indices)?;
            graph.launch().and(theirs.synchronize())?;
            assert_eq!(fault(scope(&theirs, |_| Ok(()))).kernel, "gather");
        }
        Ok(())
    })
}

fn streams_go_both_ways() -> Result<()> {
    let (context, ours) = (CudaContext::new(0)?, Stream::new()?);
    let (theirs, raw) = (ours.to_cudarc(&context)?, ours.as_raw());
    drop(ours);
    assert_eq!(theirs.clone_dtoh(&theirs.clone_htod(&[5_u8])?)?, [5]);
    assert_eq!(Stream::from_cudarc(&theirs)?.as_raw(), raw);
    assert_fails(Stream::from_cudarc(&context.per_thread_stream()), "per-thread stream");
    Ok(())
}

fn only_a_gpus_memory_is_lent() -> Result<()> {
    let theirs = CudaContext::new(0)?.default_stream();
    assert_fails(lend(&[1_u8], &theirs), "the data is on the host, and must be on a GPU");
    assert_fails(lend(&PinnedBuffer::<u8>::zeroed(1)?.view(), &theirs), "must be on a GPU alone");
    let simulated = ironwarp::simulator()?.scope(|| DeviceBuffer::<u8>::zeroed(1))?;
    assert_fails(lend(&simulated, &theirs), "on the simulator");
    Ok(())
}
