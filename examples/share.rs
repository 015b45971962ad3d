//! A producer and a consumer process share one buffer: `cargo run --example share`.
//!
//! The handle crosses a pipe once. After that only one byte does, to say whose turn it is.

use ironwarp::prelude::*;
use std::{
    env,
    error::Error,
    io::{self, Read, Write},
    process::{Command, Stdio},
};

const LEN: usize = 1 << 16;
const FRAMES: u64 = 5;

type Outcome = Result<(), Box<dyn Error>>;

#[kernel]
fn draw(frame: u64, values: Out<u64>) {
    values.each().for_each(|(i, value)| *value = frame * i as u64);
}

#[kernel]
fn sum(values: &[u64], total: &[AtomicU64]) {
    let share = values.iter().skip(thread::index()).step_by(thread::count()).sum();
    total[0].fetch_add(share, Ordering::Relaxed);
}

fn produce() -> Outcome {
    let mut values = DeviceBuffer::zeroed(LEN)?;
    let mut consumer = Command::new(env::current_exe()?);
    let mut consumer =
        consumer.arg("consume").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut requests, mut replies) =
        consumer.stdin.take().zip(consumer.stdout.take()).ok_or("no pipes")?;

    let handle = values.ipc_handle()?;
    bincode::serde::encode_into_std_write(&handle, &mut requests, bincode::config::standard())?;
    for frame in 1..=FRAMES {
        draw::forall(LEN).launch(frame, &mut values)?;
        // Nothing else orders one process's work after another's.
        ironwarp::synchronize()?;
        requests.write_all(&[1])?;

        let mut reply = [0; 8];
        replies.read_exact(&mut reply)?;
        let (total, expected) = (u64::from_le_bytes(reply), frame * (0..LEN as u64).sum::<u64>());
        println!("frame {frame}: the consumer's sum is {total}");
        if total != expected {
            return Err(format!("it should be {expected}").into());
        }
    }
    drop(requests);
    // The memory must outlast the consumer's mapping.
    if consumer.wait()?.success() { Ok(()) } else { Err("the consumer failed".into()) }
}

fn consume() -> Outcome {
    let (mut requests, mut replies) = (io::stdin().lock(), io::stdout().lock());
    let handle: IpcHandle<u64> =
        bincode::serde::decode_from_std_read(&mut requests, bincode::config::standard())?;
    // SAFETY: the producer waits for this process, and writes only between a reply and a request.
    let values = unsafe { handle.open() }?;
    while requests.read(&mut [0])? != 0 {
        let mut total = [0];
        launch!(sum[8, 256](&values, &mut total))?;
        replies.write_all(&total[0].to_le_bytes())?;
        replies.flush()?;
    }
    Ok(values.close()?)
}

fn main() -> Outcome {
    if env::args().nth(1).as_deref() == Some("consume") { consume() } else { produce() }
}
