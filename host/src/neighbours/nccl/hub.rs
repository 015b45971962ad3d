//! The *hub* is where the ranks meet. It then tells them all when one of them fails, leaves or is lost.

use super::wire::Message;
use crate::locks::lock;
use std::{
    collections::BTreeMap,
    io::{self, BufReader},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

/// How long a connection may take to say who it is, or to take a message.
const PROMPTLY: Duration = Duration::from_secs(2);

/// The tokens of this process's hubs that are waiting for ranks.
static WAITING: Mutex<Vec<u64>> = Mutex::new(Vec::new());

pub(super) fn is_here(token: u64) -> bool {
    lock(&WAITING).contains(&token)
}

struct Hub {
    address: SocketAddr,
    members: Mutex<Members>,
}

#[derive(Default)]
struct Members {
    sockets: BTreeMap<u32, Arc<TcpStream>>,
    is_complete: bool,
    has_failed: bool,
}

/// Starts a hub, which gives `id` to the ranks that have `token`. It ends when they have all gone.
pub(super) fn start(listener: TcpListener, token: u64, id: Vec<u8>) -> io::Result<()> {
    let hub = Arc::new(Hub { address: listener.local_addr()?, members: Mutex::default() });
    lock(&WAITING).push(token);
    let gather = move || {
        let host = hub.gather(listener, token);
        lock(&WAITING).retain(|&it| it != token);
        let mut members = lock(&hub.members);
        members.is_complete = true;
        if !members.has_failed {
            members.tell_all(&Message::Welcome { id, host });
        }
    };
    thread::Builder::new().name("ironwarp-hub".into()).spawn(gather).map(drop)
}

impl Members {
    fn tell_all(&self, message: &Message) {
        // A rank that cannot be told is noticed by its own thread.
        self.sockets.values().for_each(|socket| _ = message.send(socket));
    }
}

impl Hub {
    /// Admits ranks until all have come or one has failed, and gives the one that is in this process.
    fn gather(self: &Arc<Self>, listener: TcpListener, expected: u64) -> Option<u32> {
        let (mut size, mut host) = (None, None);
        for socket in listener.incoming() {
            let greeting = socket.and_then(|mut socket| {
                socket
                    .set_read_timeout(Some(PROMPTLY))
                    .and(socket.set_write_timeout(Some(PROMPTLY)))?;
                let hello = Message::receive(&mut socket)?;
                socket
                    .set_read_timeout(None)
                    .and(socket.set_nodelay(true))
                    .map(|()| (Arc::new(socket), hello))
            });
            let mut members = lock(&self.members);
            if members.has_failed {
                break;
            }
            let Ok((socket, Message::Hello { token, rank, ranks, has_hub })) = greeting else {
                continue;
            };
            if token != expected {
                _ = Message::Failed { rank, reason: "another job is using that port".into() }
                    .send(&socket);
                continue;
            }
            let (size, is_taken) =
                (*size.get_or_insert(ranks), members.sockets.contains_key(&rank));
            let (hub, relayed) = (Arc::clone(self), Arc::clone(&socket));
            let relay = || {
                thread::Builder::new()
                    .name("ironwarp-hub".into())
                    .spawn(move || hub.relay(rank, &relayed))
            };
            let refusal = match () {
                () if ranks != size => {
                    Some(format!("it counts {ranks} ranks, and another counts {size}"))
                }
                () if is_taken => Some("two processes have that number".into()),
                () => relay().err().map(|error| error.to_string()),
            };
            if let Some(reason) = refusal {
                let failure = Message::Failed { rank, reason };
                _ = failure.send(&socket);
                members.tell_all(&failure);
                members.has_failed = true;
                break;
            }
            members.sockets.insert(rank, socket);
            host = host.or(has_hub.then_some(rank));
            if members.sockets.len() == size as usize {
                break;
            }
        }
        host
    }

    fn relay(&self, rank: u32, socket: &TcpStream) {
        let mut reader = BufReader::new(socket);
        let last = loop {
            match Message::receive(&mut reader) {
                // Under the lock, so that it follows any failure that the others have been told of.
                Ok(beat @ Message::Beat { .. }) => _ = (lock(&self.members), beat.send(socket)),
                Ok(last @ (Message::Left { .. } | Message::Failed { .. })) => break last,
                _ => break Message::Lost { rank },
            }
        };
        let mut members = lock(&self.members);
        members.sockets.remove(&rank);
        members.tell_all(&last);
        // Last, since its process may be this one, and end once it hears.
        _ = socket.shutdown(Shutdown::Both);
        if !members.is_complete {
            members.has_failed = true;
            drop(members);
            self.wake_gatherer();
        }
    }

    fn wake_gatherer(&self) {
        let ip = Some(self.address.ip())
            .filter(|it| !it.is_unspecified())
            .unwrap_or(Ipv4Addr::LOCALHOST.into());
        _ = TcpStream::connect((ip, self.address.port()));
    }
}
