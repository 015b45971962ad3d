//! NCCL, with one rank and with several processes on one GPU.

use crate::{
    common::{LEN, buffers, gather, increment},
    harness::{assert_fails, command, tests},
};
use ironwarp::{
    Result,
    cudarc::scope,
    nccl::{Communicator, Id, Reduction},
    prelude::*,
};
use std::{
    env,
    net::TcpListener,
    process::{self, Output, Stdio},
    thread,
    time::Duration,
};

tests![
    one_rank_runs_each_collective_in_order: Nccl,
    the_simulator_says_that_it_has_none: Simulator,
    three_ranks_run_each_call: Nccl,
    ranks_meet_by_an_id: Nccl,
    each_mishap_reaches_every_rank: Nccl,
    a_borrowed_slice_is_not_sent_after_a_panic: Nccl,
    each_call: Parent,
    by_id: Parent,
    mishap: Parent,
];

fn one_rank_runs_each_collective_in_order() -> Result<()> {
    crate::harness::isolated(&[("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1")], || {
        let (id, [zeros, mut part, mut all]) = (Id::new()?, buffers()?);
        assert_fails(Communicator::new(&id, 1, 1), "no rank 1 in a group of 1");
        let (mut group, ours, theirs) =
            (Communicator::new(&id, 0, 1)?, Stream::new()?, Stream::new()?);
        increment(&ours, true, &zeros, &mut part)?;
        group.all_reduce(&mut part, Reduction::Sum, &theirs)?;
        group.broadcast(&mut part, 0, &theirs)?;
        group.all_gather(&part, &mut all, &theirs)?;
        assert_eq!(all.to_vec()?, [1; LEN]);

        assert_fails(
            group.all_gather(&part, &mut all.slice_mut(1..), &theirs),
            "64 elements into 63",
        );
        assert_fails(group.all_reduce(&mut [1.0_f32], Reduction::Max, &theirs), "is on the host");
        assert_fails(group.broadcast(&mut part, 3, &theirs), "no rank 3");
        assert_fails(Communicator::new(&Id([0; 128]), 0, 1), "not from `Id::new`");
        Ok(())
    })
}

fn a_borrowed_slice_is_not_sent_after_a_panic() -> Result<()> {
    crate::harness::isolated(&[("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1")], || {
        let (mut alone, [zeros, mut spare, _]) = (Communicator::from_env()?, buffers()?);
        let theirs = cudarc::driver::CudaContext::new(0)?.default_stream();
        let (far, mut slice) =
            (DeviceBuffer::from_slice(&[LEN; LEN])?, theirs.alloc_zeros::<u32>(LEN)?);
        launch!(gather[1, LEN](&zeros, &[0; LEN], &mut spare))?;
        scope(&theirs, |it| {
            increment(&Stream::current()?, true, &zeros, &mut spare)?;
            launch!(gather[1, LEN](&zeros, &far, &mut it.view_mut(&mut slice)?))
        })?;
        let sent = scope(&theirs, |it| {
            alone.broadcast(&mut it.view_mut(&mut slice)?, 0, &Stream::current()?)
        });
        assert_fails(sent, "`gather` panicked");
        assert_fails(alone.broadcast(&mut spare, 0, &Stream::current()?), "`gather` panicked");
        Ok(())
    })
}

fn the_simulator_says_that_it_has_none() -> Result<()> {
    assert_fails(Id::new(), "NCCL on the simulator");
    assert_fails(Communicator::new(&Id([0; 128]), 0, 1), "NCCL on the simulator");
    Ok(())
}

/// Runs a function as each of some ranks, as `torchrun` would. They talk only over the loopback interface.
fn run_ranks(name: &str, ranks: usize, case: &str) -> Vec<Output> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port() - 1;
    let start = |rank: usize| {
        // NCCL shares a GPU only between ranks that it takes to be on different machines.
        let numbers = [
            ("RANK", rank),
            ("NCCL_HOSTID", rank),
            ("WORLD_SIZE", ranks),
            ("LOCAL_WORLD_SIZE", ranks),
            ("MASTER_PORT", port.into()),
        ];
        let mut command = command(name);
        command.envs(numbers.map(|(name, number)| (name, number.to_string())));
        command.envs([("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1"), ("CASE", case)]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    Vec::from_iter((0..ranks).map(start))
        .into_iter()
        .map(|it| it.wait_with_output().unwrap())
        .collect()
}

#[track_caller]
fn assert_all_succeed(outputs: &[Output]) {
    outputs
        .iter()
        .for_each(|it| assert!(it.status.success(), "{}", String::from_utf8_lossy(&it.stderr)));
}

fn three_ranks_run_each_call() -> Result<()> {
    assert_all_succeed(&run_ranks("each_call", 3, ""));
    Ok(())
}

fn each_call() -> Result<()> {
    let mut ranks = Communicator::from_env()?;
    ranks.gpu().scope(|| {
        let (me, stream, other) = (ranks.rank(), Stream::new()?, Stream::new()?);
        let (next, previous) = ((me + 1) % 3, (me + 2) % 3);
        let of = |values: &[u32]| DeviceBuffer::from_slice(values);
        let reductions = [
            (Reduction::Sum, 15),
            (Reduction::Product, 120),
            (Reduction::Min, 4),
            (Reduction::Max, 6),
            (Reduction::Mean, 5),
        ];
        for (reduction, expected) in reductions {
            let mut values = DeviceBuffer::zeroed(LEN)?;
            increment(&other, true, &of(&[me + 3; LEN])?, &mut values)?;
            ranks.all_reduce(&mut values, reduction, &stream)?;
            assert_eq!(values.to_vec()?, [expected; LEN]);
        }
        let mut halves = DeviceBuffer::from_slice(&[half::bf16::from_f32(0.5)])?;
        ranks.all_reduce(&mut halves, Reduction::Sum, &stream)?;
        assert_eq!(halves.to_vec()?[0].to_f32(), 1.5);

        let (mut part, mut all) = (of(&[0])?, of(&[me, 10 * me, 100 * me])?);
        ranks.reduce_scatter(&all, &mut part, Reduction::Sum, &stream)?;
        ranks.all_gather(&part, &mut all, &other)?;
        ranks.broadcast(&mut part, 1, &stream)?;
        assert_eq!((all.to_vec()?, part.to_vec()?), (vec![3, 30, 300], vec![30]));

        let mut group = ranks.group();
        group.send(all.slice(me as usize..=me as usize), next)?;
        group.receive(&mut part, previous)?;
        assert_fails(group.send(&all, 3), "no rank 3");
        group.queue(&stream)?;
        assert_eq!(part.to_vec()?, [3 * 10_u32.pow(previous)]);
        assert_fails(
            ranks.reduce_scatter(&all.slice(1..), &mut part, Reduction::Sum, &stream),
            "2 elements into 3",
        );

        // Rank 0, whose process has the hub, leaves before the others have done.
        match me {
            0 => {}
            1 => thread::sleep(Duration::from_secs(2)),
            _ => ranks.send(&part, 1, &stream)?,
        }
        if me == 1 {
            ranks.receive(&mut part, 2, &stream)?;
            assert_eq!(part.to_vec()?, [30]);
        }
        Ok(())
    })
}

fn ranks_meet_by_an_id() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    assert_all_succeed(&run_ranks("by_id", 2, folder.path().join("id").to_str().unwrap()));
    Ok(())
}

