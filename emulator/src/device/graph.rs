//! Work that has been captured from a stream, to be queued many times.

use super::{Event, Stream, lock, stream::Work};
use crate::error::Result;
use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering},
};

/// A clone is the same graph. It lasts until its last replay has ended.
#[derive(Clone)]
pub struct Graph(Arc<Contents>);

struct Contents {
    id: u64,
    nodes: Mutex<Vec<Node>>,
    kept: Mutex<Vec<Box<dyn Send>>>,
}

#[derive(Clone)]
pub(super) enum Node {
    Work(Work),
    Record(Event),
    Follow(Event),
}

impl Default for Graph {
    fn default() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (id, (nodes, kept)) = (COUNT.fetch_add(1, Ordering::Relaxed), Default::default());
        Self(Arc::new(Contents { id, nodes, kept }))
    }
}

impl Graph {
    /// No other graph has it.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn add(&self, node: Node) {
        lock(&self.0.nodes).push(node);
    }

    /// Has each replay record the event, after the work so far.
    pub fn record(&self, event: &Event) {
        self.add(Node::Record(event.clone()));
    }

    /// Has each replay wait for the event, as that is set when the replay is queued.
    pub fn follow(&self, event: &Event) {
        self.add(Node::Follow(event.clone()));
    }

    /// Drops `value` when the graph ends.
    pub fn keep(&self, value: Box<dyn Send>) {
        lock(&self.0.kept).push(value);
    }

    /// Queues all of its work.
    pub fn replay(&self, stream: &Arc<Stream>) -> Result {
        let nodes = lock(&self.0.nodes).clone();
        for run in nodes.chunk_by(|a, b| matches!((a, b), (Node::Work(_), Node::Work(_)))) {
            match run {
                [Node::Record(event)] => stream.record(event)?,
                [Node::Follow(event)] => stream.follow(event)?,
                // As one piece, since a stream holds only so many.
                _ => stream.push(self.as_work(run.to_vec()))?,
            }
        }
        Ok(())
    }

    fn as_work(&self, run: Vec<Node>) -> Work {
        let graph = self.clone();
        Arc::new(move || {
            let _kept = &graph;
            run.iter()
                .try_for_each(|node| if let Node::Work(work) = node { work() } else { Ok(()) })
        })
    }
}
