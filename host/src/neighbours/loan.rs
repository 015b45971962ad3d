//! A *loan* is another library's memory, which that library uses on one stream.
//!
//! Our work on it follows what the stream held at the start, and the stream follows our work at the end. So
//! the host waits for nothing, and the owner may at once queue more work there, or free it in the stream's order.

use crate::{
    backend::Ticket,
    capture,
    error::Result,
    memory::{Mode, Origin, Share, Span},
    stream::Stream,
    submit::{Effect, Operation},
};
use ironwarp_abi::Resources;
use std::sync::Arc;

/// Has other uses of the memory wait for what `stream` holds now, and that wait for the earlier ones.
pub(super) fn take_turn(stream: &Stream, used @ (span, mode): (Span<'_>, Mode)) -> Result<()> {
    capture::forbid("use another library")?;
    let track = stream.track();
    span.allocation.check_use(track.gpu, mode)?;
    let operation =
        Operation { track: &track, needs: Resources::default(), effect: Effect::Nothing };
    operation.queue(&[used], |_| Ok(None)).map(drop)
}

pub(super) struct Loan {
    memory: Share,
    pub(super) stream: Stream,
}

impl Loan {
    /// A foreign allocation must be new, and have no other loan.
    pub(super) fn start(span: Span<'_>, stream: &Stream) -> Result<Self> {
        capture::forbid("use another library")?;
        let (allocation, track) = (span.allocation, stream.track());
        allocation.start_loan();
        allocation.check_use(track.gpu, Mode::Read)?;
        if allocation.origin == Origin::Foreign {
            let ticket = Ticket::next();
            track.publish(ticket);
            allocation.history.with(|uses| uses.add_write(span.range(), &track, ticket, None));
        } else if span.bytes != 0 && !track.queue.is_captured()? {
            // It is ours, and has come back through an export.
            take_turn(stream, (span, Mode::Write))?;
        }
        Ok(Self { memory: span.share(), stream: stream.share() })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let (span, queue) = (self.memory.span(), self.stream.queue());
        // A graph of ours may still hold it.
        span.allocation.end_loan();
        let running = match span.allocation.origin {
            Origin::Foreign => span.allocation.history.take_uses(),
            _ => span.running_uses(Mode::Write),
        };
        for elsewhere in running.iter().filter(|it| !Arc::ptr_eq(&it.track.queue, queue)) {
            if queue.follow(&*elsewhere.track.queue).is_err() {
                // This fails only if the context is lost, and then nothing is running.
                _ = elsewhere.track.wait(elsewhere.ticket);
            }
        }
    }
}
