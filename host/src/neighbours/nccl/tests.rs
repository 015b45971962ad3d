//! All that needs no GPU: the launchers' variables, and what the ranks tell each other over the loopback interface.

use super::{
    Id,
    fate::GRACE,
    hub,
    job::Job,
    member::{Abortable, Member, Seat},
};
use crate::{
    backend::{Marker, Receipt},
    error::{Error, Result},
};
use std::{
    io::Write,
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

const AMPLE: Duration = Duration::from_secs(30);

fn job(variables: &str) -> Result<Job> {
    let pairs = Vec::from_iter(variables.split_whitespace().filter_map(|it| it.split_once('=')));
    Job::read(|name| pairs.iter().find(|it| it.0 == name).map(|it| it.1.into()))
}

#[test]
fn each_launchers_variables_are_read() {
    let slurm = "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=4(x2) SLURM_STEP_NODELIST";
    let torchrun =
        "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 MASTER_ADDR=first MASTER_PORT=29500";
    let cases = [
        ("SLURM_PROCID=0 SLURM_NTASKS=8".into(), (0, 1, 0, "127.0.0.1")),
        (format!("{slurm}=other {torchrun}"), (3, 4, 1, "first")),
        ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2".into(), (1, 2, 1, "127.0.0.1")),
        ("PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1 MASTER_ADDR=::1".into(), (2, 3, 0, "::1")),
        (format!("{slurm}=rack[1-2]gpu[03-05,09],login"), (5, 8, 1, "rack1gpu03")),
        (format!("{slurm}=gpu-a,gpu-b[1-3]"), (5, 8, 1, "gpu-a")),
    ];
    for (variables, expected) in cases {
        let job = job(&variables).unwrap();
        assert_eq!((job.rank, job.ranks, job.local_rank, &*job.host), expected, "{variables}");
    }
    assert_eq!(job(torchrun).unwrap().port, 29_501);
    let [first, second] = [1, 2].map(|id| job(&format!("{slurm}=a SLURM_JOB_ID={id}")).unwrap());
    assert!(first.port != second.port && first.token != second.token);
}

#[test]
fn a_bad_variable_is_named() {
    for (variables, text) in [
        ("RANK=2 WORLD_SIZE=2", "RANK is `2`"),
        ("RANK=0 WORLD_SIZE=many", "WORLD_SIZE is `many`"),
        ("RANK=0 WORLD_SIZE=2", "MASTER_ADDR is ``"),
        ("RANK=0 WORLD_SIZE=1 MASTER_PORT=65535", "MASTER_PORT is `65535`"),
    ] {
        let message = job(variables).unwrap_err().to_string();
        assert!(message.contains(text), "{message}");
    }
}

#[test]
fn an_id_holds_its_hubs_address() {
    for address in ["127.0.0.1:4000", "[::1]:65535"].map(|it| it.parse().unwrap()) {
        assert_eq!(Id::of(7, address).hub(), Some((7, address)));
    }
    assert_eq!(Id([0; 128]).hub(), None);
}

/// Stands for NCCL, and notes when it is aborted.
impl Abortable for OnceLock<Instant> {
    fn check_health(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self) {
        self.get_or_init(Instant::now);
    }
}

/// Stands for the end of an operation.
impl Marker for Arc<AtomicBool> {
    fn is_reached(&self) -> Result<bool> {
        Ok(self.load(SeqCst))
    }

    fn wait(&self) -> Result<()> {
        unreachable!("a member only looks")
    }

    fn seconds_since(&self, _: &dyn Marker) -> Result<f64> {
        unreachable!("a member only looks")
    }
}

struct Rank {
    member: Member,
    aborted_at: Arc<OnceLock<Instant>>,
    socket: TcpStream,
}

#[derive(Clone, Copy)]
struct Meeting(u64, SocketAddr);

impl Meeting {
    fn new() -> Self {
        static TOKENS: AtomicU64 = AtomicU64::new(0);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let meeting = Self(TOKENS.fetch_add(1, SeqCst), listener.local_addr().unwrap());
        hub::start(listener, meeting.0, vec![1, 2, 3]).unwrap();
        meeting
    }

    fn join(self, rank: u32, ranks: u32, timeout: Duration) -> Result<Rank> {
        let (socket, seat) =
            (TcpStream::connect(self.1).unwrap(), Seat { token: self.0, rank, ranks, timeout });
        let open = |id| {
            assert_eq!(id, [1, 2, 3]);
            Ok(OnceLock::new())
        };
        let (member, aborted_at) = Member::join(socket.try_clone().unwrap(), seat, open)?;
        Ok(Rank { member, aborted_at, socket })
    }

    fn join_all<const N: usize>(self, seats: [(u32, u32); N]) -> [Result<Rank>; N] {
        seats
            .map(|(rank, ranks)| thread::spawn(move || self.join(rank, ranks, AMPLE)))
            .map(|it| it.join().unwrap())
    }
}

fn three() -> [Rank; 3] {
    Meeting::new().join_all([(0, 3), (1, 3), (2, 3)]).map(Result::unwrap)
}

impl Rank {
    /// An operation with this peer, or a collective, that has ended or else waits for an abort.
    fn queue(&self, peer: Option<u32>, has_ended: bool) -> Result<Receipt> {
        self.member.fate.admit([peer].into_iter())?;
        Ok(self.member.fate.watch(Box::new(Arc::new(AtomicBool::new(has_ended)))))
    }

    fn error_after_abort(&self, receipt: Receipt) -> Option<String> {
        self.aborted_at.wait();
        // SAFETY: it is only a stand-in.
        unsafe { receipt.redeem() }.pop().map(|fault| (fault.describe)().unwrap_err().to_string())
    }
}

#[test]
fn a_lost_rank_fails_what_had_not_ended() {
    let [first, _second, killed] = three();
    let [ended, stuck] = [true, false].map(|has_ended| first.queue(None, has_ended).unwrap());
    first.member.fate.review();
    killed.socket.shutdown(std::net::Shutdown::Both).unwrap();
    assert!(first.error_after_abort(stuck).unwrap().contains("rank 2 has been lost"));
    assert_eq!(first.error_after_abort(ended), None);
    assert!(first.queue(None, true).is_err());
}

#[test]
fn a_rank_that_fails_tells_the_others_before_it_aborts() {
    let [first, failing, _third] = three();
    let (stuck, started) = (first.queue(Some(2), false).unwrap(), Instant::now());
    failing.member.fail(Error::EventOrder);
    assert!(first.error_after_abort(stuck).unwrap().contains("rank 1 has failed: the event"));
    assert!(*failing.aborted_at.wait() - started >= GRACE);
}

#[test]
fn a_rank_may_leave_once_it_is_not_needed() {
    let [first, second, leaving] = three();
    [&first, &second, &leaving].iter().for_each(|it| drop(it.queue(None, true).unwrap()));
    let aborted_at = Arc::clone(&leaving.aborted_at);
    drop(leaving);
    let exchange = first.queue(Some(1), true).unwrap();
    // SAFETY: it is only a stand-in.
    assert!(unsafe { exchange.redeem() }.is_empty() && aborted_at.get().is_none());
    // The news may not have come yet.
    let error = second
        .queue(None, false)
        .map_or_else(|it| Some(it.to_string()), |it| second.error_after_abort(it));
    assert!(error.unwrap().contains("rank 2 has dropped its communicator"));
}

#[test]
fn a_rank_that_never_calls_is_given_up_on() {
    let [waiting, idle, _third] = three();
    waiting.member.fate.state().timeout = Duration::from_millis(300);
    let stuck = waiting.queue(None, false).unwrap();
    assert!(waiting.error_after_abort(stuck).unwrap().contains("have not answered in 300ms"));
    idle.aborted_at.wait();
    assert!(idle.queue(None, true).is_err());
}

#[test]
fn ranks_that_disagree_are_refused() {
    let messages =
        |seats| Meeting::new().join_all::<2>(seats).map(|it| it.err().unwrap().to_string());
    assert!(
        messages([(0, 2), (0, 2)]).iter().all(|it| it.contains("two processes have that number"))
    );
    assert!(messages([(0, 2), (1, 3)]).iter().all(|it| it.contains("another counts")));
    let alone = Meeting::new().join(0, 2, Duration::from_millis(100)).err().unwrap();
    assert!(alone.to_string().contains("have not answered in 100ms"));
}

#[test]
fn strangers_do_not_disturb_a_meeting() {
    let meeting = Meeting::new();
    TcpStream::connect(meeting.1).unwrap().write_all(&[0xff; 64]).unwrap();
    let stranger = Meeting(u64::MAX, meeting.1).join(0, 1, AMPLE).err().unwrap();
    assert!(stranger.to_string().contains("another job is using that port"));
    meeting.join(0, 1, AMPLE).unwrap();
}
