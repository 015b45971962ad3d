//! Two values that travel together.

use crate::Element;
use bytemuck::{AnyBitPattern, Zeroable};

/// Unlike a tuple, it is an `Element` if both of its fields are, so that what makes a buffer of it need not wait.
#[derive(Clone, Copy)]
pub(crate) struct Pair<K, V> {
    pub(crate) key: K,
    pub(crate) value: V,
}

// SAFETY: both of its fields are valid for any bits.
unsafe impl<K: Element, V: Element> Zeroable for Pair<K, V> {}
// SAFETY: as above.
unsafe impl<K: Element, V: Element> AnyBitPattern for Pair<K, V> {}
