//! Vector clocks that share structure, so that passing one on costs little however many threads it names.

use ironwarp_abi::WARP_SIZE;
use std::{array, sync::Arc};

/// A count that each block keeps. It steps whenever one of its threads publishes what it has done.
pub(super) type Time = u32;

pub(super) type LaneTimes = [Time; WARP_SIZE as usize];

/// What makes an access. A clock can know of a thread's accesses of one kind, and not of its others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Maker {
    Thread,
    /// To know of a thread's own accesses is to know of these too.
    Atomic,
    /// The copy engine, for the barrier with this number.
    Load(u8),
}

impl Maker {
    /// Barriers that are under 4 KiB apart are told apart.
    pub(super) fn load(barrier: usize) -> Self {
        Self::Load((barrier / 16) as u8)
    }

    #[inline(always)]
    pub(super) fn is_load(self) -> bool {
        matches!(self, Self::Load(_))
    }
}

/// Some threads of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Group(u64);

impl Group {
    /// A barrier's loads are one group, whichever warp started them.
    pub(super) fn warp(block: u32, warp: u8, maker: Maker) -> Self {
        let within = match maker {
            Maker::Thread => [0, warp],
            Maker::Atomic => [1, warp],
            Maker::Load(barrier) => [2, barrier],
        };
        Self(u64::from(u16::from_be_bytes(within)) << 32 | u64::from(block))
    }

    /// The whole block, as if it were one more warp.
    pub(super) fn block(block: u32) -> Self {
        Self::warp(block, u8::MAX, Maker::Thread)
    }

    /// The multiplier is odd, so no two groups have the same path.
    fn branch(self, depth: u32) -> usize {
        let path = self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        path.rotate_left((depth + 1) * BRANCHES.ilog2()) as usize % BRANCHES
    }
}

const BRANCHES: usize = 8;

/// For each thread, the time up to which its accesses are known to have happened. It is a persistent trie.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Arc<Node>>);

enum Node {
    Leaf(Group, LaneTimes),
    Branch([Clock; BRANCHES]),
}

impl Clock {
    pub(super) fn of(group: Group, times: LaneTimes) -> Self {
        Self(Some(Arc::new(Node::Leaf(group, times))))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn get(&self, group: Group) -> Option<&LaneTimes> {
        let (mut node, mut depth) = (self.0.as_deref()?, 0);
        loop {
            match node {
                Node::Leaf(held, times) => return (*held == group).then_some(times),
                Node::Branch(children) => node = children[group.branch(depth)].0.as_deref()?,
            }
            depth += 1;
        }
    }

    /// Adds what `other` knows.
    pub(super) fn join(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = self.joined(other, 0);
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// It reuses a node wherever one knows all that the other does, which keeps later joins short.
    fn joined(&self, other: &Self, depth: u32) -> Self {
        let (Some(ours), Some(theirs), false) = (&self.0, &other.0, self.is(other)) else {
            return if self.is_empty() { other } else { self }.clone();
        };
        let node = match (&**ours, &**theirs) {
            (Node::Leaf(group, a), Node::Leaf(same, b)) if group == same => {
                Node::Leaf(*group, array::from_fn(|lane| a[lane].max(b[lane])))
            }
            _ => Node::Branch(array::from_fn(|branch| {
                self.child(branch, depth).joined(other.child(branch, depth), depth + 1)
            })),
        };
        let known = [ours, theirs].into_iter().find(|it| it.matches(&node));
        Self(Some(known.map_or_else(|| Arc::new(node), Arc::clone)))
    }

    /// A leaf counts as a branch that holds only itself.
    fn child(&self, branch: usize, depth: u32) -> &Self {
        match self.0.as_deref() {
            Some(Node::Branch(children)) => &children[branch],
            Some(Node::Leaf(group, _)) if group.branch(depth) == branch => self,
            _ => &Self(None),
        }
    }
}

impl Node {
    fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(_, a), Self::Leaf(_, b)) => a == b,
            (Self::Branch(a), Self::Branch(b)) => a.iter().zip(b).all(|(a, b)| a.is(b)),
            _ => false,
        }
    }
}
