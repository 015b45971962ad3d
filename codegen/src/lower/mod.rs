//! The passes that rewrite what the host's IR has no way to say into the GPU's terms.

pub(crate) mod atomics;
pub(crate) mod grid;
pub(crate) mod heap;
pub(crate) mod hooks;
pub(crate) mod products;
pub(crate) mod shared;
pub(crate) mod stack;
