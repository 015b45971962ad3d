//! Untyped memory, and what becomes of it when its last user has gone.

use super::{Mode, Span, foreign, foreign_graph::Memberships, history::History, pool::Block};
use crate::{
    backend::{Address, Memory, MemoryKind, Owner},
    error::{Error, IpcError, Result},
    gpu::Gpu,
    locks::lock,
};
use ironwarp_abi::ATOMIC_WORD_BYTES;
use ironwarp_device::{MAX_ALIGN, is_element};
use std::{
    alloc::Layout,
    mem,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Whose memory it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Ours,
    /// Another library's.
    Foreign,
    /// Another process's.
    Imported,
}

pub(crate) struct Allocation {
    pub(crate) gpu: Gpu,
    pub(crate) kind: MemoryKind,
    pub(crate) origin: Origin,
    pub(crate) start: Address,
    pub(super) bytes: usize,
    /// Before the memory and its owner, so that dropping it waits for them first.
    pub(crate) history: History,
    /// `None` if there are no bytes, as the driver refuses to allocate none.
    pub(crate) memory: Option<Box<dyn Memory>>,
    _owner: Option<Owner>,
    /// Something that is not a borrow reaches it, so submitting needs `submission`.
    is_aliased: AtomicBool,
    submission: Mutex<()>,
    pub(super) graphs: Memberships,
    /// Its address has been given out, and is in [`foreign`]'s list.
    pub(super) is_listed: AtomicBool,
    /// Another process or library may still be using it, so it is never reused.
    is_exported: AtomicBool,
    /// It is a copy of another process's memory, in which a write would be lost.
    is_snapshot: AtomicBool,
    /// It is only borrowed, so nothing can keep it alive.
    is_loan: AtomicBool,
    /// That loan has ended.
    is_returned: AtomicBool,
    /// Its elements are not valid for any bits, so only a copy or a fill ends its poison.
    keeps_poison: AtomicBool,
}

/// The layout of a buffer's element.
pub(crate) const fn element<T>() -> Layout {
    const { assert!(align_of::<T>() <= MAX_ALIGN, "an element may be aligned to at most 256 bytes") };
    Layout::new::<T>()
}

/// The size of `len` elements.
pub(crate) fn checked_bytes(len: usize, element: Layout) -> Result<usize> {
    // Kernels rely on the length's bound too, which matters if the elements have no size.
    let bytes = len.checked_mul(element.size()).filter(|&it| it.max(len) <= isize::MAX as usize);
    bytes.ok_or(Error::SizeOverflow { len, element_size: element.size() })
}

impl Allocation {
    /// Room with unspecified contents, and whether those are zeros.
    pub(crate) fn new(gpu: Gpu, kind: MemoryKind, bytes: usize) -> Result<(Arc<Self>, bool)> {
        gpu.backend().check_context()?;
        let allocate = |capacity| {
            let full = || match kind {
                MemoryKind::Pinned => Error::OutOfHostMemory { requested: bytes },
                _ => Error::OutOfMemory { requested: bytes, gpu },
            };
            gpu.with_room(|| gpu.backend().allocate(kind, capacity)?.ok_or_else(full))
                .map(Block::new)
        };
        let Block { history, memory, is_fresh } = match (bytes, kind) {
            (0, _) => return Ok((Arc::new(Self::empty(gpu, kind)), true)),
            (_, MemoryKind::Device) => gpu.pool().take(bytes, allocate)?,
            // An atomic on the last byte takes its whole word. The emulator allows for that, and wants exact sizes.
            _ if gpu.is_emulated() => allocate(bytes)?,
            _ => allocate(bytes.next_multiple_of(ATOMIC_WORD_BYTES))?,
        };
        let is_zeroed = is_fresh && memory.starts_zeroed();
        let mut this = Self::empty(gpu, kind);
        (this.start, this.bytes, this.history) = (memory.address(), bytes, history);
        this.memory = Some(memory);
        Ok((Arc::new(this), is_zeroed))
    }

    /// It is to hold elements of this type.
    pub(crate) fn note_element<T>(&self) {
        if !is_element::<T>() {
            self.keeps_poison.store(true, Relaxed);
        }
    }

    /// Whether a use that need not write every element counts as a retry, which ends poison.
    #[inline(always)]
    pub(crate) fn is_retried_by(&self, mode: Mode) -> bool {
        mode == Mode::Write && !self.keeps_poison.load(Relaxed)
    }

