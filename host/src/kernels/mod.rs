//! The kernels that a device has loaded.

mod warnings;

pub(crate) use warnings::Warnings;

use crate::{
    backend::{Function, Kernel, check_local_bytes},
    cache::{self, Outcome, Policy},
    code::{self, Assembler, Assembly, Code, Input, Toolkit},
    error::{CodeError, Error, Result},
    gpu::{Gpu, PerGpu},
    heap::Heap,
    images,
    locks::lock,
};
use ironwarp_abi::{Image, Origin, Param, Record, ShapeSeen, Variant};
use std::{
    any::TypeId,
    cell::Cell,
    collections::BTreeMap,
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

/// How many kernels have been compiled afresh, which outdates what threads remember.
static REPLACED: AtomicUsize = AtomicUsize::new(0);

/// A kernel that a device can launch.
pub(crate) struct Loaded {
    pub(crate) function: Function,
    /// A foreign kernel has none, as each launch gives its own.
    pub(crate) params: &'static [Param],
    /// The first size of block that it is specialised for.
    pub(crate) preferred_block: Option<[u32; 3]>,
    pub(crate) shape_seen: ShapeSeen,
    pub(crate) warnings: Warnings,
}

impl Loaded {
    pub(crate) fn foreign(gpu: Gpu, function: Function) -> Self {
        let (warnings, shape_seen) = (Warnings::new(gpu, &function, true), ShapeSeen::Grid);
        Self { function, params: &[], preferred_block: None, shape_seen, warnings }
    }
}

/// A kernel's code, locked while it is compiled so that threads do not all do that.
type Slot = Arc<Mutex<Option<&'static Loaded>>>;

#[derive(Default)]
struct Kernels {
    slots: Mutex<BTreeMap<TypeId, (Slot, &'static [Param])>>,
    statistics: Mutex<BTreeMap<Origin, cache::Stats>>,
}

/// The current device's counts for every instantiation of the kernel.
pub fn cache_stats(record: &'static Record) -> Result<cache::Stats> {
    Ok(lock(&Gpu::current()?.kernels().statistics).get(&record.origin).copied().unwrap_or_default())
}

/// Loads the kernel afresh on the current device. If that fails, the old code stays.
pub fn recompile(record: &'static Record) -> Result<()> {
    Gpu::current()?.load(record, Policy::Replace)?;
    REPLACED.fetch_add(1, Ordering::Release);
    Ok(())
}

impl Gpu {
    fn kernels(self) -> &'static Kernels {
        static KERNELS: PerGpu<Kernels> = PerGpu::new();
        KERNELS.of(self, Kernels::default)
    }

    /// The kernel's code on this device, loaded when it is first needed.
    #[inline]
    pub(crate) fn kernel(self, record: &'static Record) -> Result<&'static Loaded> {
        type Recent = Option<((Gpu, *const Record, usize), &'static Loaded)>;
        thread_local! {
            /// It spares a launch the shared map's lock.
            static RECENT: [Cell<Recent>; 32] = const { [const { Cell::new(None) }; 32] };
        }
        let key = (self, ptr::from_ref(record), REPLACED.load(Ordering::Acquire));
        let slot = (key.1.addr() / size_of::<Record>() + self.ordinal()) % 32;
        match RECENT.with(|recent| recent[slot].get()) {
            Some((known, function)) if known == key => Ok(function),
            _ => self.load(record, Policy::Reuse).inspect(|&function| {
                RECENT.with(|recent| recent[slot].set(Some((key, function))));
            }),
        }
    }

    #[cold]
    fn load(self, record: &'static Record, policy: Policy) -> Result<&'static Loaded> {
        let new = || (Slot::default(), images::leak_params(record));
        let (slot, params) =
            lock(&self.kernels().slots).entry(record.id).or_insert_with(new).clone();
        let mut slot = lock(&slot);
        if let Some(function) = slot.filter(|_| policy == Policy::Reuse) {
            return Ok(function);
        }
        let (function, outcome) =
            self.build(record, params, if record.options.cache { policy } else { Policy::Ignore })?;
        lock(&self.kernels().statistics).entry(record.origin).or_default().count(outcome);
        let image = images::find(record)?.require(record).ok();
        let seen = image.iter().flat_map(|it| it.variants).map(|it| ShapeSeen::of(it.ptx)).max();
        Ok(slot.insert(Box::leak(Box::new(Loaded {
            warnings: Warnings::new(self, &function, record.warns),
            function,
            params,
            preferred_block: record.blocks.first().copied(),
            shape_seen: seen.unwrap_or(ShapeSeen::Grid),
        }))))
    }

    fn build(
        self,
        record: &'static Record,
        params: &'static [Param],
        policy: Policy,
    ) -> Result<(Function, Outcome)> {
        let (backend, image) = (self.backend(), images::find(record)?.require(record));
        let known = image.as_ref().ok().copied();
        // The simulator runs code that the compiler has not seen: stand-ins, or the whole kernel.
        let uses_heap = known.is_none_or(|it| {
            it.resources.uses_heap || self.is_simulated() && !it.foreign.is_empty()
        });
        let variant = known.map(|image| self.variant(record, image)).transpose()?;
        check_local_bytes(record.name, variant.map_or(0, |it| largest_frame(it.ptx)))?;
        let load = |programs: &[Vec<u8>]| {
            let heap = uses_heap.then(|| Heap::of(self)?.address(self)).transpose()?;
            self.with_room(|| {
                backend.load(Kernel { record, params, image: known, variant, heap }, programs)
            })
        };
        let Some(assembler) = backend.assembler() else { return Ok((load(&[])?, Outcome::Unused)) };
        let foreign = self.foreign_code(image?)?;
        // In code that is assembled for linking, any division is a call, which serialises every `wgmma`.
        // So a driver that cannot give back a whole program loads it as PTX. If it refuses this, the linker says why.
        let terminated = |ptx: &str| [ptx.as_bytes(), &[0]].concat();
        if let Some(whole) = variant.filter(|it| it.target.is_exact() && foreign.is_empty())
            && !assembler.can_assemble_whole()
            && let Ok(function) = load(&Vec::from_iter(whole.forms().map(terminated)))
        {
            return Ok((function, Outcome::Unused));
        }
        self.assembly(record, variant, &foreign, assembler)?.load(policy, load)
    }

    /// The best of a kernel's code for this device and its driver.
    pub(crate) fn variant(self, record: &Record, image: &Image) -> Result<&'static Variant> {
        let newest = self.backend().assembler().and_then(|assembler| assembler.newest_ptx());
        images::variant_for(record, image, self.compute_capability(), newest)
    }

    /// What the assembler says of the kernel's functions, or nothing if there is no assembler.
    pub(crate) fn assembler_log(
        self,
        record: &Record,
        image: &Image,
        variant: &'static Variant,
    ) -> Result<String> {
        // The driver gives no account of what it loads as PTX, and the emulator none of anything.
        let toolkit = Toolkit(self.compute_capability());
        let assembler = self
            .backend()
            .assembler()
            .filter(|it| {
                !self.is_emulated() && (it.can_assemble_whole() || !variant.target.is_exact())
            })
            .unwrap_or(&toolkit);
        let log =
            || self.assembly(record, Some(variant), &self.foreign_code(image)?, assembler)?.log();
        match log() {
            Err(Error::Code(error)) if matches!(*error, CodeError::NoTool { .. }) => {
                Ok(String::new())
            }
            log => log,
        }
    }

    fn assembly<'a>(
        self,
        record: &Record,
        variant: Option<&'static Variant>,
        foreign: &'a [Code],
        assembler: &'a dyn Assembler,
    ) -> Result<Assembly<'a>> {
        let forms = variant.into_iter().flat_map(Variant::forms);
        let ours = forms.map(|ptx| Input::ptx(record.name, ptx)).collect();
        // A linker compiles each function alone, so one that is not inlined must be told the cap.
        let (what, cap) = (format!("kernel `{}`", record.name), record.options.register_cap());
        Assembly::new(what, ours, foreign, cap, assembler)
    }

    fn foreign_code(self, image: &Image) -> Result<Vec<Code>> {
        let mut libraries: Vec<_> = code::declarations(image.foreign).map(|it| it.0).collect();
        libraries.dedup_by(|a, b| ptr::eq(*a, *b));
        let foreign = libraries.iter().map(|library| self.scope(library.code));
        Ok(foreign.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The most bytes of local variables that one function of the PTX has.
fn largest_frame(ptx: &str) -> usize {
    let frames = ptx.lines().filter(|line| line.starts_with("\t.local "));
    frames
        .filter_map(|line| line.rsplit_once('[')?.1.strip_suffix("];")?.parse().ok())
        .max()
        .unwrap_or(0)
}
