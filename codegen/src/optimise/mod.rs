//! The passes that make a kernel faster.

pub(crate) mod alignment;
pub(crate) mod barriers;
pub(crate) mod batch;
mod bounds;
pub(crate) mod casts;
pub(crate) mod checks;
pub(crate) mod copies;
mod copy_loops;
pub(crate) mod deferral;
pub(crate) mod early_loads;
pub(crate) mod failures;
mod flow;
pub(crate) mod inclusive;
pub(crate) mod latches;
pub(crate) mod loads;
pub(crate) mod meetings;
pub(crate) mod narrow;
pub(crate) mod nests;
pub(crate) mod one_turn;
pub(crate) mod orderings;
pub(crate) mod pairs;
pub(crate) mod prove;
pub(crate) mod selects;
pub(crate) mod steps;
pub(crate) mod tables;
pub(crate) mod unroll;
pub(crate) mod values;
