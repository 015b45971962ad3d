//! A rank's connection to its hub, and the threads that watch over the rank.

use super::{
    fate::{Fate, GRACE},
    hub,
    wire::Message,
};
use crate::error::{Error, RankError, Result};
use std::{
    io::{self, BufReader},
    net::{Shutdown, TcpStream},
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// The time between beats, and between looks at the rank's operations.
pub(super) const TICK: Duration = Duration::from_millis(50);

/// What a member watches over.
pub(super) trait Abortable: Send + Sync + 'static {
    /// Fails if its own threads have. It is not called after `abort`.
    fn check_health(&self) -> Result<()>;

    /// Stops its work on the device, and any call that is waiting for another rank.
    fn abort(&self);
}

pub(super) struct Member {
    pub(super) fate: Arc<Fate>,
    rank: u32,
    socket: Arc<TcpStream>,
    watcher: Option<JoinHandle<()>>,
}

pub(super) fn unreachable(error: io::Error) -> Error {
    RankError::Connection { reason: error.to_string() }.into()
}

fn spawn<R: Send + 'static>(body: impl FnOnce() -> R + Send + 'static) -> Result<JoinHandle<R>> {
    thread::Builder::new().name("ironwarp-rank".into()).spawn(body).map_err(unreachable)
}

/// Who a rank is, and how long it waits for the others.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub(super) token: u64,
    pub(super) rank: u32,
    pub(super) ranks: u32,
    pub(super) timeout: Duration,
}

impl Member {
    /// Waits until all the ranks have reached the hub, and until each has run `open` on the id that it gives them.
    pub(super) fn join<S: Abortable>(
        socket: TcpStream,
        Seat { token, rank, ranks, timeout }: Seat,
        open: impl FnOnce(Vec<u8>) -> Result<S> + Send + 'static,
    ) -> Result<(Self, Arc<S>)> {
        let (socket, started) = (Arc::new(socket), Instant::now());
        let hello = Message::Hello { token, rank, ranks, has_hub: hub::is_here(token) };
        socket
            .set_nodelay(true)
            .and(socket.set_read_timeout(Some(timeout)))
            .and(hello.send(&socket))
            .map_err(unreachable)?;
        let (id, host) = match Message::receive(&mut &*socket) {
            Ok(Message::Welcome { id, host }) => (id, host),
            Ok(Message::Failed { rank, reason }) => {
                return Err(RankError::Failed { rank, reason }.into());
            }
            Ok(Message::Lost { rank }) => return Err(RankError::Lost { rank }.into()),
            _ if started.elapsed() >= timeout => {
                return Err(RankError::Timeout { limit: timeout }.into());
            }
            _ => {
                return Err(unreachable(io::Error::other(
                    "their meeting place has closed, or is another program's",
                )));
            }
        };
        socket.set_read_timeout(None).map_err(unreachable)?;
        let fate = Arc::new(Fate::new(rank, ranks, timeout));
        let mut member =
            Self { fate: Arc::clone(&fate), rank, socket: Arc::clone(&socket), watcher: None };
        spawn(move || listen(&socket, &fate, host))?;
        let session = Arc::new(member.open_or_give_up(move || open(id))?);
        let (fate, socket, watched) =
            (Arc::clone(&member.fate), Arc::clone(&member.socket), Arc::clone(&session));
        member.watcher = Some(spawn(move || watch(rank, &socket, &fate, &*watched))?);
        Ok((member, session))
    }

    /// Ends the communicator for every rank, and gives the first cause of that.
    pub(super) fn fail(&self, error: Error) -> Error {
        if let Error::Neighbour { .. } = error {
            await_explanation(&self.fate);
        }
        self.fate.fail(error)
    }

    /// Nothing can interrupt NCCL's start, so if a rank fails meanwhile, its thread is left behind.
    fn open_or_give_up<S: Abortable>(
        &self,
        open: impl FnOnce() -> Result<S> + Send + 'static,
    ) -> Result<S> {
        let (opening, started) = (spawn(open)?, Instant::now());
        let outcome = loop {
            _ = self.fate.beat().send(&self.socket);
            let state = self.fate.wait(TICK, |state| state.failure.is_some());
            match state.check() {
                Err(error) => break Err(error),
                Ok(()) if opening.is_finished() => {
                    break opening.join().expect("it does not panic");
                }
                Ok(()) if started.elapsed() > state.timeout => {
                    break Err(RankError::Timeout { limit: state.timeout }.into());
                }
                Ok(()) => {}
            }
        };
        outcome
            .map_err(|error| self.fail(error))
            .inspect_err(|error| announce(self.rank, &self.socket, error))
    }
}

fn listen(socket: &TcpStream, fate: &Fate, host: Option<u32>) {
    let mut reader = BufReader::new(socket);
    while let Ok(message) = Message::receive(&mut reader) {
        fate.hear(message);
    }
    fate.lose_hub(host);
}

/// When NCCL fails, the likely cause is another rank's failure, which the hub is about to name.
fn await_explanation(fate: &Fate) {
    drop(fate.wait(4 * TICK, |state| state.failure.is_some()));
}

fn announce(rank: u32, socket: &TcpStream, error: &Error) {
    _ = Message::Failed { rank, reason: error.to_string() }.send(socket);
}

fn watch(rank: u32, socket: &TcpStream, fate: &Fate, session: &impl Abortable) {
    let error = loop {
        _ = fate.beat().send(socket);
        let is_leaving = fate.state().is_leaving;
        if let Err(error) = session.check_health() {
            await_explanation(fate);
            fate.fail(error);
        }
        fate.review();
        let state = fate.state();
        match state.failure.clone() {
            Some(failure) => break failure,
            None if is_leaving && state.is_idle() => {
                _ = Message::Left { rank, tally: state.tally.clone() }.send(socket);
                return;
            }
            None => drop(state),
        }
        drop(fate.wait(TICK, |state| state.failure.is_some() || state.is_leaving != is_leaving));
    };
    announce(rank, socket, &error);
    let announced_at = Instant::now();
    // What ends before the lease does is still sound.
    while announced_at.elapsed() < GRACE {
        fate.review();
        thread::sleep(TICK);
    }
    session.abort();
}

/// It waits for the rank's operations, and tells the others how it has ended.
impl Drop for Member {
    fn drop(&mut self) {
        if thread::panicking() {
            self.fate.fail(
                RankError::Failed { rank: self.rank, reason: "its thread has panicked".into() }
                    .into(),
            );
        }
        self.fate.change(|state| state.is_leaving = true);
        self.watcher.take().into_iter().for_each(|watcher| _ = watcher.join());
        // The hub hangs up once it has told the others, which it may need this process for.
        drop(self.fate.wait(GRACE, |state| state.is_disconnected));
        _ = self.socket.shutdown(Shutdown::Both);
    }
}
