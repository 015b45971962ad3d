//! Parameters of more bytes than older drivers allow.

use crate::{
    common::mix,
    harness::{table, tests},
};
use ironwarp::{Graph, Result, prelude::*};

tests![
    the_largest_arrive_whole,
    a_graph_keeps_them,
    a_thread_can_change_its_copy,
    only_they_need_a_newer_driver
];

/// With the output and the hidden parameters, this many words take 32,760 bytes.
const MOST: usize = 4087;

/// The same for 4096 bytes.
const MOST_FOR_ANY_DRIVER: usize = 504;

#[kernel]
fn reverse<const N: usize>(words: [u64; N], out: Out<u64>) {
    out.each().for_each(|(i, out)| *out = words[N - 1 - i]);
}

fn words<const N: usize>() -> [u64; N] {
    std::array::from_fn(|i| mix((N - 1 - i) as u64))
}

fn the_largest_arrive_whole() -> Result<()> {
    // Only a GPU runs the assembler's fault, so the guard is looked for too.
    assert!(reverse::<MOST>::ptx()?.contains("[%place]"));
    // With a thread for each element and with fewer, for each form.
    for blocks in [32, 2] {
        let mut out = vec![0; MOST];
        launch!(reverse[blocks, 128](words::<MOST>(), &mut out))?;
        assert_eq!(out, table(MOST, |i| mix(i as u64)));
    }
    Ok(())
}

fn a_graph_keeps_them() -> Result<()> {
    let mut out = DeviceBuffer::zeroed(MOST)?;
    let graph = Graph::capture(|| launch!(reverse[32, 128](words::<MOST>(), &mut out)))?;
    graph.launch(&Stream::new()?)?;
    assert_eq!(out.to_vec()?, table(MOST, |i| mix(i as u64)));
    Ok(())
}

fn a_thread_can_change_its_copy() -> Result<()> {
    #[kernel]
    fn shift(mut words: [u64; 2000], out: Out<[u64; 2]>) {
        for (i, out) in out.each() {
            words[i] = 0;
            *out = [words[1], words[1999 - i]];
        }
    }
    let (words, mut out) = (words::<2000>(), [[0; 2]; 3]);
    launch!(shift[1, 3](words, &mut out))?;
    assert_eq!(out, [[words[1], words[1999]], [0, words[1998]], [words[1], words[1997]]]);
    Ok(())
}

fn only_they_need_a_newer_driver() -> Result<()> {
    assert!(reverse::<MOST_FOR_ANY_DRIVER>::ptx()?.contains("\n.version 7.4\n"));
    assert!(reverse::<{ MOST_FOR_ANY_DRIVER + 1 }>::ptx()?.contains("\n.version 8.1\n"));
    Ok(())
}
