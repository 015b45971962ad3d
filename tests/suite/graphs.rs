//! Capture and replay.

use crate::{
    common::{LEN, buffers, fill, gather, increment},
    harness::{alone, assert_fails, fault, tests},
};
use ironwarp::{Error, Graph, Result, prelude::*};
use std::{panic::catch_unwind, thread as host};

tests![
    a_replay_repeats_what_capture_did_not_run,
    a_graph_keeps_its_buffers_and_values,
    a_replay_is_ordered_with_other_streams,
    replays_from_many_threads_take_turns,
    a_fault_is_reported_in_every_replay,
    what_cannot_be_repeated_is_refused,
    a_graph_stays_on_its_device: TwoDevices,
    replay_a_message: Parent,
    every_replay_prints,
];

/// Each replay adds 1 to `counts`, through a buffer that only the graph holds.
fn counter(slowly: bool, counts: &mut DeviceBuffer<u32>) -> Result<Graph> {
    Graph::capture(|| {
        let mut next = DeviceBuffer::unspecified(LEN)?;
        increment(&Stream::new()?, slowly, counts, &mut next)?;
        counts.copy_from(&next, &Stream::current()?)
    })
}

fn a_replay_repeats_what_capture_did_not_run() -> Result<()> {
    let ([mut counts, ..], stream) = (buffers()?, Stream::new()?);
    let graph = counter(false, &mut counts)?;
    assert_eq!(counts.to_vec()?, [0; LEN]);
    (0..5).try_for_each(|_| graph.launch(&stream))?;
    assert_eq!(counts.to_vec()?, [5; LEN]);
    Graph::capture(|| Ok(()))?.launch(&stream)
}

fn a_graph_keeps_its_buffers_and_values() -> Result<()> {
    let ([mut out, ..], stream) = (buffers()?, Stream::new()?);
    let (mut doubles, input) = (DeviceBuffer::zeroed(5)?, DeviceBuffer::from_slice(&[7; 2])?);
    let graph = Graph::capture(|| {
        (0..3).try_for_each(|i| launch!(fill[1, 1](i as u32 + 1, &mut out.slice_mut(i..=i))))?;
        let mut zeros = DeviceBuffer::zeroed(1)?;
        increment(&stream, false, &zeros, &mut out.slice_mut(3..4))?;
        zeros.fill(40, &stream)?;
        out.slice_mut(4..6).copy_from(&input, &stream)?;
        doubles.fill(1.5_f64, &stream)
    })?;
    drop(input);
    let _successor = DeviceBuffer::from_slice(&[99_u32; 2])?;
    for _ in 0..2 {
        out.fill(0, &stream)?;
        graph.launch(&stream)?;
        assert_eq!(out.slice(..7).to_vec()?, [1, 2, 3, 1, 7, 7, 0]);
    }
    assert_eq!(doubles.to_vec()?, [1.5; 5]);
    Ok(())
}

fn a_replay_is_ordered_with_other_streams() -> Result<()> {
    let [a, mut counts, mut c] = buffers()?;
    let graph = counter(true, &mut counts)?;
    increment(&Stream::new()?, true, &a, &mut counts)?;
    graph.launch(&Stream::new()?)?;
    graph.launch(&Stream::new()?)?;
    drop(graph);
    increment(&Stream::new()?, false, &counts, &mut c)?;
    assert_eq!(c.to_vec()?, [4; LEN]);
    Ok(())
}

/// A replay borrows nothing, so only the runtime keeps these apart.
fn replays_from_many_threads_take_turns() -> Result<()> {
    let [mut counts, ..] = buffers()?;
    let graphs = [counter(false, &mut counts)?, counter(false, &mut counts)?];
    host::scope(|scope| {
        for graph in graphs.iter().cycle().take(4) {
            scope.spawn(|| {
                (0..200).for_each(|_| graph.launch(&Stream::current().unwrap()).unwrap())
            });
        }
    });
    assert_eq!(counts.to_vec()?, [800; LEN]);
    Ok(())
}

fn a_fault_is_reported_in_every_replay() -> Result<()> {
    let ([values, mut out, _], stream) = (buffers()?, Stream::new()?);
    let mut index = DeviceBuffer::from_slice(&[0])?;
    let graph = Graph::capture(|| launch!(gather[1, 1](&values, &index, &mut out.slice_mut(..1))))?;
    for wrong in [100, 200] {
        index.fill(0, &stream)?;
        graph.launch(&stream)?;
        out.to_vec()?;
        index.fill(wrong, &stream)?;
        graph.launch(&stream)?;
        graph.launch(&stream)?;
        let fault = fault(out.to_vec());
        assert!(
            fault.message.ends_with(&wrong.to_string()) && fault.later_failures == 1,
            "{fault}"
        );

        launch!(gather[1, 1, stream](&values, &index, &mut out.slice_mut(..1)))?;
        assert_fails(stream.synchronize(), "gather");
    }
    Ok(())
}

fn what_cannot_be_repeated_is_refused() -> Result<()> {
    let ([mut a, ..], stream) = (buffers()?, Stream::new()?);
    let (mut pinned, graph) = (PinnedBuffer::zeroed(LEN)?, Graph::capture(|| Ok(()))?);
    let captured = Graph::capture(|| {
        let outcomes = [
            a.to_vec().map(drop),
            a.copy_from(&[0; LEN], &stream),
            a.copy_to(&mut pinned, &stream),
            a.ipc_handle().map(drop),
            launch!(fill[1, 1](1_u32, &mut [0])),
            launch!(fill[1, 1](1_u32, &mut pinned.view_mut())),
            ironwarp::synchronize(),
            stream.synchronize(),
            stream.record().map(drop),
            graph.launch(&stream),
            Graph::capture(|| Ok(())).map(drop),
        ];
        for (i, outcome) in outcomes.into_iter().enumerate() {
            assert!(matches!(outcome, Err(Error::Capture { .. })), "{i}: {outcome:?}");
        }
        Ok(())
    })?;
    assert!(format!("{captured:?}").contains("operations: 0"), "{captured:?}");

    // However a capture ends, later work runs.
    assert!(Graph::capture(ironwarp::synchronize).is_err());
    assert!(
        catch_unwind(|| drop(Graph::capture(|| std::panic::resume_unwind(Box::new(()))))).is_err()
    );
    a.fill(3, &stream)?;
    assert_eq!(a.to_vec()?, [3; LEN]);
    Ok(())
}

fn a_graph_stays_on_its_device() -> Result<()> {
    let other = ironwarp::gpu(1)?;
    let ([mut there, ..], stream) = (other.scope(buffers)?, other.scope(Stream::new)?);
    assert_fails(Graph::capture(|| there.fill(1, &stream)), "work on device 1");
    assert_fails(Graph::capture(|| Ok(()))?.launch(&stream), "a graph on device 0");
    Ok(())
}

fn replay_a_message() -> Result<()> {
    #[kernel]
    fn greet() {
        println!("hello");
    }
    let (graph, stream) = (Graph::capture(|| launch!(greet[1, 1]()))?, Stream::new()?);
    for round in 0..2 {
        println!("{round}");
        graph.launch(&stream)?;
        stream.synchronize()?;
    }
    Ok(())
}

fn every_replay_prints() -> Result<()> {
    assert_eq!(alone("replay_a_message", &[])?, "0\nhello\n1\nhello\n");
    Ok(())
}
