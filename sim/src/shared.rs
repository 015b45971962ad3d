//! One block's shared memory.

use crate::{Element, Span, check::LocalPages};
use std::{
    alloc::{self, Layout},
    any::TypeId,
    panic::Location,
    ptr::NonNull,
};

/// Fresh shared memory holds this, so that code which expects zeros fails here too.
pub(crate) const POISON: u8 = 0xA5;

/// The most that any element may be aligned to.
const DYNAMIC_ALIGN: usize = 256;

/// One `shared!`.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// `None` for the dynamic region.
    pub(crate) id: Option<TypeId>,
    pub(crate) layout: Layout,
    pub(crate) location: &'static Location<'static>,
}

pub(crate) struct SharedMemory {
    regions: Vec<Region>,
    dynamic_bytes: usize,
}

impl SharedMemory {
    pub(crate) fn new(dynamic_bytes: usize) -> Self {
        Self { regions: Vec::new(), dynamic_bytes }
    }

    pub(crate) fn clear(&mut self) {
        self.regions.clear();
    }

    pub(crate) fn dynamic_layout(&self) -> Layout {
        Layout::from_size_align(self.dynamic_bytes, DYNAMIC_ALIGN).expect("a launch's limit")
    }

    /// The site's allocation. When a thread first reaches that, it is made and given to `start`.
    pub(crate) fn site(&mut self, site: Site, start: impl FnOnce(NonNull<u8>)) -> NonNull<u8> {
        if let Some(region) = self.regions.iter().find(|it| it.site.id == site.id) {
            return region.memory;
        }
        let region = self.regions.push_mut(Region::new(site));
        start(region.memory);
        region.memory
    }

    #[inline(always)]
    pub(crate) fn region_at(&mut self, address: usize) -> Option<&mut Region> {
        self.regions.iter_mut().find(|it| address.wrapping_sub(it.start()) < it.site.layout.size())
    }
}

pub(crate) struct Region {
    pub(crate) site: Site,
    memory: NonNull<u8>,
    pub(crate) pages: LocalPages,
}

impl Region {
    fn new(site: Site) -> Self {
        let layout = Self::allocated(site);
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        // SAFETY: these are the bytes just allocated.
        unsafe { memory.write_bytes(POISON, layout.size()) };
        Self { site, memory, pages: LocalPages::default() }
    }

    fn allocated(Site { layout, .. }: Site) -> Layout {
        Layout::from_size_align(layout.size().max(1), layout.align())
            .expect("one byte fits any alignment")
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> usize {
        self.memory.addr().get()
    }

    pub(crate) fn element(&self, Span { address, bytes }: Span) -> Element {
        Element::Shared {
            declared: self.site.location.into(),
            index: (address - self.start()) / bytes,
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.memory.as_ptr(), Self::allocated(self.site)) };
    }
}
