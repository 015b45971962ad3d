//! A matrix product on views, against the same on raw pointers.

use crate::{
    cases::{Outcome, Random},
    measure::race,
    tiles,
};
use ironwarp::prelude::*;

pub(crate) fn report(side: usize) -> Outcome<String> {
    let (mut random, shape) = (Random(4), [side; 2]);
    let (a, b) =
        (random.buffer(side * side, Random::float)?, random.buffer(side * side, Random::float)?);
    let (mut ours, mut theirs) = (DeviceBuffer::zeroed(a.len())?, DeviceBuffer::zeroed(a.len())?);
    let (grid, block) = ((side / tiles::SIDE / 16, side / tiles::SIDE / 16), (16, 16));
    let race = race(|is_ours| match is_ours {
        true => {
            launch!(tiles::on_views[grid, block](&a.shaped(shape)?, &b.shaped(shape)?, &mut ours.shaped_mut(shape)?))
        }
        // SAFETY: the sizes fit.
        false => unsafe {
            launch!(tiles::on_pointers[grid, block](side as u32, &a, &b, &mut theirs))
        },
    })?;
    if ours.to_vec()? != theirs.to_vec()? {
        return Err("the product on views differs from that on pointers".into());
    }
    let share = 100.0 * race.theirs / race.ours;
    Ok(format!(
        "Register tiles on views reach {share:.1}% of their throughput on raw pointers, at a side of {side}."
    ))
}
