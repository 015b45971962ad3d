//! Emulated devices and their contexts.

use super::answer::{Failure, Outcome, functions, write_text};
use crate::{
    backend::{cuda::sys::*, host_memory},
    locks::lock,
    settings,
};
use ironwarp_emulator::{self as emulator, Options, Owner, Stream, limits};
use std::{
    cell::Cell,
    ffi::{c_char, c_int},
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// What a `CUcontext` points to. It is never freed.
pub(super) struct Context {
    pub(super) device: CUdevice,
    pub(super) emulated: Arc<emulator::Context>,
    /// The stream that a null handle means.
    pub(super) default_stream: Arc<Stream>,
    /// Every thread has the most that a GPU allows, whatever this says.
    stack_bytes: AtomicUsize,
}

static CONTEXTS: Mutex<Vec<&Context>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Cell<Option<&'static Context>> = const { Cell::new(None) };
}

fn settings() -> Outcome<&'static settings::Settings> {
    settings::get().map_err(|error| Failure::invalid(error.to_string()))
}

impl Context {
    fn new(device: CUdevice) -> Outcome<&'static Self> {
        let (seed, time_limit) =
            (settings()?.simulator_seed.unwrap_or(0), settings()?.emulator_timeout);
        let emulated =
            emulator::Context::new(Options { seed, time_limit, memory_bytes: host_memory() });
        let context =
            Self { device, default_stream: emulated.stream(), emulated, stack_bytes: 1024.into() };
        Ok(*lock(&CONTEXTS).push_mut(Box::leak(Box::new(context))))
    }

    /// It is an error if a fault has ruined it.
    pub(super) fn current() -> Outcome<&'static Self> {
        let current = CURRENT.get().ok_or_else(|| Failure::invalid("no context is current"))?;
        Ok(current.emulated.check().map(|()| current)?)
    }

    pub(super) fn of(owner: Owner) -> Option<&'static Self> {
        lock(&CONTEXTS).iter().copied().find(|it| it.emulated.owner() == owner)
    }

    pub(super) fn handle(context: Option<&'static Self>) -> CUcontext {
        context.map_or(ptr::null_mut(), |it| ptr::from_ref(it).cast_mut().cast())
    }
}

fn attribute_of(attribute: DeviceAttribute) -> Outcome<u32> {
    Ok(match attribute {
        DeviceAttribute::MAX_THREADS_PER_BLOCK => limits::BLOCK_THREADS,
        DeviceAttribute::MAX_BLOCK_DIM_X => limits::BLOCK[0],
        DeviceAttribute::MAX_BLOCK_DIM_Y => limits::BLOCK[1],
        DeviceAttribute::MAX_BLOCK_DIM_Z => limits::BLOCK[2],
        DeviceAttribute::MAX_GRID_DIM_X => limits::GRID[0],
        DeviceAttribute::MAX_GRID_DIM_Y => limits::GRID[1],
        DeviceAttribute::MAX_GRID_DIM_Z => limits::GRID[2],
        DeviceAttribute::MAX_REGISTERS_PER_BLOCK => 1 << 16,
        DeviceAttribute::MULTIPROCESSOR_COUNT => limits::MULTIPROCESSORS,
        DeviceAttribute::MAX_THREADS_PER_MULTIPROCESSOR => limits::MULTIPROCESSOR_THREADS,
        DeviceAttribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => limits::SHARED_BYTES,
        DeviceAttribute::COMPUTE_CAPABILITY_MAJOR => 9,
        DeviceAttribute::COMPUTE_CAPABILITY_MINOR => 0,
        // Its memory is the host's.
        DeviceAttribute::INTEGRATED | DeviceAttribute::CONCURRENT_MANAGED_ACCESS => 1,
        _ => return Err(Failure::invalid("the emulator has no such attribute")),
    })
}

functions! {
    fn cuInit(_flags: u32) {}

    fn cuDriverGetVersion(version: *mut c_int) {
        *version = 13_000;
    }

    fn cuDeviceGetCount(count: *mut c_int) {
        *count = settings()?.simulated_gpus.into();
    }

    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) {
        *device = ordinal;
    }

    fn cuDeviceGetName(name: *mut c_char, room: c_int, _device: CUdevice) {
        write_text("PTX emulator", name, room as usize);
    }

    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: CUdevice) {
        *uuid = *b"ironwarp ptx \0\0\0";
        (*uuid)[14] = device as u8;
    }

    fn cuDeviceTotalMem_v2(bytes: *mut usize, _device: CUdevice) {
        *bytes = host_memory();
    }

    fn cuDeviceGetAttribute(value: *mut c_int, attribute: DeviceAttribute, _device: CUdevice) {
        *value = attribute_of(attribute)? as c_int;
    }

    fn cuDeviceCanAccessPeer(answer: *mut c_int, device: CUdevice, peer: CUdevice) {
        *answer = (device != peer).into();
    }

    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice) {
        *context = Context::handle(Some(Context::new(device)?));
    }

    fn cuCtxCreate_v2(context: *mut CUcontext, _flags: u32, device: CUdevice) {
        CURRENT.set(Some(Context::new(device)?));
        *context = Context::handle(CURRENT.get());
    }

    fn cuCtxGetCurrent(context: *mut CUcontext) {
        *context = Context::handle(CURRENT.get());
    }

    fn cuCtxSetCurrent(context: CUcontext) {
        CURRENT.set(context.cast::<Context>().as_ref());
    }

    fn cuCtxPopCurrent_v2(context: *mut CUcontext) {
        *context = Context::handle(CURRENT.take());
    }

    fn cuCtxSynchronize() {
        Context::current()?.emulated.synchronize()?;
    }

    fn cuCtxEnablePeerAccess(peer: CUcontext, _flags: u32) {
        Context::current()?.emulated.connect(&(*peer.cast::<Context>()).emulated);
    }

    fn cuCtxGetLimit(value: *mut usize, _limit: u32) {
        *value = Context::current()?.stack_bytes.load(Relaxed);
    }

    fn cuCtxSetLimit(_limit: u32, value: usize) {
        if value > limits::STACK_BYTES as usize {
            return Err(Failure::invalid("no stack can be so large"));
        }
        Context::current()?.stack_bytes.store(value, Relaxed);
    }
}
