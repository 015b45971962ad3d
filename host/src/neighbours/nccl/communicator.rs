//! One rank's handle on all of them.

use super::{
    Group, Id, Number, Reduction,
    connection::Connection,
    hub,
    job::{Job, MAX_RANKS},
    library::{Nccl, usable_gpus},
    member::{Seat, TICK, unreachable},
    transfer::{Place, Transfer},
};
use crate::{
    buffer::{Buffer, BufferMut},
    error::{RankError, Result},
    gpu::Gpu,
    settings,
    stream::Stream,
};
use ironwarp_device::Element;
use std::{
    env, fmt,
    net::{TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

/// One rank's connection to the others, from one device.
///
/// Every rank must make the same collective calls in the same order, with the same lengths. A call first waits for
/// any launch that its data comes from. If that has failed, so does the communicator, on every rank.
///
/// Dropping it waits for the calls that it has queued.
pub struct Communicator(Connection);

impl Communicator {
    /// Joins the processes that `torchrun`, `mpirun` or Slurm's `srun` has started, once they have all called this.
    ///
    /// The ranks on a machine take its devices in turn: see [`gpu`](Self::gpu). With no launcher, there is one rank.
    pub fn from_env() -> Result<Self> {
        let job = Job::read(|name| env::var(name).ok().filter(|it| !it.is_empty()))?;
        let (gpus, timeout) = (usable_gpus()?, settings::get()?.nccl_timeout);
        let gpu = gpus[job.local_rank as usize % gpus.len()];
        let (nccl, Job { token, rank, ranks, mut port, .. }) = (Nccl::on(gpu)?, job.clone());
        if rank == 0 {
            let refusal = |error| RankError::Connection {
                reason: format!("rank 0 cannot listen on port {port}: {error}"),
            };
            let listener = TcpListener::bind((job.own_address(), port)).map_err(refusal)?;
            port = listener.local_addr().map_err(unreachable)?.port();
            hub::start(listener, token, nccl.unique_id()?.0.into()).map_err(unreachable)?;
        }
        Connection::new(
            gpu,
            await_hub(&job.host, port, timeout)?,
            Seat { token, rank, ranks, timeout },
        )
        .map(Self)
    }

    /// Joins the ranks that have this id as `rank`, on the current device. It waits until all of the `ranks` have.
    pub fn new(id: &Id, rank: u32, ranks: u32) -> Result<Self> {
        let (gpu, timeout) = (Gpu::current()?, settings::get()?.nccl_timeout);
        Nccl::on(gpu).and(Place { rank, ranks }.check(rank))?;
        let refusal = |reason: &str| RankError::Connection { reason: reason.into() };
        if ranks > MAX_RANKS {
            return Err(refusal("there are more than 16384").into());
        }
        let (token, address) = id.hub().ok_or_else(|| refusal("the id is not from `Id::new`"))?;
        let hub = TcpStream::connect_timeout(&address, timeout).map_err(unreachable)?;
        Connection::new(gpu, hub, Seat { token, rank, ranks, timeout }).map(Self)
    }

    /// Its number among the ranks, from 0.
    pub fn rank(&self) -> u32 {
        self.0.place.rank
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> u32 {
        self.0.place.ranks
    }

    /// The device that its buffers and streams must be on.
    pub fn gpu(&self) -> Gpu {
        self.0.gpu
    }

    /// Sets how long a call may wait for the other ranks before the communicator fails.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.0.member.fate.state().timeout = timeout;
    }

    /// Starts a list of calls that run together, as the sends and receives of an exchange must.
    pub fn group(&mut self) -> Group<'_> {
        Group::new(&mut self.0)
    }

    /// Replaces each element with the reduction of all the ranks' elements at that index.
    pub fn all_reduce<T: Number>(
        &mut self,
        buffer: &mut (impl BufferMut<T> + ?Sized),
        reduction: Reduction,
        stream: &Stream,
    ) -> Result<()> {
        self.0.queue(&[Transfer::all_reduce::<T>(buffer.region_mut(), reduction)?], stream)
    }

    /// Reduces `all` over the ranks, and gives each its own `part` of the result, in the order of the ranks.
    pub fn reduce_scatter<T: Number>(
        &mut self,
        all: &(impl Buffer<T> + ?Sized),
        part: &mut (impl BufferMut<T> + ?Sized),
        reduction: Reduction,
        stream: &Stream,
    ) -> Result<()> {
        self.0.queue(
            &[Transfer::reduce_scatter::<T>(
                self.0.place,
                all.region(),
                part.region_mut(),
                reduction,
            )?],
            stream,
        )
    }

    /// Replaces the elements with those of rank `root`.
    pub fn broadcast<T: Element>(
        &mut self,
        buffer: &mut (impl BufferMut<T> + ?Sized),
        root: u32,
        stream: &Stream,
    ) -> Result<()> {
        self.0.queue(&[Transfer::broadcast(self.0.place, buffer.region_mut(), root)?], stream)
    }

    /// Fills `all` with each rank's `part`, in the order of the ranks.
    pub fn all_gather<T: Element>(
        &mut self,
        part: &(impl Buffer<T> + ?Sized),
        all: &mut (impl BufferMut<T> + ?Sized),
        stream: &Stream,
    ) -> Result<()> {
        self.0
            .queue(&[Transfer::all_gather(self.0.place, part.region(), all.region_mut())?], stream)
    }

    /// Sends the elements to rank `peer`, which must [`receive`](Self::receive) as many.
    ///
    /// The stream waits for that, so two ranks that send to each other need a [`group`](Self::group).
    pub fn send<T: Element>(
        &mut self,
        buffer: &(impl Buffer<T> + ?Sized),
        peer: u32,
        stream: &Stream,
    ) -> Result<()> {
        self.0.queue(&[Transfer::send(self.0.place, buffer.region(), peer)?], stream)
    }

    /// Replaces the elements with those that rank `peer` sends next.
    pub fn receive<T: Element>(
        &mut self,
        buffer: &mut (impl BufferMut<T> + ?Sized),
        peer: u32,
        stream: &Stream,
    ) -> Result<()> {
        self.0.queue(&[Transfer::receive(self.0.place, buffer.region_mut(), peer)?], stream)
    }
}

/// Rank 0 may start after the others.
fn await_hub(host: &str, port: u16, timeout: Duration) -> Result<TcpStream> {
    let started = Instant::now();
    loop {
        match TcpStream::connect((host, port)) {
            Ok(socket) => return Ok(socket),
            Err(error) if started.elapsed() > timeout => {
                let reason = format!(
                    "rank 0 has not answered at {host}, port {port}, in {timeout:?}: {error}"
                );
                return Err(RankError::Connection { reason }.into());
            }
            Err(_) => thread::sleep(TICK),
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Communicator");
        fields
            .field("rank", &self.rank())
            .field("ranks", &self.ranks())
            .field("gpu", &self.gpu())
            .finish()
    }
}
