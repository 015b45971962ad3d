//! One block's shared memory.

use std::{
    alloc::{self, Layout},
    any::TypeId,
    ptr::NonNull,
};

/// Fresh shared memory holds this, so that code which expects zeros fails here too.
pub(crate) const POISON: u8 = 0xA5;

/// The most that any element may be aligned to.
const DYNAMIC_ALIGN: usize = 256;

pub(crate) struct SharedMemory {
    sites: Vec<(TypeId, Region)>,
    dynamic: Option<Region>,
    dynamic_bytes: usize,
}

impl SharedMemory {
    pub(crate) fn new(dynamic_bytes: usize) -> Self {
        Self { sites: Vec::new(), dynamic: None, dynamic_bytes }
    }

    /// The allocation for one `shared!` site, made when a thread first reaches it.
    pub(crate) fn site(
        &mut self,
        site: TypeId,
        layout: Layout,
        start: impl FnOnce(NonNull<u8>),
    ) -> NonNull<u8> {
        if let Some((_, region)) = self.sites.iter().find(|(id, _)| *id == site) {
            return region.start;
        }
        let region = Region::new(layout);
        start(region.start);
        self.sites.push_mut((site, region)).1.start
    }

    /// The site that holds an address, which is `None` for the dynamic region, with its memory.
    fn find(&self, address: *const u8) -> Option<(Option<TypeId>, &Region)> {
        let sites = self.sites.iter().map(|(site, region)| (Some(*site), region));
        let mut all = sites.chain(self.dynamic.iter().map(|region| (None, region)));
        all.find(|(_, region)| region.offset_of(address) < region.layout.size())
    }

    pub(crate) fn contains(&self, address: *const u8) -> bool {
        self.find(address).is_some()
    }

    /// The place in `other` that matches one in this. Only slots are mapped, which need no setting up.
    pub(crate) fn counterpart(&self, address: *const u8, other: &mut Self) -> Option<*const u8> {
        let (site, region) = self.find(address)?;
        let start = match site {
            Some(site) => other.site(site, region.layout, |_| {}),
            None => other.dynamic().cast(),
        };
        Some(start.as_ptr().wrapping_add(region.offset_of(address)))
    }

    pub(crate) fn dynamic(&mut self) -> NonNull<[u8]> {
        let bytes = self.dynamic_bytes;
        let region = self.dynamic.get_or_insert_with(|| {
            Region::new(Layout::from_size_align(bytes, DYNAMIC_ALIGN).expect("a launch's limit"))
        });
        NonNull::slice_from_raw_parts(region.start, bytes)
    }
}

struct Region {
    start: NonNull<u8>,
    layout: Layout,
}

impl Region {
    fn offset_of(&self, address: *const u8) -> usize {
        address.addr().wrapping_sub(self.start.addr().get())
    }

    fn new(layout: Layout) -> Self {
        let layout = Layout::from_size_align(layout.size().max(1), layout.align())
            .expect("one byte fits any alignment");
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        // SAFETY: these are the bytes just allocated.
        unsafe { start.write_bytes(POISON, layout.size()) };
        Self { start, layout }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}
