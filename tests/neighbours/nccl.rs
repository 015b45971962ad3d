//! NCCL, with one rank.

use crate::{
    common::{LEN, buffers, increment},
    harness::{assert_fails, tests},
};
use ironwarp::{
    Result,
    nccl::{Communicator, Id, Reduction},
    prelude::*,
};

tests![one_rank_runs_each_collective_in_order: Nccl, the_simulator_says_that_it_has_none: Simulator];

fn one_rank_runs_each_collective_in_order() -> Result<()> {
    let (id, [zeros, mut part, mut all]) = (Id::new()?, buffers()?);
    assert_fails(Communicator::new(&id, 1, 1), "no rank 1 in a group of 1");
    let (mut group, ours, theirs) = (Communicator::new(&id, 0, 1)?, Stream::new()?, Stream::new()?);
    increment(&ours, true, &zeros, &mut part)?;
    group.all_reduce(&mut part, Reduction::Sum, &theirs)?;
    group.broadcast(&mut part, 0, &theirs)?;
    group.all_gather(&part, &mut all, &theirs)?;
    assert_eq!(all.to_vec()?, [1; LEN]);

    assert_fails(group.all_gather(&part, &mut all.slice_mut(1..), &theirs), "64 elements into 63");
    assert_fails(group.all_reduce(&mut [1.0_f32], Reduction::Max, &theirs), "is on the host");
    assert_fails(group.broadcast(&mut part, 3, &theirs), "no rank 3");
    Ok(())
}

fn the_simulator_says_that_it_has_none() -> Result<()> {
    assert_fails(Id::new(), "NCCL on the simulator");
    assert_fails(Communicator::new(&Id([0; 128]), 0, 1), "NCCL on the simulator");
    Ok(())
}
