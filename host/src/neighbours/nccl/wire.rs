//! What the ranks and their hub say to each other. No data goes this way.

use bincode::config;
use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

/// How many calls a rank has made.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tally {
    pub(super) collectives: u64,
    /// Its sends to, and receives from, each rank.
    pub(super) by_peer: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Message {
    /// A rank's first. The token tells its job from others, and the hub may be in its own process.
    Hello {
        token: u64,
        rank: u32,
        ranks: u32,
        has_hub: bool,
    },
    /// The hub's first, once all have come: NCCL's id, and the rank whose process has the hub.
    Welcome {
        id: Vec<u8>,
        host: Option<u32>,
    },
    /// A time by the rank's own clock, which the hub sends back.
    Beat {
        micros: u64,
    },
    Left {
        rank: u32,
        tally: Tally,
    },
    Failed {
        rank: u32,
        reason: String,
    },
    Lost {
        rank: u32,
    },
}

/// It starts each message, and changes with their form.
const VERSION: u32 = u32::from_le_bytes(*b"iwr1");

/// Every message fits one shape: the version, its kind, some numbers and some bytes.
type Frame = (u32, u8, Vec<u64>, Vec<u8>);

const FORMAT: config::Configuration<
    config::LittleEndian,
    config::Varint,
    config::Limit<{ 1 << 20 }>,
> = config::standard().with_limit();

impl Message {
    pub(super) fn send(&self, mut socket: &TcpStream) -> io::Result<()> {
        let (kind, numbers, bytes) = match self.clone() {
            Self::Hello { token, rank, ranks, has_hub } => {
                (0, vec![token, rank.into(), ranks.into(), has_hub.into()], vec![])
            }
            Self::Welcome { id, host } => (1, Vec::from_iter(host.map(u64::from)), id),
            Self::Beat { micros } => (2, vec![micros], vec![]),
            Self::Left { rank, tally } => {
                (3, [vec![rank.into(), tally.collectives], tally.by_peer].concat(), vec![])
            }
            Self::Failed { rank, reason } => (4, vec![rank.into()], reason.into()),
            Self::Lost { rank } => (5, vec![rank.into()], vec![]),
        };
        let frame: Frame = (VERSION, kind, numbers, bytes);
        socket.write_all(&bincode::encode_to_vec(frame, FORMAT).map_err(io::Error::other)?)
    }

    pub(super) fn receive(from: &mut impl Read) -> io::Result<Self> {
        let (version, kind, numbers, bytes): Frame =
            bincode::decode_from_std_read(from, FORMAT).map_err(io::Error::other)?;
        Ok(match (version, kind, &numbers[..]) {
            (VERSION, 0, &[token, rank, ranks, has_hub]) => {
                Self::Hello { token, rank: rank as u32, ranks: ranks as u32, has_hub: has_hub != 0 }
            }
            (VERSION, 1, host) => {
                Self::Welcome { id: bytes, host: host.first().map(|&it| it as u32) }
            }
            (VERSION, 2, &[micros]) => Self::Beat { micros },
            (VERSION, 3, &[rank, collectives, ref by_peer @ ..]) => Self::Left {
                rank: rank as u32,
                tally: Tally { collectives, by_peer: by_peer.into() },
            },
            (VERSION, 4, &[rank]) => {
                Self::Failed { rank: rank as u32, reason: String::from_utf8_lossy(&bytes).into() }
            }
            (VERSION, 5, &[rank]) => Self::Lost { rank: rank as u32 },
            _ => return Err(io::Error::other("it is not a message of this version of ironwarp")),
        })
    }
}
