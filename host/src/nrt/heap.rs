//! The memory behind a device's heap. None is taken until a kernel that allocates is loaded.

use crate::{
    Error, Gpu, MemoryKind, Result,
    backend::{Address, Memory, Queue, Route},
    graph, lock,
    settings::Settings,
};
use ironwarp_abi::{self as abi, Arena, Page, Room, Statistics};
use std::{
    mem::offset_of,
    sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard, Weak},
};

const STATISTICS: usize = offset_of!(abi::Heap, statistics);

pub(crate) struct Heap {
    /// A launch holds it for reading while it is queued.
    state: RwLock<State>,
    /// The queues that have run kernels which allocate.
    users: Mutex<Vec<Weak<dyn Queue>>>,
}

struct State {
    pages: usize,
    has_statistics: bool,
    installed: Option<Installed>,
}

struct Installed {
    queue: Arc<dyn Queue>,
    /// An [`abi::Heap`].
    root: Box<dyn Memory>,
    _arena: Option<Box<dyn Memory>>,
}

impl Heap {
    pub(crate) fn new(settings: &Settings) -> Self {
        let pages = settings.heap_bytes.div_ceil(Page::BYTES);
        let state = State { pages, has_statistics: settings.heap_statistics, installed: None };
        Self { state: RwLock::new(state), users: Mutex::default() }
    }

    fn exclusive(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for every kernel that allocates, and lets no more be queued.
    fn at_rest(&self) -> Result<RwLockWriteGuard<'_, State>> {
        graph::forbid("wait")?;
        let state = self.exclusive();
        let users: Vec<_> = lock(&self.users).iter().filter_map(Weak::upgrade).collect();
        users.iter().try_for_each(|queue| queue.synchronize())?;
        Ok(state)
    }

    /// Hold the result while a kernel that allocates is put on `queue`.
    #[cold]
    pub(crate) fn admit(&self, queue: &Arc<dyn Queue>) -> impl Sized + use<'_> {
        let admitted = self.state.read().unwrap_or_else(PoisonError::into_inner);
        let (mut users, queue) = (lock(&self.users), Arc::downgrade(queue));
        if !users.iter().any(|it| it.ptr_eq(&queue)) {
            users.retain(|it| it.strong_count() > 0);
            users.push(queue);
        }
        admitted
    }

    /// Where its [`abi::Heap`] is, for good.
    pub(crate) fn address(&self, gpu: Gpu) -> Result<Address> {
        let known = |state: &State| state.installed.as_ref().map(|it| it.root.address());
        if let Some(address) = known(&self.state.read().unwrap_or_else(PoisonError::into_inner)) {
            return Ok(address);
        }
        let mut state = self.exclusive();
        let (pages, has_statistics) = (state.pages, state.has_statistics);
        Ok(match &mut state.installed {
            Some(installed) => installed,
            none => none.insert(Installed::new(gpu, pages, has_statistics)?),
        }
        .root
        .address())
    }

    pub(super) fn size(&self) -> usize {
        self.state.read().unwrap_or_else(PoisonError::into_inner).pages.saturating_mul(Page::BYTES)
    }

    pub(super) fn resize(&self, gpu: Gpu, bytes: usize) -> Result<()> {
        let (mut state, pages) = (self.at_rest()?, bytes.div_ceil(Page::BYTES));
        let has_statistics = state.has_statistics;
        match &mut state.installed {
            Some(heap) if heap.read(offset_of!(abi::Heap, pages_in_use))? != [0; 2] => {
                return Err(Error::HeapInUse { gpu });
            }
            Some(heap) => heap.replace_arena(gpu, pages)?,
            none => *none = Some(Installed::new(gpu, pages, has_statistics)?),
        }
        state.pages = pages;
        Ok(())
    }

    pub(super) fn has_statistics(&self) -> bool {
        self.state.read().unwrap_or_else(PoisonError::into_inner).has_statistics
    }

    pub(super) fn switch_statistics(&self, gpu: Gpu, on: bool) -> Result<()> {
        let mut state = self.at_rest()?;
        state.installed.iter().try_for_each(|heap| heap.switch_statistics(on))?;
        state.has_statistics = on;
        if on {
            super::warn_unless_all_is_counted(gpu);
        }
        Ok(())
    }

    pub(super) fn counters(&self) -> Result<[u64; 4]> {
        if !self.has_statistics() {
            return Err(Error::StatsDisabled);
        }
        let read = |heap: &Installed| heap.read(STATISTICS + offset_of!(Statistics, counters));
        self.at_rest()?.installed.as_ref().map_or(Ok([0; 4]), read)
    }
}

