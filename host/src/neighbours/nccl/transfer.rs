//! The calls that move data between ranks, once their arguments have been checked.

use super::library::{Nccl, Raw, Status};
use crate::{
    buffer::Region,
    error::{Error, Result},
    memory::{Mode, Share, Span},
    neighbours::on_gpu::on_gpu,
};
use ironwarp_device::Element;
use std::ffi::{c_int, c_void};

/// How the ranks' elements are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Reduction {
    Sum,
    Product,
    Min,
    Max,
    Mean,
}

impl Reduction {
    /// Its `ncclRedOp_t`.
    fn code(self) -> c_int {
        match self {
            Self::Sum => 0,
            Self::Product => 1,
            Self::Max => 2,
            Self::Min => 3,
            Self::Mean => 4,
        }
    }
}

mod sealed {
    pub trait Number {
        /// Its `ncclDataType_t`.
        const CODE: std::ffi::c_int;
    }
}

/// What NCCL can reduce: a float, or an integer of 8, 32 or 64 bits.
pub trait Number: sealed::Number + Element {}

macro_rules! numbers {
    ($($type:ty => $code:literal),*) => {$(
        impl Number for $type {}

        impl sealed::Number for $type {
            const CODE: c_int = $code;
        }
    )*};
}

numbers!(i8 => 0, u8 => 1, i32 => 2, u32 => 3, i64 => 4, u64 => 5, f32 => 7, f64 => 8);
#[cfg(feature = "half")]
numbers!(half::f16 => 6, half::bf16 => 9);

const BYTES: c_int = <u8 as sealed::Number>::CODE;

#[derive(Clone, Copy)]
enum Kind {
    AllReduce(Reduction),
    ReduceScatter(Reduction),
    Broadcast { root: u32 },
    AllGather,
    Send { peer: u32 },
    Receive { peer: u32 },
}

pub(super) struct Transfer {
    kind: Kind,
    /// What this rank contributes.
    from: Option<Share>,
    to: Option<Share>,
    /// The number of elements that NCCL is told, and their type.
    len: usize,
    element: c_int,
}

/// A rank, among all of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) rank: u32,
    pub(super) ranks: u32,
}

impl Place {
    pub(super) fn check(self, rank: u32) -> Result<u32> {
        if rank < self.ranks {
            Ok(rank)
        } else {
            Err(Error::NoSuchRank { rank, ranks: self.ranks })
        }
    }

    /// The length of one such part for each rank.
    fn all_of(self, part: Region<'_>) -> usize {
        part.len.saturating_mul(self.ranks as usize)
    }
}

impl Transfer {
    fn new(
        kind: Kind,
        [from, to]: [Option<Region<'_>>; 2],
        len: usize,
        element: c_int,
    ) -> Result<Self> {
        let share = |region: Option<_>| region.map(|it| on_gpu(it).map(Span::share)).transpose();
        Ok(Self { kind, from: share(from)?, to: share(to)?, len, element })
    }

    pub(super) fn all_reduce<T: Number>(buffer: Region<'_>, reduction: Reduction) -> Result<Self> {
        Self::new(Kind::AllReduce(reduction), [Some(buffer); 2], buffer.len, T::CODE)
    }

    pub(super) fn reduce_scatter<T: Number>(
        place: Place,
        all: Region<'_>,
        part: Region<'_>,
        reduction: Reduction,
    ) -> Result<Self> {
        if all.len != place.all_of(part) {
            return Err(Error::LengthMismatch { from: all.len, to: place.all_of(part) });
        }
        Self::new(Kind::ReduceScatter(reduction), [Some(all), Some(part)], part.len, T::CODE)
    }

    pub(super) fn broadcast(place: Place, buffer: Region<'_>, root: u32) -> Result<Self> {
        let from = (place.check(root)? == place.rank).then_some(buffer);
        Self::new(Kind::Broadcast { root }, [from, Some(buffer)], buffer.bytes(), BYTES)
    }

    pub(super) fn all_gather(place: Place, part: Region<'_>, all: Region<'_>) -> Result<Self> {
        if all.len != place.all_of(part) {
            return Err(Error::LengthMismatch { from: place.all_of(part), to: all.len });
        }
        Self::new(Kind::AllGather, [Some(part), Some(all)], part.bytes(), BYTES)
    }

    pub(super) fn send(place: Place, buffer: Region<'_>, peer: u32) -> Result<Self> {
        Self::new(
            Kind::Send { peer: place.check(peer)? },
            [Some(buffer), None],
            buffer.bytes(),
            BYTES,
        )
    }

    pub(super) fn receive(place: Place, buffer: Region<'_>, peer: u32) -> Result<Self> {
        Self::new(
            Kind::Receive { peer: place.check(peer)? },
            [None, Some(buffer)],
            buffer.bytes(),
            BYTES,
        )
    }

    /// `None` if it is a collective.
    pub(super) fn peer(&self) -> Option<u32> {
        if let Kind::Send { peer } | Kind::Receive { peer } = self.kind { Some(peer) } else { None }
    }

    pub(super) fn sent(&self) -> Option<Span<'_>> {
        self.from.as_ref().map(Share::span)
    }

    pub(super) fn used(&self) -> impl Iterator<Item = (Span<'_>, Mode)> {
        let written = self.to.as_ref().map(Share::span);
        let read = self.sent().filter(|from| written.is_none_or(|to| to.range() != from.range()));
        read.map(|it| (it, Mode::Read)).into_iter().chain(written.map(|it| (it, Mode::Write)))
    }

    /// # Safety
    ///
    /// The communicator must be that of its place, and the memory must last until the stream has run it.
    pub(super) unsafe fn call(&self, nccl: &Nccl, raw: Raw, stream: *mut c_void) -> Status {
        let address = |end: &Share| end.span().address().as_pointer();
        let [from, to] = [&self.from, &self.to].map(|end| end.as_ref().map(address));
        let either = from.or(to).unwrap_or_default();
        let (from, to, len, element) = (either, to.unwrap_or(either), self.len, self.element);
        // SAFETY: the caller's promise, and each end has the length that the call needs.
        unsafe {
            match self.kind {
                Kind::AllReduce(how) => {
                    (nccl.ncclAllReduce)(from, to, len, element, how.code(), raw, stream)
                }
                Kind::ReduceScatter(how) => {
                    (nccl.ncclReduceScatter)(from, to, len, element, how.code(), raw, stream)
                }
                Kind::Broadcast { root } => {
                    (nccl.ncclBroadcast)(from, to, len, element, root as c_int, raw, stream)
                }
                Kind::AllGather => (nccl.ncclAllGather)(from, to, len, element, raw, stream),
                Kind::Send { peer } => {
                    (nccl.ncclSend)(from, len, element, peer as c_int, raw, stream)
                }
                Kind::Receive { peer } => {
                    (nccl.ncclRecv)(to, len, element, peer as c_int, raw, stream)
                }
            }
        }
    }
}
