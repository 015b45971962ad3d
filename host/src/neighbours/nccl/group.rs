//! Calls that run together.

use super::{Number, Reduction, connection::Connection, transfer::Transfer};
use crate::{
    buffer::{Buffer, BufferMut},
    error::Result,
    stream::Stream,
};
use ironwarp_device::Element;

/// Calls of one [`Communicator`](super::Communicator) that make progress together, so their order cannot deadlock.
///
/// Each method is like the communicator's own. It takes a borrowed buffer or a view, and holds that until
/// [`queue`](Self::queue). If the group is dropped instead, nothing is sent.
#[must_use = "nothing is sent until `queue` is called"]
pub struct Group<'a> {
    connection: &'a mut Connection,
    transfers: Vec<Transfer>,
}

#[allow(missing_docs, reason = "the communicator's methods describe them")]
impl<'a> Group<'a> {
    pub(super) fn new(connection: &'a mut Connection) -> Self {
        Self { connection, transfers: Vec::new() }
    }

    fn add(&mut self, transfer: Result<Transfer>) -> Result<()> {
        transfer.map(|it| self.transfers.push(it))
    }

    pub fn send<T: Element>(&mut self, buffer: impl Buffer<T> + 'a, peer: u32) -> Result<()> {
        self.add(Transfer::send(self.connection.place, buffer.region(), peer))
    }

    pub fn receive<T: Element>(
        &mut self,
        mut buffer: impl BufferMut<T> + 'a,
        peer: u32,
    ) -> Result<()> {
        self.add(Transfer::receive(self.connection.place, buffer.region_mut(), peer))
    }

    pub fn all_reduce<T: Number>(
        &mut self,
        mut buffer: impl BufferMut<T> + 'a,
        reduction: Reduction,
    ) -> Result<()> {
        self.add(Transfer::all_reduce::<T>(buffer.region_mut(), reduction))
    }

    pub fn reduce_scatter<T: Number>(
        &mut self,
        all: impl Buffer<T> + 'a,
        mut part: impl BufferMut<T> + 'a,
        reduction: Reduction,
    ) -> Result<()> {
        self.add(Transfer::reduce_scatter::<T>(
            self.connection.place,
            all.region(),
            part.region_mut(),
            reduction,
        ))
    }

    pub fn broadcast<T: Element>(
        &mut self,
        mut buffer: impl BufferMut<T> + 'a,
        root: u32,
    ) -> Result<()> {
        self.add(Transfer::broadcast(self.connection.place, buffer.region_mut(), root))
    }

    pub fn all_gather<T: Element>(
        &mut self,
        part: impl Buffer<T> + 'a,
        mut all: impl BufferMut<T> + 'a,
    ) -> Result<()> {
        self.add(Transfer::all_gather(self.connection.place, part.region(), all.region_mut()))
    }

    /// Queues them all on `stream`, as one operation.
    pub fn queue(self, stream: &Stream) -> Result<()> {
        self.connection.queue(&self.transfers, stream)
    }
}