fn allocate(gpu: Gpu, bytes: usize) -> Result<Box<dyn Memory>> {
    let full = || Error::OutOfMemory { requested: bytes, gpu };
    if bytes > gpu.total_memory() {
        return Err(full());
    }
    gpu.with_room(|| gpu.backend().allocate(MemoryKind::Device, bytes)?.ok_or_else(full))
}

/// Call its methods only while no kernel is using the heap.
impl Installed {
    fn new(gpu: Gpu, pages: usize, has_statistics: bool) -> Result<Self> {
        let (queue, root) =
            (gpu.with_room(|| gpu.backend().queue())?, allocate(gpu, size_of::<abi::Heap>())?);
        let mut this = Self { queue, root, _arena: None };
        this.zero(&*this.root, size_of::<abi::Heap>())?;
        this.replace_arena(gpu, pages)?;
        this.switch_statistics(has_statistics)?;
        if has_statistics {
            super::warn_unless_all_is_counted(gpu);
        }
        Ok(this)
    }

    fn replace_arena(&mut self, gpu: Gpu, len: usize) -> Result<()> {
        let records = len.saturating_mul(size_of::<Page>());
        let marks = len.div_ceil(64) * size_of::<Room>();
        // One more page lets the first be aligned.
        let bytes =
            (len + 1).saturating_mul(Page::BYTES).saturating_add(records).saturating_add(marks);
        let memory = allocate(gpu, bytes)?;
        self.zero(&*memory, records + marks)?;
        let (pages, room) = (memory.address(), memory.address().offset(records));
        let start = Address(room.offset(marks).0.next_multiple_of(Page::BYTES)).as_pointer();
        let arena = Arena { start, len, pages: pages.as_pointer(), room: room.as_pointer() };
        self.write(offset_of!(abi::Heap, searched), &0_u64)?;
        self.write(offset_of!(abi::Heap, arena), &arena)?;
        self._arena = Some(memory);
        Ok(())
    }

    fn switch_statistics(&self, on: bool) -> Result<()> {
        self.write(STATISTICS + offset_of!(Statistics, enabled), &u64::from(on))
    }

    fn zero(&self, memory: &dyn Memory, bytes: usize) -> Result<()> {
        if memory.starts_zeroed() || bytes == 0 {
            return Ok(());
        }
        // SAFETY: it has that many bytes, and outlasts the wait.
        unsafe { self.queue.fill(memory.address(), &[0], bytes) }.and(self.queue.synchronize())
    }

    fn write<T>(&self, offset: usize, field: &T) -> Result<()> {
        let route = Route::Upload {
            from: std::ptr::from_ref(field).cast(),
            to: self.root.address().offset(offset),
        };
        // SAFETY: the root has such a field, and both outlast the wait.
        unsafe { self.queue.copy(route, size_of::<T>()) }.and(self.queue.synchronize())
    }

    fn read<const N: usize>(&self, offset: usize) -> Result<[u64; N]> {
        let mut words = [0; N];
        let route = Route::Download {
            from: self.root.address().offset(offset),
            to: words.as_mut_ptr().cast(),
        };
        // SAFETY: the root has such a field, and both outlast the wait.
        unsafe { self.queue.copy(route, size_of_val(&words)) }.and(self.queue.synchronize())?;
        Ok(words)
    }
}
