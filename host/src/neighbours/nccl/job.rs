//! What a launcher such as `torchrun`, `mpirun` or `srun` tells each process, through its environment.

use crate::error::{Error, Result};
use std::net::{IpAddr, Ipv4Addr};
use xxhash_rust::xxh3::xxh3_64;

/// The variables for the rank, the number of ranks, and both again for one machine. `torchrun` comes first, as
/// another launcher may have started it.
const LAUNCHERS: [[&str; 4]; 4] = [
    ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"],
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"],
];

/// Each that is set is the same throughout a job, and differs between jobs.
const IDENTITY: [&str; 5] = [
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
    "PMIX_NAMESPACE",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
];

/// A job's own port is one of these, which are below those that Linux gives to outgoing connections.
const PORTS: std::ops::Range<u16> = 20_000..29_000;

/// The most ranks. Each has a thread in the hub.
pub(super) const MAX_RANKS: u32 = 1 << 14;

#[derive(Clone, Debug)]
pub(super) struct Job {
    pub(super) rank: u32,
    pub(super) ranks: u32,
    /// Its number among the ranks of its machine.
    pub(super) local_rank: u32,
    pub(super) token: u64,
    /// The name or address of rank 0's machine.
    pub(super) host: String,
    pub(super) port: u16,
}

impl Job {
    /// A process that no launcher has started is a job of one.
    pub(super) fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let refusal = |name, accepted| Error::Setting {
            variable: name,
            value: variable(name).unwrap_or_default(),
            accepted,
        };
        let number = |name, end: u32, accepted| {
            let parse = |text: String| {
                text.parse().ok().filter(|&it| it < end).ok_or_else(|| refusal(name, accepted))
            };
            variable(name).map(parse).transpose()
        };
        let token = xxh3_64(format!("{:?}", IDENTITY.map(&variable)).as_bytes());
        let launcher = LAUNCHERS
            .into_iter()
            .find(|names| names[..2].iter().all(|name| variable(name).is_some()));
        let Some([rank, size, local_rank, local_size]) = launcher else {
            return Ok(Self {
                rank: 0,
                ranks: 1,
                local_rank: 0,
                token,
                host: Ipv4Addr::LOCALHOST.to_string(),
                port: 0,
            });
        };
        let ranks = number(size, MAX_RANKS + 1, "a number from 1 to 16384")?.unwrap_or_default();
        let rank = number(rank, ranks, "less than the number of ranks")?.unwrap_or_default();
        let local_rank =
            number(local_rank, ranks, "less than the number of ranks")?.unwrap_or(rank);
        let is_one_machine = ranks == 1 || variable(local_size) == Some(ranks.to_string());
        let host = (is_one_machine.then(|| Ipv4Addr::LOCALHOST.to_string()))
            .or_else(|| variable("MASTER_ADDR"))
            .or_else(|| Some(first_host(&variable("SLURM_STEP_NODELIST")?)))
            .ok_or_else(|| {
                refusal("MASTER_ADDR", "the name of rank 0's machine, as the job spans several")
            })?;
        // `torchrun` itself listens on the port that it names.
        let port = number("MASTER_PORT", u16::MAX.into(), "a number below 65535")?
            .map_or(PORTS.start + (token % PORTS.len() as u64) as u16, |port| port as u16 + 1);
        Ok(Self { rank, ranks, local_rank, token, host, port })
    }

    /// Where rank 0 listens. A machine may know its own name as an address that no other can reach.
    pub(super) fn own_address(&self) -> IpAddr {
        let for_name =
            if self.host == "localhost" { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
        self.host.parse().unwrap_or(for_name.into())
    }
}

/// The first in one of Slurm's lists, such as `rack[1-2]gpu[03-05,09],login`.
fn first_host(list: &str) -> String {
    let (mut host, mut rest) = (String::new(), list);
    while let Some((name, ranges)) = rest.split_once('[').filter(|it| !it.0.contains(',')) {
        let (ranges, after) = ranges.split_once(']').unwrap_or((ranges, ""));
        host.extend([name, ranges.split([',', '-']).next().unwrap_or_default()]);
        rest = after;
    }
    host + rest.split(',').next().unwrap_or_default()
}