fn by_id() -> Result<()> {
    let (path, rank) = (env::var("CASE").unwrap(), env::var("RANK").unwrap().parse().unwrap());
    if rank == 1 {
        std::fs::write(&path, Id::new()?.0).unwrap();
    }
    let id = loop {
        match std::fs::read(&path).unwrap_or_default().try_into() {
            Ok(bytes) => break Id(bytes),
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
    };
    let mut total = DeviceBuffer::from_slice(&[rank + 1])?;
    Communicator::new(&id, rank, 2)?.all_reduce(&mut total, Reduction::Sum, &Stream::current()?)?;
    assert_eq!(total.to_vec()?, [3]);
    Ok(())
}

fn each_mishap_reaches_every_rank() -> Result<()> {
    // Each has what happens, to which rank, after how many rounds, and how many rounds the others queue at once.
    let cases = [
        ("killed 2 3 1", "rank 2 has been lost"),
        ("killed 0 3 1", "rank 0 has been lost"),
        ("killed 1 0 1", "rank 1 has been lost"),
        ("killed 1 3 5000", "rank 1 has been lost"),
        ("panics 1 3 1", "rank 1 has failed: kernel `gather` panicked"),
        ("leaves 2 3 1", "rank 2 has dropped its communicator"),
        ("hangs 1 3 1", "have not answered in 3s"),
    ];
    for (case, text) in cases {
        let mut outputs = run_ranks("mishap", 3, case);
        outputs.remove(case.split(' ').nth(1).unwrap().parse().unwrap());
        assert_all_succeed(&outputs);
        for printed in outputs.iter().map(|it| String::from_utf8_lossy(&it.stdout)) {
            assert!(printed.contains(text), "{case}: {printed}");
            print!("{case}: {printed}");
        }
    }
    Ok(())
}

fn mishap() -> Result<()> {
    let case = env::var("CASE").unwrap();
    let (what, numbers) = case.split_once(' ').unwrap();
    let [victim, rounds, queued] =
        Vec::from_iter(numbers.split(' ').map(|it| it.parse().unwrap()))[..]
    else {
        unreachable!()
    };
    let (mut ranks, stream, [zeros, mut values, _]) =
        (Communicator::from_env()?, Stream::current()?, buffers()?);
    (0..rounds).try_for_each(|_| ranks.all_reduce(&mut values, Reduction::Sum, &stream))?;
    assert_eq!(values.to_vec()?, [0; LEN]);
    // So that the others have their results first.
    thread::sleep(Duration::from_millis(500));
    match what {
        "hangs" if ranks.rank() != victim => ranks.set_timeout(Duration::from_secs(3)),
        _ if ranks.rank() != victim => {}
        "killed" => {
            thread::sleep(Duration::from_millis(300));
            // SAFETY: it only ends this process.
            unsafe { libc::kill(process::id() as i32, libc::SIGKILL) };
        }
        "panics" => {
            launch!(gather[1, LEN](&zeros, &DeviceBuffer::from_slice(&[LEN; LEN])?, &mut values))?
        }
        "hangs" => thread::sleep(Duration::from_secs(6)),
        _ => return Ok(()),
    }
    let started = std::time::Instant::now();
    let outcome =
        (0..queued).try_for_each(|_| ranks.all_reduce(&mut values, Reduction::Sum, &stream));
    let was_queued = outcome.is_ok();
    let error = outcome.and_then(|()| values.to_vec()).unwrap_err();
    println!("after {:.2?}: {error}", started.elapsed());
    assert!(!was_queued || values.map(|it| it + 1)?.to_vec().is_err());
    assert_eq!(zeros.to_vec()?, [0; LEN]);
    assert!(ranks.broadcast(&mut DeviceBuffer::<u8>::zeroed(1)?, 0, &stream).is_err());
    Ok(())
}