    fn empty(gpu: Gpu, kind: MemoryKind) -> Self {
        Self {
            gpu,
            kind,
            origin: Origin::Ours,
            start: Address(MAX_ALIGN),
            bytes: 0,
            history: History::default(),
            memory: None,
            _owner: None,
            is_aliased: false.into(),
            submission: Mutex::default(),
            graphs: Memberships::default(),
            is_listed: false.into(),
            is_exported: false.into(),
            is_snapshot: false.into(),
            is_loan: false.into(),
            is_returned: false.into(),
            keeps_poison: false.into(),
        }
    }

    /// All of an allocation that is not ours, which `owner` keeps alive if `memory` does not.
    pub(crate) fn borrowed(
        gpu: Gpu,
        origin: Origin,
        memory: Box<dyn Memory>,
        owner: Option<Owner>,
    ) -> Arc<Self> {
        let mut this = Self::empty(gpu, memory.kind());
        (this.origin, this.start, this.bytes) = (origin, memory.address(), memory.bytes());
        (this.memory, this._owner, this.is_aliased) = (Some(memory), owner, true.into());
        Arc::new(this)
    }

    pub(crate) fn span(self: &Arc<Self>) -> Span<'_> {
        Span { allocation: self, start: self.start, bytes: self.bytes }
    }

    /// Call it before anything that is not a borrow can use the memory.
    pub(crate) fn note_alias(&self) {
        self.is_aliased.store(true, Relaxed);
    }

    pub(crate) fn is_aliased(&self) -> bool {
        self.is_aliased.load(Relaxed)
    }

    pub(crate) fn lock_submission(&self) -> MutexGuard<'_, ()> {
        lock(&self.submission)
    }

    pub(crate) fn note_export(&self) {
        self.is_exported.store(true, Relaxed);
    }

    /// Prepares it for another library, which will keep it alive.
    #[cfg(any(feature = "arrow", feature = "dlpack"))]
    pub(crate) fn hand_out(&self) -> Result<()> {
        self.note_export();
        if self.is_loan() { Err(self.refusal("it is only borrowed")) } else { Ok(()) }
    }

    /// Whether it is only borrowed, so that its owner orders its uses and keeps it alive.
    pub(crate) fn is_loan(&self) -> bool {
        self.is_loan.load(Relaxed)
    }

    #[cfg(any(feature = "cudarc", feature = "dlpack"))]
    pub(crate) fn start_loan(&self) {
        self.is_loan.store(self.origin == Origin::Foreign, Relaxed);
    }

    /// No work that uses it is queued after this.
    #[cfg(any(feature = "cudarc", feature = "dlpack"))]
    pub(crate) fn end_loan(&self) {
        let _no_submission = self.lock_submission();
        self.is_returned.store(true, Relaxed);
    }

    pub(crate) fn note_snapshot(&self) {
        self.is_snapshot.store(true, Relaxed);
        // So that no launch takes it for ordinary memory.
        self.note_alias();
    }

    /// Fails unless work on `gpu` may use it in this way.
    pub(crate) fn check_use(&self, gpu: Gpu, mode: Mode) -> Result<()> {
        if !self.is_usable_on(gpu) {
            return Err(Error::WrongDevice { what: "a buffer", expected: gpu, found: self.gpu });
        }
        if mode == Mode::Write && self.is_snapshot.load(Relaxed) {
            return Err(IpcError::StagedWrite.into());
        }
        self.check_live()
    }

    /// Whether work on `gpu` can address it.
    pub(crate) fn is_usable_on(&self, gpu: Gpu) -> bool {
        self.gpu == gpu
            || self.kind.is_host_accessible() && self.gpu.is_simulated() == gpu.is_simulated()
    }

    /// Fails if it is another library's, which has freed it.
    #[inline]
    pub(crate) fn check_live(&self) -> Result<()> {
        let is_freed = || self.memory.as_ref().is_some_and(|it| !it.is_live());
        match (self.origin, self.is_loan()) {
            (_, true) if self.is_returned.load(Relaxed) => {
                Err(self.refusal("it was only borrowed"))
            }
            (Origin::Foreign, false) if is_freed() => Err(self.refusal("its owner has freed it")),
            _ => Ok(()),
        }
    }

    #[cold]
    fn refusal(&self, reason: &'static str) -> Error {
        Error::ForeignMemory { address: self.start.0, bytes: self.bytes, reason }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if *self.is_listed.get_mut() {
            foreign::unlist(self.start);
        }
        if (self.origin, self.kind) == (Origin::Ours, MemoryKind::Device)
            && let Some(memory) = self.memory.take()
        {
            let block = Block { history: mem::take(&mut self.history), memory, is_fresh: false };
            self.gpu.pool().give_back(self.bytes, block, !*self.is_exported.get_mut());
        }
    }
}
