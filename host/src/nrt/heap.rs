//! Orders a device's kernels with the changes to its heap, which takes no memory until one allocates.

use super::memory::Installed;
use crate::{
    Error, Gpu, Result,
    backend::{Address, Queue},
    graph, lock,
    settings::Settings,
};
use ironwarp_abi::Page;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

pub(crate) struct Heap {
    /// A launch holds it for reading while it is queued.
    state: RwLock<State>,
    /// Locked after `state`.
    has_statistics: Mutex<bool>,
    /// The queues that have run kernels which allocate.
    users: Mutex<Vec<Weak<dyn Queue>>>,
}

struct State {
    pages: usize,
    installed: Option<Installed>,
}

impl Heap {
    pub(crate) fn new(settings: &Settings) -> Self {
        let state = State { pages: settings.heap_bytes.div_ceil(Page::BYTES), installed: None };
        let has_statistics = Mutex::new(settings.heap_statistics);
        Self { state: RwLock::new(state), has_statistics, users: Mutex::default() }
    }

    fn shared(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn exclusive(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for every kernel that allocates and has been queued.
    fn wait(&self) -> Result<()> {
        graph::forbid("wait")?;
        let users: Vec<_> = lock(&self.users).iter().filter_map(Weak::upgrade).collect();
        users.iter().try_for_each(|queue| queue.synchronize())
    }

    /// Hold the result while a kernel that allocates is put on `queue`.
    #[cold]
    pub(crate) fn admit(&self, queue: &Arc<dyn Queue>) -> impl Sized + use<'_> {
        let admitted = self.shared();
        let (mut users, queue) = (lock(&self.users), Arc::downgrade(queue));
        if !users.iter().any(|it| it.ptr_eq(&queue)) {
            users.retain(|it| it.strong_count() > 0);
            users.push(queue);
        }
        admitted
    }

    /// Where its [`Heap`](ironwarp_abi::Heap) is, for good.
    pub(crate) fn address(&self, gpu: Gpu) -> Result<Address> {
        if let Some(installed) = &self.shared().installed {
            return Ok(installed.address());
        }
        let state = &mut *self.exclusive();
        match &mut state.installed {
            Some(installed) => Ok(installed.address()),
            none => Ok(none.insert(self.install(gpu, state.pages)?).address()),
        }
    }

    fn install(&self, gpu: Gpu, pages: usize) -> Result<Installed> {
        let installed = Installed::new(gpu, pages)?;
        if self.has_statistics() {
            installed.switch_statistics(true)?;
            super::warn_unless_all_is_counted(gpu);
        }
        Ok(installed)
    }

    pub(super) fn size(&self) -> usize {
        self.shared().pages.saturating_mul(Page::BYTES)
    }

    pub(super) fn resize(&self, gpu: Gpu, bytes: usize) -> Result<()> {
        let (mut state, pages) = (self.exclusive(), bytes.div_ceil(Page::BYTES));
        self.wait()?;
        match &mut state.installed {
            Some(heap) if !heap.is_empty()? => return Err(Error::HeapInUse { gpu }),
            Some(heap) => heap.replace_arena(pages)?,
            none => *none = Some(self.install(gpu, pages)?),
        }
        state.pages = pages;
        Ok(())
    }

    pub(super) fn reset(&self) -> Result<()> {
        let state = self.exclusive();
        self.wait()?;
        state.installed.iter().try_for_each(|heap| heap.forget_blocks(state.pages))
    }

    pub(super) fn has_statistics(&self) -> bool {
        *lock(&self.has_statistics)
    }

    pub(super) fn switch_statistics(&self, gpu: Gpu, on: bool) -> Result<()> {
        self.wait()?;
        let state = self.shared();
        let mut has_statistics = lock(&self.has_statistics);
        state.installed.iter().try_for_each(|heap| heap.switch_statistics(on))?;
        *has_statistics = on;
        if on {
            super::warn_unless_all_is_counted(gpu);
        }
        Ok(())
    }

    pub(super) fn counters(&self) -> Result<[u64; 4]> {
        if !self.has_statistics() {
            return Err(Error::StatsDisabled);
        }
        self.wait()?;
        self.shared().installed.as_ref().map_or(Ok([0; 4]), Installed::counters)
    }
}
