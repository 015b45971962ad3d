//! Work in a graph that another library captures and replays.
//!
//! Each test runs alone. A capture and another thread's use of cudarc spoil each other, and any thread's wait may
//! collect a replay's failure.

use crate::{
    common::{LEN, buffers, gather, increment},
    harness::{assert_fails, fault, isolated, tests},
};
use ironwarp::{__private::NeighboursGraph, Graph, Result, prelude::*};

tests![
    replays_take_turns_with_other_work: Ptx,
    a_graph_keeps_its_memory_until_it_is_destroyed: Ptx,
    a_failed_replay_is_reported_and_poisons_until_a_retry: Ptx,
    a_failed_replay_does_not_hide_or_cause_another_failure: Ptx,
    poison_passes_through_a_replay: Ptx,
    poison_passes_from_graph_to_graph: Ptx,
    a_first_launch_may_need_a_stack_or_the_whole_grid: Ptx,
    each_refusal_leaves_the_capture_valid: Ptx,
];

fn replays_take_turns_with_other_work() -> Result<()> {
    isolated(&[], || {
        let ([captured, replaying, other], [zeros, mut a, mut b]) =
            ([(); 3].map(|()| Stream::new().unwrap()), buffers()?);
        let graph = NeighboursGraph::capture(&captured, || {
            let mut scratch = DeviceBuffer::zeroed(LEN)?;
            increment(&captured, true, &a, &mut scratch)?;
            b.copy_from(&scratch, &captured)
        })?;
        assert_eq!(b.to_vec()?, [0; LEN]);
        for round in 0..3 {
            increment(&other, true, if round == 0 { &zeros } else { &b }, &mut a)?;
            graph.replay(&replaying)?;
        }
        assert_eq!(b.to_vec()?, [6; LEN]);
        Ok(())
    })
}

fn a_graph_keeps_its_memory_until_it_is_destroyed() -> Result<()> {
    isolated(&[], || {
        let (stream, mut out) = (Stream::new()?, DeviceBuffer::zeroed(LEN)?);
        let in_use = || stream.synchronize().and(stream.gpu().memory()).map(|it| it.in_use);
        let (before, fives) = (in_use()?, DeviceBuffer::from_slice(&[5; LEN])?);
        let graph =
            NeighboursGraph::capture(&stream, || increment(&stream, false, &fives, &mut out))?;
        drop(fives);
        drop(DeviceBuffer::from_slice(&[9_u32; LEN])?);
        graph.replay(&stream)?;
        assert_eq!(out.to_vec()?, [6; LEN]);
        assert!(in_use()? > before);
        drop(graph);
        // The driver says so from a thread of its own.
        let is_freed = (0..500).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            in_use().is_ok_and(|now| now == before)
        });
        assert!(is_freed);
        Ok(())
    })
}

fn a_failed_replay_is_reported_and_poisons_until_a_retry() -> Result<()> {
    isolated(&[], || {
        let (stream, [values, mut out, mut derived]) = (Stream::new()?, buffers()?);
        let mut indices = DeviceBuffer::zeroed(LEN)?;
        let graph = NeighboursGraph::capture(
            &stream,
            || launch!(gather[1, LEN](&values, &indices, &mut out)),
        )?;
        for far in [100, 200] {
            indices.fill(far, &stream)?;
            graph.replay(&stream)?;
            increment(&Stream::new()?, false, &out, &mut derived)?;
            assert!(
                fault(ironwarp::synchronize()).message.ends_with(&format!("the index is {far}"))
            );
            stream.synchronize()?;
            for spoilt in [&out, &derived, &out] {
                assert_eq!(fault(spoilt.to_vec()).kernel, "gather");
            }
            assert_eq!(values.to_vec()?, [0; LEN]);

            indices.fill(1, &stream)?;
            graph.replay(&stream)?;
            assert_eq!(out.to_vec()?, [0; LEN]);
        }
        // A retry does not count until the program has been told.
        for index in [100, 1] {
            indices.fill(index, &stream).and(graph.replay(&stream))?;
        }
        assert_eq!(fault(stream.synchronize()).kernel, "gather");
        assert_eq!(fault(out.to_vec()).kernel, "gather");
        Ok(())
    })
}

fn a_failed_replay_does_not_hide_or_cause_another_failure() -> Result<()> {
    isolated(&[], || {
        let (stream, [values, mut out, mut other]) = (Stream::new()?, buffers()?);
        let far = DeviceBuffer::from_slice(&[LEN; LEN])?;
        NeighboursGraph::capture(&stream, || launch!(gather[1, LEN](&values, &far, &mut out)))?
            .replay(&stream)?;
        fault(stream.synchronize());
        // The graph has gone, so a new stream may get what it used.
        for stream in [&stream, &Stream::new()?, &Stream::new()?] {
            increment(stream, false, &values, &mut other).and(stream.synchronize())?;
            fault(
                launch!(gather[1, LEN, stream](&values, &far, &mut other))
                    .and(stream.synchronize()),
            );
        }
        Ok(())
    })
}

