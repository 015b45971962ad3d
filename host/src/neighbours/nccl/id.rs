//! What tells the ranks where to meet, if no launcher does.

use super::{
    hub,
    library::{Nccl, UniqueId, failure},
    member::unreachable,
};
use crate::{error::Result, gpu::Gpu};
use std::net::{IpAddr, Ipv6Addr, SocketAddr, TcpListener};
use xxhash_rust::xxh3::xxh3_64;

/// Names the ranks of one [`Communicator`](super::Communicator), which each joins once.
///
/// Send the bytes to the other processes in any way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(pub [u8; 128]);

/// It starts our bytes, which go on with the hub's token, port and address.
const TAG: [u8; 8] = *b"ironwrp1";

impl UniqueId {
    /// The address that NCCL has chosen for other machines to reach this one.
    ///
    /// NCCL has no call for it, so this reads the `sockaddr` that follows the id's first 8 bytes.
    fn address(&self) -> Option<IpAddr> {
        const AF_INET: u16 = 2;
        const AF_INET6: u16 = 10;
        let socket = &self.0[8..];
        match u16::from_ne_bytes(*socket.first_chunk()?) {
            AF_INET => Some(IpAddr::from(*socket[4..].first_chunk::<4>()?)),
            AF_INET6 => Some(IpAddr::from(*socket[8..].first_chunk::<16>()?)),
            _ => None,
        }
    }
}

impl Id {
    /// A new one. The ranks will connect to this process, whose exit then waits for them to leave.
    pub fn new() -> Result<Self> {
        let theirs = Nccl::on(Gpu::current()?)?.unique_id()?;
        let unknown = || {
            failure(
                "its id has a form that ironwarp does not know; use `Communicator::from_env`"
                    .into(),
            )
        };
        let listener =
            TcpListener::bind((theirs.address().ok_or_else(unknown)?, 0)).map_err(unreachable)?;
        let (address, token) = (listener.local_addr().map_err(unreachable)?, xxh3_64(&theirs.0));
        hub::start(listener, token, theirs.0.into()).map_err(unreachable)?;
        Ok(Self::of(token, address))
    }

    pub(super) fn of(token: u64, address: SocketAddr) -> Self {
        let ip = match address.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        let (mut id, ours) = (
            Self([0; _]),
            [&TAG[..], &token.to_le_bytes(), &address.port().to_le_bytes(), &ip.octets()].concat(),
        );
        id.0[..ours.len()].copy_from_slice(&ours);
        id
    }

    /// Its hub's token and address.
    pub(super) fn hub(&self) -> Option<(u64, SocketAddr)> {
        let (token, rest) = self.0.strip_prefix(&TAG)?.split_first_chunk()?;
        let (port, rest) = rest.split_first_chunk()?;
        let ip = Ipv6Addr::from(*rest.first_chunk::<16>()?).to_canonical();
        Some((u64::from_le_bytes(*token), (ip, u16::from_le_bytes(*port)).into()))
    }
}
