//! Times each of a communicator's calls against the same call made to NCCL directly, in the same processes.
//!
//! Start it with a launcher, as in `torchrun --no-python --nproc-per-node 2 target/release/deps/collectives-…`.

use ironwarp::{
    nccl::{Communicator, Reduction::Sum},
    prelude::*,
};
use libloading::Library;
use std::{env, ffi::c_void, ptr, time::Instant};

const ROUNDS: usize = 61;

/// NCCL's numbers for `f32` and for a sum.
const FLOAT: i32 = 7;
const SUM: i32 = 0;

type Pointer = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId([u8; 128]);

/// Calls one of NCCL's functions, whose parameters must have the types of the arguments.
macro_rules! nccl {
    ($library:ident.$name:ident($($argument:expr),*)) => {{
        static FUNCTION: std::sync::OnceLock<unsafe extern "C" fn()> = std::sync::OnceLock::new();
        // SAFETY: each use gives the function what NCCL's header asks for.
        let status = unsafe {
            let function = *FUNCTION.get_or_init(|| *$library.get(stringify!($name)).unwrap());
            #[allow(clippy::missing_transmute_annotations)]
            let function: unsafe extern "C" fn($(nccl!(@inferred $argument)),*) -> i32 = std::mem::transmute(function);
            function($($argument),*)
        };
        assert_eq!(status, 0, stringify!($name));
    }};
    (@inferred $argument:expr) => { _ };
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare(ranks: &mut Communicator) -> anyhow::Result<()> {
    // SAFETY: NVIDIA's library is safe to initialise.
    let library =
        unsafe { Library::new(env::var_os("IRONWARP_NCCL").unwrap_or("libnccl.so.2".into())) }?;
    let (me, count, stream) = (ranks.rank(), ranks.ranks(), Stream::new()?);
    let (next, previous, raw) = ((me + 1) % count, (me + count - 1) % count, stream.as_raw());

    let (mut id, mut direct): (_, Pointer) = (UniqueId([0; 128]), ptr::null_mut());
    if me == 0 {
        nccl!(library.ncclGetUniqueId(&raw mut id));
    }
    let mut shared = DeviceBuffer::from_slice(&id.0)?;
    ranks.broadcast(&mut shared, 0, &stream)?;
    shared.copy_to(&mut id.0, &stream)?;
    nccl!(library.ncclCommInitRank(&raw mut direct, count, id, me));

    for (len, calls) in [(256_usize, 20), (1 << 18, 8), (1 << 22, 2)] {
        let (mut part, mut all) =
            (DeviceBuffer::<f32>::zeroed(len)?, DeviceBuffer::<f32>::zeroed(len * count as usize)?);
        let (p, a): (Pointer, Pointer) = (part.as_mut_ptr().cast(), all.as_mut_ptr().cast());
        for name in ["all_reduce", "reduce_scatter", "broadcast", "all_gather", "send and receive"]
        {
            let mut ours = || match name {
                "all_reduce" => ranks.all_reduce(&mut part, Sum, &stream),
                "reduce_scatter" => ranks.reduce_scatter(&all, &mut part, Sum, &stream),
                "broadcast" => ranks.broadcast(&mut part, 0, &stream),
                "all_gather" => ranks.all_gather(&part, &mut all, &stream),
                _ => {
                    let mut group = ranks.group();
                    group.send(&part, next).and(group.receive(all.slice_mut(..len), previous))?;
                    group.queue(&stream)
                }
            };
            let mut theirs = || {
                match name {
                    "all_reduce" => {
                        nccl!(library.ncclAllReduce(p, p, len, FLOAT, SUM, direct, raw))
                    }
                    "reduce_scatter" => {
                        nccl!(library.ncclReduceScatter(a, p, len, FLOAT, SUM, direct, raw))
                    }
                    "broadcast" => nccl!(library.ncclBroadcast(p, p, len, FLOAT, 0, direct, raw)),
                    "all_gather" => nccl!(library.ncclAllGather(p, a, len, FLOAT, direct, raw)),
                    _ => {
                        nccl!(library.ncclGroupStart());
                        nccl!(library.ncclSend(p, len, FLOAT, next, direct, raw));
                        nccl!(library.ncclRecv(a, len, FLOAT, previous, direct, raw));
                        nccl!(library.ncclGroupEnd());
                    }
                }
                Ok(())
            };
            // The time to queue a call, and the time until it has run.
            let time = |call: &mut dyn FnMut() -> ironwarp::Result<()>| {
                let started = Instant::now();
                let each = || started.elapsed().as_secs_f64() * 1e6 / f64::from(calls);
                let queued = (0..calls).try_for_each(|_| call()).map(|()| each())?;
                stream.synchronize().map(|()| [queued, each()])
            };
            let mut times = Vec::new();
            for _ in 0..ROUNDS {
                times.push([time(&mut ours)?, time(&mut theirs)?]);
            }
            let [[our_host, ours], [their_host, theirs]] = [0, 1].map(|side| {
                [0, 1].map(|part| median(times.iter().map(|it| it[side][part]).collect()))
            });
            if me == 0 {
                println!(
                    "{name:16} {:9} bytes: {ours:8.1} µs against {theirs:8.1}, {:.3}×; to queue, {our_host:.1} against {their_host:.1}",
                    4 * len,
                    ours / theirs
                );
            }
        }
    }
    nccl!(library.ncclCommDestroy(direct));
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let mut ranks = Communicator::from_env()?;
    ranks.gpu().scope(|| compare(&mut ranks))
}