fn poison_passes_through_a_replay() -> Result<()> {
    isolated(&[], || {
        let (stream, [values, mut input, mut out]) = (Stream::new()?, buffers()?);
        let graph =
            NeighboursGraph::capture(&stream, || increment(&stream, false, &input, &mut out))?;
        launch!(gather[1, LEN](&values, &DeviceBuffer::from_slice(&[LEN; LEN])?, &mut input))?;
        assert_eq!(out.to_vec()?, [0; LEN]);
        graph.replay(&stream)?;
        input.clear_poison();
        assert_eq!(fault(out.to_vec()).kernel, "gather");
        Ok(())
    })
}

fn poison_passes_from_graph_to_graph() -> Result<()> {
    isolated(&[], || {
        let (stream, [mut first, mut second, mut third]) = (Stream::new()?, buffers()?);
        let (values, far) = (DeviceBuffer::zeroed(1)?, DeviceBuffer::from_slice(&[1; LEN])?);
        let graphs = [
            NeighboursGraph::capture(
                &stream,
                || launch!(gather[1, LEN](&values, &far, &mut first)),
            )?,
            NeighboursGraph::capture(&stream, || increment(&stream, false, &first, &mut second))?,
            NeighboursGraph::capture(&stream, || increment(&stream, false, &second, &mut third))?,
        ];
        graphs.iter().try_for_each(|graph| graph.replay(&stream))?;
        assert_eq!(fault(third.to_vec()).kernel, "gather");
        Ok(())
    })
}

fn a_first_launch_may_need_a_stack_or_the_whole_grid() -> Result<()> {
    fn fibonacci(n: u32) -> u32 {
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }
    #[kernel]
    fn recurse(out: Out<u32>) {
        out.each().for_each(|(i, out)| *out = fibonacci(i as u32 + 9));
    }
    #[kernel]
    fn swap(pair: &[Slot<u32>]) {
        let other = pair[1 - thread::index()].get();
        thread::sync_grid();
        pair[thread::index()].set(other);
    }
    isolated(&[], || {
        let (stream, mut pair) = (Stream::new()?, DeviceBuffer::zeroed(2)?);
        let graph = NeighboursGraph::capture(&stream, || {
            launch!(recurse[1, 2](&mut pair))?;
            launch!(swap[2, 1](&mut pair))
        })?;
        graph.replay(&stream).and(graph.replay(&stream))?;
        assert_eq!(pair.to_vec()?, [55, 34]);
        Ok(())
    })
}

#[kernel]
fn talk() {
    println!("hello");
}

#[kernel]
fn allocate(out: Out<u32>) {
    out.each().for_each(|(i, out)| *out = std::hint::black_box(vec![1_u32; i]).len() as u32);
}

fn each_refusal_leaves_the_capture_valid() -> Result<()> {
    isolated(&[], || {
        let (stream, other, [zeros, mut out, mut spare]) =
            (Stream::new()?, Stream::new()?, buffers()?);
        let (ours, event) = (Graph::capture(|| spare.fill(1, &stream))?, other.record()?);
        let (mut pinned, mut flags) =
            (PinnedBuffer::<u32>::zeroed(LEN)?, DeviceBuffer::from_slice(&[false])?);
        let graph = NeighboursGraph::capture(&stream, || {
            increment(&stream, false, &zeros, &mut out)?;
            let refusals = [
                (stream.synchronize(), "wait"),
                (stream.record().map(drop), "record an event"),
                (stream.wait_for(&event), "wait for another stream"),
                (zeros.to_vec().map(drop), "cannot"),
                (other.scope(|| out.to_vec()).map(drop), "outside the graph"),
                (increment(&stream, false, &[0; LEN], &mut spare), "copy to or from the host"),
                (out.copy_to(&mut pinned, &stream), "pinned or managed"),
                (flags.fill(true, &stream), "not valid for any bits"),
                (ours.launch(&stream), "replay a graph"),
                (launch!(talk[1, 1]()), "prints"),
                (launch!(allocate(&mut spare)), "allocates"),
            ];
            for (outcome, text) in refusals {
                assert!(matches!(assert_fails(outcome, text), ironwarp::Error::Capture { .. }));
            }
            Ok(())
        })?;
        graph.replay(&stream)?;
        assert_eq!(out.to_vec()?, [1; LEN]);
        Ok(())
    })
}
