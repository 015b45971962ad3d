//! A rank's place among the others, and the one way that its transfers are queued.

use super::{
    library::{Session, UniqueId, failure},
    member::{Member, Seat},
    transfer::{Place, Transfer},
};
use crate::{
    backend::{Purpose, Ticket},
    capture,
    error::{Error, Result},
    gpu::Gpu,
    memory::Mode,
    stream::{self, Stream},
    submit::{Effect, Operation},
};
use ironwarp_abi::Resources;
use smallvec::SmallVec;
use std::{collections::VecDeque, net::TcpStream, sync::Arc};

/// How many of its latest operations a connection knows as its own.
const REMEMBERED: usize = 4096;

pub(super) struct Connection {
    /// Before the session, which it may have to abort.
    pub(super) member: Member,
    session: Arc<Session>,
    pub(super) gpu: Gpu,
    pub(super) place: Place,
    /// What they have received can be sent on with no wait, as they fail on every rank or on none.
    recent: VecDeque<Ticket>,
}

impl Connection {
    pub(super) fn new(
        gpu: Gpu,
        hub: TcpStream,
        seat @ Seat { rank, ranks, .. }: Seat,
    ) -> Result<Self> {
        let open = move |id: Vec<u8>| {
            let id = id.try_into().map_err(|_| failure("its id has the wrong size".into()))?;
            Session::open(gpu, UniqueId(id), rank, ranks)
        };
        let (member, session) = Member::join(hub, seat, open)?;
        Ok(Self { member, session, gpu, place: Place { rank, ranks }, recent: VecDeque::new() })
    }

    /// Poison cannot follow the data to the other ranks, so this fails if what they are to get has any.
    fn check_sound(&self, transfers: &[Transfer]) -> Result<()> {
        let mut sent = transfers.iter().filter_map(Transfer::sent);
        // Another library's memory does not remember the launches of its earlier loans.
        if sent.clone().any(|span| span.allocation.is_loan()) {
            stream::synchronize()?;
        }
        sent.try_for_each(|span| {
            span.check_sound(|ticket| self.recent.binary_search(&ticket).is_ok())
        })
    }

    /// Queues the transfers as one operation.
    pub(super) fn queue(&mut self, transfers: &[Transfer], stream: &Stream) -> Result<()> {
        let (track, fate) = (stream.track(), &self.member.fate);
        if track.gpu != self.gpu {
            return Err(Error::WrongDevice {
                what: "a stream",
                expected: self.gpu,
                found: track.gpu,
            });
        }
        capture::forbid("use NCCL").and(track.queue.check_not_captured("use NCCL"))?;
        let used: SmallVec<[_; 4]> = transfers.iter().flat_map(Transfer::used).collect();
        for (number, &(span, mode)) in used.iter().enumerate() {
            span.allocation.check_use(self.gpu, mode)?;
            if used[..number]
                .iter()
                .any(|it| (mode == Mode::Write || it.1 == Mode::Write) && it.0.overlaps(span))
            {
                return Err(Error::Overlap { written: "destination", other: "source" });
            }
        }
        fate.admit(transfers.iter().map(Transfer::peer))?;

        let mut queued = None;
        let enqueue = |ticket| {
            // SAFETY: each allocation waits for its uses.
            self.session.call(|nccl, raw| unsafe {
                let mut calls = transfers
                    .iter()
                    .map(|it| nccl.check("queue a transfer", it.call(nccl, raw, stream.as_raw())));
                if transfers.len() == 1 {
                    return calls.try_for_each(|it| it);
                }
                nccl.check("start a group", (nccl.ncclGroupStart)())?;
                calls.try_for_each(|it| it).and(nccl.check("queue a group", (nccl.ncclGroupEnd)()))
            })?;
            queued = Some(ticket);
            Ok(Some(fate.watch(track.queue.mark(Purpose::Ordering)?)))
        };
        let operation = Operation {
            track: &track,
            needs: Resources::default(),
            effect: Effect::Compute { unordered: &[] },
        };
        let outcome =
            self.check_sound(transfers).and_then(|()| operation.queue_uncaptured(&used, enqueue));
        if let Err(error) = outcome {
            // The others are waiting for this call.
            return Err(self.member.fail(error));
        }
        self.recent.extend(queued);
        self.recent.drain(..self.recent.len().saturating_sub(REMEMBERED));
        Ok(())
    }
}
