//! A kernel in a module that the driver has loaded.

use super::{
    Cuda,
    driver::{Handle, check, output},
    parameters::{Layout, Parameters},
    premises::Premises,
    queue::CudaQueue,
    sys::{self, CUfunction, FunctionAttribute},
};
use crate::{
    backend::{Call, Entry, Function},
    error::{Error, Limit, Result},
    gpu::DeviceKind,
    locks::lock,
};
use ironwarp_abi::{FormName, Geometry, MAX_SNUG, Param, Placed, RawArgument, Record, Resources};
use std::{
    ffi::c_void,
    ptr,
    sync::{Mutex, OnceLock},
};

/// The blocks, and the threads in each, that look for what a failed launch allocated.
const RECLAIM_SIZE: u32 = 128;

pub(super) struct CudaEntry {
    device: &'static Cuda,
    handle: Handle<CUfunction>,
    name: &'static str,
    /// `None` for a foreign kernel, which has no hidden argument.
    pub(super) hidden: Option<Hidden>,
    layout: Option<Layout>,
    max_block_threads: u32,
    max_shared_bytes: u32,
    placed: Placed,
    /// What a launch may ask for until the kernel opts in to more, which slows each launch.
    default_shared_bytes: u32,
    opted_in: OnceLock<()>,
    /// The latest answer of `best_block_threads`, with the shared bytes that it is for.
    best_block: Mutex<Option<(u32, u32)>>,
}

/// What only our own kernels have.
pub(super) struct Hidden {
    pub(super) record: &'static Record,
    /// How many it has in PTX.
    pub(super) parameters: usize,
    /// Its module's [`RECLAIM_ENTRY`](ironwarp_abi::RECLAIM_ENTRY), if it allocates.
    pub(super) reclaim: Option<Handle<CUfunction>>,
    pub(super) placed: Placed,
    /// Its forms for snug launches, best first.
    pub(super) snug: Vec<SnugEntry>,
}

pub(super) struct SnugEntry {
    pub(super) name: FormName,
    pub(super) premises: Premises,
    pub(super) entry: CudaEntry,
}

impl CudaEntry {
    pub(super) fn attribute(
        device: &Cuda,
        handle: Handle<CUfunction>,
        attribute: FunctionAttribute,
    ) -> Result<u32> {
        // SAFETY: a context is current, and the call writes the value.
        let get = || unsafe {
            output("examine a kernel", |it| sys::cuFuncGetAttribute(it, attribute, handle.0))
        };
        device.context.run(get).map(i32::unsigned_abs)
    }

