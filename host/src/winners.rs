//! What tuning has chosen, in the cache on disk. Each is an entry whose contents are the winner's description.

use crate::{
    cache::{Cache, Key},
    error::Result,
    gpu::Gpu,
    images::all_images,
};
use std::sync::LazyLock;

/// One question that a tuner has asked of a kind of device.
pub struct Contest(Key);

impl Contest {
    /// `terms` describe it. It is another if any of the program's kernels is.
    pub fn new(gpu: Gpu, terms: &[&str]) -> Self {
        static PROGRAM: LazyLock<Key> = LazyLock::new(|| {
            let mut code = Vec::from_iter(
                all_images().flat_map(|image| image.variants).map(|it| it.ptx.as_bytes()),
            );
            code.sort_unstable();
            Key::of(&[b"winner 1"]).with(&code)
        });
        let terms = Vec::from_iter(terms.iter().map(|term| term.as_bytes()));
        Self(PROGRAM.with(&[gpu.name().as_bytes()]).with(&terms))
    }

    /// The winner, if it has been kept.
    pub fn winner(&self) -> Result<Option<String>> {
        Ok(Cache::open()?.and_then(|cache| String::from_utf8(cache.load(self.0)?).ok()))
    }

    /// Keeps the winner, if the cache can be written.
    pub fn keep(&self, winner: &str) -> Result<()> {
        Cache::open()
            .map(|cache| cache.iter().for_each(|cache| cache.store(self.0, winner.as_bytes())))
    }
}
