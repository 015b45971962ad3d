//! Waiting for the phases of any kind of barrier.

use crate::{
    gpu::{self, on_gpu},
    runtime,
};

/// The tries between looks at the fault record, which is slow to read.
const TRIES: u32 = 64;

pub(super) mod sealed {
    pub trait Phased {
        /// On a GPU, whether the latest phase to end had this one's parity. It waits a little for that.
        fn has_ended(&self, phase: u32) -> bool;

        /// Waits on a GPU, and tells whether the phase ended before a thread of the launch failed.
        #[inline(always)]
        fn outlast(&self, phase: u32) -> bool {
            super::persist(
                #[inline(always)]
                || self.has_ended(phase),
            )
        }

        #[track_caller]
        fn simulate_wait(&self, phase: usize);
    }

    pub trait Phases: Copy {
        fn have_ended(self) -> bool;

        #[track_caller]
        fn wait_for_each(self);
    }
}

/// A barrier whose phases can be waited for by their numbers.
pub trait Phased: sealed::Phased {}

impl<P: sealed::Phased> Phased for P {}

/// What each such barrier's `wait` does.
#[inline(always)]
#[track_caller]
pub(super) fn wait(barrier: &impl Phased, phase: usize) {
    if !on_gpu() {
        barrier.simulate_wait(phase);
    } else if !barrier.outlast(phase as u32) {
        gpu::exit();
    }
}

/// Tries until there is success, and tells whether that came before a thread of the launch failed.
#[inline(always)]
pub(super) fn persist(has_succeeded: impl Fn() -> bool) -> bool {
    let mut tries = 0_u32;
    while !has_succeeded() {
        tries = tries.wrapping_add(1);
        if tries.is_multiple_of(TRIES) && runtime::has_failed() {
            return false;
        }
    }
    true
}

/// A barrier with the number of a phase, as `(&barrier, phase)`, or a tuple of two to four such.
pub trait Phases: sealed::Phases {}

impl<P: sealed::Phases> Phases for P {}

impl<B: Phased> sealed::Phases for (&B, usize) {
    #[inline(always)]
    fn have_ended(self) -> bool {
        self.0.has_ended(self.1 as u32)
    }

    #[inline(always)]
    fn wait_for_each(self) {
        wait(self.0, self.1);
    }
}

macro_rules! tuples {
    ($(($($place:tt $P:ident),*))*) => {$(
        impl<$($P: Phases),*> sealed::Phases for ($($P,)*) {
            #[inline(always)]
            fn have_ended(self) -> bool {
                $(self.$place.have_ended())&*
            }

            #[inline(always)]
            fn wait_for_each(self) {
                $(self.$place.wait_for_each();)*
            }
        }
    )*};
}

tuples!((0 A, 1 B) (0 A, 1 B, 2 C) (0 A, 1 B, 2 C, 3 D));

/// Waits for several phases. If they have ended, it takes hardly longer than a wait for one.
#[inline(always)]
#[track_caller]
pub fn wait_for_all(phases: impl Phases) {
    if !(on_gpu() && phases.have_ended()) {
        phases.wait_for_each();
    }
}