    pub(super) fn new(
        device: &'static Cuda,
        handle: Handle<CUfunction>,
        name: &'static str,
        hidden: Option<Hidden>,
    ) -> Result<Self> {
        let get = |attribute| Self::attribute(device, handle, attribute);
        let max_block_threads = get(FunctionAttribute::MAX_THREADS_PER_BLOCK)?;
        let placed = hidden.as_ref().map_or(Placed(0), |hidden| hidden.placed);
        let (fixed, limit) = (
            get(FunctionAttribute::SHARED_SIZE_BYTES)? + placed.0,
            device.properties.limits.shared_bytes,
        );
        let (what, requested) = (Limit::FixedSharedBytes, fixed.into());
        let excess = Error::Limit { kernel: name, what, requested, min: 0, max: limit.into() };
        let max_shared_bytes = limit.checked_sub(fixed).ok_or(excess)?;
        let count = hidden.as_ref().map(|hidden| hidden.parameters);
        Ok(Self {
            device,
            handle,
            name,
            hidden,
            layout: device.context.run(|| Ok(Layout::of(handle.0, count)))?,
            max_block_threads,
            max_shared_bytes,
            placed,
            default_shared_bytes: get(FunctionAttribute::MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            opted_in: OnceLock::new(),
            best_block: Mutex::default(),
        })
    }

    pub(super) fn into_function(self, needs: Resources) -> Function {
        Function {
            name: self.name,
            max_block_threads: self.max_block_threads,
            max_shared_bytes: self.max_shared_bytes,
            cluster: 1,
            needs,
            entry: Box::new(self),
        }
    }

    #[inline(always)]
    fn snug(&self) -> &[SnugEntry] {
        self.hidden.as_ref().map_or(&[], |hidden| &hidden.snug)
    }

    /// Itself, if it has no such form.
    fn named(&self, name: FormName) -> &Self {
        self.snug().iter().find(|it| it.name == name).map_or(self, |it| &it.entry)
    }

    /// The fastest form that can run this launch.
    ///
    /// # Safety
    ///
    /// The arguments must be the kernel's.
    #[inline(always)]
    pub(super) unsafe fn form_for(&self, call: &Call<'_>) -> &Self {
        let is_snug = |(param, argument): (&Param, &RawArgument)| {
            // SAFETY: the caller's promise.
            let extents = unsafe { param.extents(argument) };
            extents.is_empty() || param.is_snug(extents, &call.geometry)
        };
        let mut parameters = call.params.iter().zip(&*call.arguments);
        if self.snug().is_empty() || call.geometry.threads() > MAX_SNUG || !parameters.all(is_snug)
        {
            return self;
        }
        let fits = |SnugEntry { premises, entry, .. }: &&SnugEntry| {
            call.geometry.block_threads() <= entry.max_block_threads
                && call.geometry.shared_bytes <= entry.max_shared_bytes
                // SAFETY: the caller's promise.
                && unsafe { premises.hold(&call.arguments, &call.geometry) }
        };
        self.snug().iter().find(fits).map_or(self, |it| &it.entry)
    }

    /// Lets it have this much dynamic shared memory of its own, and gives what to ask the driver for.
    #[inline(always)]
    fn allow_shared_bytes(&self, own: u32) -> Result<u32> {
        let bytes = own + self.placed.0;
        let is_allowed = bytes <= self.default_shared_bytes || self.opted_in.get().is_some();
        if is_allowed { Ok(bytes) } else { self.opt_in(bytes).map(|()| bytes) }
    }

    #[cold]
    fn opt_in(&self, bytes: u32) -> Result<()> {
        let operation = format_args!("give `{}` {bytes} bytes of shared memory", self.name);
        let (dynamic, most) = (
            FunctionAttribute::MAX_DYNAMIC_SHARED_SIZE_BYTES,
            (self.max_shared_bytes + self.placed.0) as i32,
        );
        // SAFETY: a context is current.
        let set = || unsafe { sys::cuFuncSetAttribute(self.handle.0, dynamic, most) };
        self.device.context.run(|| check(operation, set()))?;
        _ = self.opted_in.set(());
        Ok(())
    }

    /// # Safety
    ///
    /// The parameters must be the kernel's, and fit for it until it has run.
    #[inline(always)]
    pub(super) unsafe fn launch(
        &self,
        queue: &CudaQueue,
        parameters: &Parameters<'_>,
    ) -> Result<()> {
        let Call { geometry: Geometry { grid, block, shared_bytes: bytes }, function, .. } =
            *parameters.call;
        let bytes = self.allow_shared_bytes(bytes)?;
        let (f, [x, y, z], [i, j, k], none) =
            (self.handle.0, grid.into(), block.into(), ptr::null_mut());
        // SAFETY: the caller's promise. The driver copies the parameters.
        queue.call(format_args!("launch `{}`", self.name), move |stream| unsafe {
            match &self.layout {
                _ if function.needs.is_cooperative => parameters.scattered(move |it| {
                    sys::cuLaunchCooperativeKernel(f, x, y, z, i, j, k, bytes, stream, it)
                }),
                Some(layout) if layout.is_packable() => parameters.packed(layout, |it| {
                    sys::cuLaunchKernel(f, x, y, z, i, j, k, bytes, stream, none, it)
                }),
                _ => parameters.scattered(move |it| {
                    sys::cuLaunchKernel(f, x, y, z, i, j, k, bytes, stream, it, none)
                }),
            }
        })
    }
}

impl Hidden {
    /// Queues what frees the blocks of the launch before it, if that fails.
    ///
    /// # Safety
    ///
    /// These must be that launch's fault record and ticket.
    #[inline]
    pub(super) unsafe fn reclaim(&self, queue: &CudaQueue, faults: u64, ticket: u64) -> Result<()> {
        let Some(Handle(entry)) = self.reclaim else { return Ok(()) };
        let mut parameters =
            [&faults, &ticket].map(|it| ptr::from_ref(it).cast_mut().cast::<c_void>());
        let (size, parameters) = (RECLAIM_SIZE, parameters.as_mut_ptr());
        // SAFETY: the caller's promise, and those are its parameters.
        queue.call("tidy the heap", |stream| unsafe {
            sys::cuLaunchKernel(
                entry,
                size,
                1,
                1,
                size,
                1,
                1,
                0,
                stream,
                parameters,
                ptr::null_mut(),
            )
        })
    }
}

impl Entry for CudaEntry {
    fn best_block_threads(&self, shared_bytes: u32) -> Result<u32> {
        let mut best = lock(&self.best_block);
        if let Some((_, threads)) = best.filter(|(bytes, _)| *bytes == shared_bytes) {
            return Ok(threads);
        }
        // A launch that leaves the block size to us is mostly snug.
        let form = self.named(FormName::Snug);
        let bytes = form.allow_shared_bytes(shared_bytes)?;
        let operation = format_args!("choose a block size for `{}`", self.name);
        let (handle, bytes, most) = (form.handle.0, bytes as usize, self.max_block_threads as i32);
        // SAFETY: a context is current, and the call writes both outputs.
        let threads = self.device.context.run(|| unsafe {
            output(operation, |it| {
                sys::cuOccupancyMaxPotentialBlockSize(&mut 0, it, handle, None, bytes, most)
            })
        })?;
        Ok(best.insert((shared_bytes, threads.max(1) as u32)).1)
    }

    fn resident_blocks(&self, block_threads: u32, shared_bytes: u32) -> Result<u32> {
        let each = self.multiprocessor_blocks(block_threads, shared_bytes, None)?;
        Ok(each * self.device.properties.limits.multiprocessors)
    }

    fn multiprocessor_blocks(
        &self,
        block_threads: u32,
        shared_bytes: u32,
        _: Option<u32>,
    ) -> Result<u32> {
        let bytes = self.allow_shared_bytes(shared_bytes)?;
        let operation = format_args!("find the occupancy of `{}`", self.name);
        let (handle, threads, bytes) = (self.handle.0, block_threads as i32, bytes as usize);
        // SAFETY: a context is current, and the call writes the count.
        let each = self.device.context.run(|| unsafe {
            output(operation, |it| {
                sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(it, handle, threads, bytes)
            })
        })?;
        Ok(each as u32)
    }

    fn parameter_sizes(&self) -> Option<Vec<usize>> {
        self.layout.as_ref().map(Layout::sizes)
    }

    fn form(&self, name: FormName) -> &dyn Entry {
        self.named(name)
    }

    fn usage(&self) -> Result<Option<[u32; 2]>> {
        if self.device.properties.kind == DeviceKind::Emulator {
            return Ok(None);
        }
        let get = |attribute| Self::attribute(self.device, self.handle, attribute);
        Ok(Some([get(FunctionAttribute::NUM_REGS)?, get(FunctionAttribute::LOCAL_SIZE_BYTES)?]))
    }
}
