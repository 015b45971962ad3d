//! The *hub* is where the ranks meet. It then tells them all when one of them fails, leaves or is lost.

use super::wire::Message;
use crate::{locks::lock, track::at_exit};
use std::{
    collections::BTreeMap,
    io::{self, BufReader},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    process,
    sync::{Arc, Mutex, Once, Weak},
    thread,
    time::Duration,
};

/// How long a connection may take to say who it is, or to take a message.
const PROMPTLY: Duration = Duration::from_secs(2);

/// This process's hubs, each with its token. One lasts for as long as it has a rank, or awaits one.
static HUBS: Mutex<Vec<(u64, Weak<Hub>)>> = Mutex::new(Vec::new());

pub(super) fn is_here(token: u64) -> bool {
    lock(&HUBS).iter().any(|it| {
        it.0 == token && it.1.upgrade().is_some_and(|hub| !lock(&hub.members).is_complete)
    })
}

/// The other ranks need the hub, so its process outlasts them unless something has gone wrong.
extern "C" fn await_ranks() {
    let is_needed = |hub: Arc<Hub>| {
        let members = lock(&hub.members);
        let is_abandoned = members.sockets.keys().any(|rank| members.hosts.contains(rank));
        hub.process == process::id() && members.is_complete && !members.has_failed && !is_abandoned
    };
    while lock(&HUBS).iter().filter_map(|it| it.1.upgrade()).any(is_needed) {
        thread::sleep(Duration::from_millis(10));
    }
}

struct Hub {
    address: SocketAddr,
    /// A child of `fork` has none of its threads.
    process: u32,
    members: Mutex<Members>,
}

#[derive(Default)]
struct Members {
    sockets: BTreeMap<u32, Arc<TcpStream>>,
    /// The ranks that are in the hub's own process.
    hosts: Vec<u32>,
    is_complete: bool,
    has_failed: bool,
}

/// Starts a hub, which gives `id` to the ranks that have `token`. It ends when they have all gone.
pub(super) fn start(listener: TcpListener, token: u64, id: Vec<u8>) -> io::Result<()> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| at_exit(await_ranks));
    let hub = Arc::new(Hub {
        address: listener.local_addr()?,
        process: process::id(),
        members: Mutex::default(),
    });
    let mut hubs = lock(&HUBS);
    hubs.retain(|it| it.1.strong_count() > 0);
    hubs.push((token, Arc::downgrade(&hub)));
    let gather = move || {
        hub.gather(listener, token);
        let mut members = lock(&hub.members);
        members.is_complete = true;
        if !members.has_failed {
            members.tell_all(&Message::Welcome { id, host: members.hosts.first().copied() });
        }
    };
    spawn(gather)
}

fn spawn(body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("ironwarp-hub".into()).spawn(body).map(drop)
}

/// Reads a new connection's first message.
fn greet(mut socket: TcpStream) -> io::Result<(Arc<TcpStream>, Message)> {
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(PROMPTLY))?;
    socket.set_read_timeout(Some(PROMPTLY))?;
    let hello = Message::receive(&mut socket)?;
    socket.set_read_timeout(None)?;
    Ok((Arc::new(socket), hello))
}

impl Members {
    fn tell_all(&self, message: &Message) {
        // A rank that cannot be told is noticed by its own thread.
        self.sockets.values().for_each(|socket| _ = message.send(socket));
    }
}

impl Hub {
    /// Admits ranks until all have come or one has failed.
    fn gather(self: &Arc<Self>, listener: TcpListener, expected: u64) {
        let mut size = None;
        for socket in listener.incoming() {
            let greeting = socket.and_then(greet);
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
            let size = *size.get_or_insert(ranks);
            let refusal = if ranks != size {
                Some(format!("it counts {ranks} ranks, and another counts {size}"))
            } else if members.sockets.contains_key(&rank) {
                Some("two processes have that number".into())
            } else {
                let (hub, socket) = (Arc::clone(self), Arc::clone(&socket));
                spawn(move || hub.relay(rank, &socket)).err().map(|error| error.to_string())
            };
            if let Some(reason) = refusal {
                let failure = Message::Failed { rank, reason };
                _ = failure.send(&socket);
                members.tell_all(&failure);
                members.has_failed = true;
                break;
            }
            members.sockets.insert(rank, socket);
            members.hosts.extend(has_hub.then_some(rank));
            if members.sockets.len() == size as usize {
                break;
            }
        }
    }

    fn relay(&self, rank: u32, socket: &TcpStream) {
        let mut reader = BufReader::new(socket);
        let last = loop {
            match Message::receive(&mut reader) {
                Ok(beat @ Message::Beat { .. }) => {
                    // So that the echo follows any failure that the others have been told of.
                    let _in_order = lock(&self.members);
                    _ = beat.send(socket);
                }
                Ok(last @ (Message::Left { .. } | Message::Failed { .. })) => break last,
                _ => break Message::Lost { rank },
            }
        };
        let mut members = lock(&self.members);
        members.sockets.remove(&rank);
        members.tell_all(&last);
        // Last, since its process may be this one, and end once it hears.
        _ = socket.shutdown(Shutdown::Both);
        members.has_failed |= !(members.is_complete && matches!(last, Message::Left { .. }));
        if !members.is_complete {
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
