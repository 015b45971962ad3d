//! The part of the driver's C interface that we use, all of it in CUDA 11.4.
//!
//! cudarc has these too, and the tests compare ours with its. We do not use it, because it leaves out
//! functions by the version of CUDA that a program chooses, it panics where there is no driver, and its
//! build script panics on an `nvcc` that it does not know.

#![allow(non_camel_case_types, non_snake_case, clippy::too_many_arguments)]

use libloading::Library;
use std::{
    ffi::{c_char, c_int, c_void},
    sync::OnceLock,
};

pub(crate) type CUdevice = c_int;
pub(crate) type CUdeviceptr = u64;

/// The handle `CU_STREAM_PER_THREAD`, which DLPack numbers alike.
pub(crate) const PER_THREAD_STREAM: usize = 2;

macro_rules! handles {
    ($($name:ident),*) => {
        mod opaque {
            $(#[repr(C)] pub(crate) struct $name([u8; 0]);)*
        }
        $(pub(crate) type $name = *mut opaque::$name;)*
    };
}

handles!(
    CUcontext,
    CUevent,
    CUfunction,
    CUgraph,
    CUgraphExec,
    CUlinkState,
    CUmodule,
    CUstream,
    CUgraphNode,
    CUuserObject
);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUipcMemHandle(pub(crate) [u8; 64]);

/// Not enums, as a newer driver may give values that we do not know. Each is followed by its C type, and
/// by how the C names of its values start.
macro_rules! enumerations {
    ($($type:ident: $c_type:ident, $start:ident { $($name:ident = $value:literal),* $(,)? })*) => {
        $(
            #[derive(Clone, Copy, PartialEq, Eq)]
            #[repr(transparent)]
            pub(crate) struct $type(pub(crate) u32);

            #[cfg_attr(not(feature = "emulator"), allow(dead_code, reason = "only the emulator gives some"))]
            impl $type {
                $(pub(crate) const $name: Self = Self($value);)*
            }
        )*

        #[cfg(feature = "emulator")]
        impl CUresult {
            /// Its name in C, which ends in NUL.
            pub(super) fn name(self) -> Option<&'static str> {
                let all = [$($((stringify!($type), $value, concat!(stringify!($start), "_", stringify!($name), "\0")),)*)*];
                all.into_iter().find(|it| (it.0, it.1) == ("CUresult", self.0)).map(|it| it.2)
            }
        }

        #[test]
        fn enumerations_are_cudarcs() {
            $($(
                let theirs = pastey::paste!(cudarc::driver::sys::$c_type::[<$start _ $name>]);
                assert_eq!($type::$name.0, theirs as u32, "{theirs:?}");
            )*)*
        }
    };
}

enumerations! {
    CUresult: CUresult, CUDA_ERROR {
        INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, STUB_LIBRARY = 34, NO_DEVICE = 100,
        NO_BINARY_FOR_GPU = 209, ECC_UNCORRECTABLE = 214, INVALID_PTX = 218,
        NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700,
        LAUNCH_TIMEOUT = 702, PEER_ACCESS_ALREADY_ENABLED = 704, CONTEXT_IS_DESTROYED = 709, ASSERT = 710, HARDWARE_STACK_ERROR = 714,
        ILLEGAL_INSTRUCTION = 715, MISALIGNED_ADDRESS = 716, INVALID_ADDRESS_SPACE = 717,
        INVALID_PC = 718, LAUNCH_FAILED = 719, EXTERNAL_DEVICE = 911,
    }
    DeviceAttribute: CUdevice_attribute, CU_DEVICE_ATTRIBUTE {
        MAX_THREADS_PER_BLOCK = 1, MAX_BLOCK_DIM_X = 2, MAX_BLOCK_DIM_Y = 3, MAX_BLOCK_DIM_Z = 4,
        MAX_GRID_DIM_X = 5, MAX_GRID_DIM_Y = 6, MAX_GRID_DIM_Z = 7, MAX_REGISTERS_PER_BLOCK = 12,
        MULTIPROCESSOR_COUNT = 16, INTEGRATED = 18, MAX_THREADS_PER_MULTIPROCESSOR = 39, COMPUTE_CAPABILITY_MAJOR = 75,
        COMPUTE_CAPABILITY_MINOR = 76, CONCURRENT_MANAGED_ACCESS = 89, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    }
    FunctionAttribute: CUfunction_attribute, CU_FUNC_ATTRIBUTE {
        MAX_THREADS_PER_BLOCK = 0, SHARED_SIZE_BYTES = 1, LOCAL_SIZE_BYTES = 3, NUM_REGS = 4,
        MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    }
    PointerAttribute: CUpointer_attribute, CU_POINTER_ATTRIBUTE {
        CONTEXT = 1, MEMORY_TYPE = 2, BUFFER_ID = 7, IS_MANAGED = 8, DEVICE_ORDINAL = 9,
        IS_LEGACY_CUDA_IPC_CAPABLE = 10, RANGE_START_ADDR = 11, RANGE_SIZE = 12,
    }
    JitOption: CUjit_option, CU_JIT {
        MAX_REGISTERS = 0, INFO_LOG_BUFFER = 3, INFO_LOG_BUFFER_SIZE_BYTES = 4, ERROR_LOG_BUFFER = 5,
        ERROR_LOG_BUFFER_SIZE_BYTES = 6, LOG_VERBOSE = 12, GENERATE_LINE_INFO = 13,
    }
    JitInput: CUjitInputType, CU_JIT_INPUT { CUBIN = 0, PTX = 1, FATBINARY = 2, OBJECT = 3, LIBRARY = 4 }
}

impl CUresult {
    pub(crate) const SUCCESS: Self = Self(0);

    // Only later drivers give these.
    pub(crate) const CONTAINED: Self = Self(226);
    pub(crate) const TENSOR_MEMORY_LEAK: Self = Self(721);
    pub(crate) const MPS_CLIENT_TERMINATED: Self = Self(810);
}

macro_rules! constants {
    ($($($c_type:ident)? { $($name:ident = $value:literal),* })*) => {
        $($(pub(crate) const $name: u32 = $value;)*)*

        #[test]
        fn constants_are_cudarcs() {
            $({
                use cudarc::driver::sys$(::$c_type)? as theirs;
                $(assert_eq!($name, theirs::$name as u32, stringify!($name));)*
            })*
        }
    };
}

constants! {
    CUevent_flags { CU_EVENT_DEFAULT = 0, CU_EVENT_BLOCKING_SYNC = 1, CU_EVENT_DISABLE_TIMING = 2 }
    CUevent_record_flags { CU_EVENT_RECORD_EXTERNAL = 1 }
    CUevent_wait_flags { CU_EVENT_WAIT_EXTERNAL = 1 }
    CUipcMem_flags { CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1 }
    CUlimit { CU_LIMIT_STACK_SIZE = 0 }
    CUmemAttach_flags { CU_MEM_ATTACH_GLOBAL = 1 }
    CUmemorytype { CU_MEMORYTYPE_HOST = 1 }
    CUstreamCaptureMode { CU_STREAM_CAPTURE_MODE_RELAXED = 2 }
    CUstreamCaptureStatus { CU_STREAM_CAPTURE_STATUS_NONE = 0, CU_STREAM_CAPTURE_STATUS_ACTIVE = 1 }
    CUstream_flags { CU_STREAM_NON_BLOCKING = 1 }
    CUuserObject_flags { CU_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1 }
    CUuserObjectRetain_flags { CU_GRAPH_USER_OBJECT_MOVE = 1 }
    { CU_MEMHOSTALLOC_PORTABLE = 1, CU_MEMHOSTALLOC_DEVICEMAP = 2 }
}

static API: OnceLock<Api> = OnceLock::new();

pub(super) fn bind(api: Api) {
    _ = API.set(api);
}

macro_rules! api {
    ($(fn $name:ident($($parameter:ident: $type:ty),*);)*) => {
        pub(super) struct Api {
            $(pub(super) $name: unsafe extern "C" fn($($type),*) -> CUresult,)*
        }

        impl Api {
            /// Finds every function, or gives the name of one that the driver lacks.
            pub(super) fn of(driver: &'static Library) -> Result<Self, &'static str> {
                // SAFETY: each name has its C signature here.
                Ok(unsafe { Self { $($name: *driver.get(stringify!($name)).or(Err(stringify!($name)))?,)* } })
            }
        }

        /// The table of the functions that have these names where it is used.
        #[cfg(feature = "emulator")]
        macro_rules! api_in_scope {
            () => { Api { $($name),* } };
        }
        #[cfg(feature = "emulator")]
        pub(super) use api_in_scope;

        $(
            #[inline(always)]
            pub(super) unsafe fn $name($($parameter: $type),*) -> CUresult {
                // SAFETY: the caller keeps to the driver's contract for this function.
                unsafe { (API.get().expect("a device exists only once they are bound").$name)($($parameter),*) }
            }
        )*

        #[test]
        fn signatures_are_cudarcs() {
            $(super::sys_tests::assert_alike(
                stringify!($name),
                $name as unsafe fn($($type),*) -> CUresult,
                cudarc::driver::sys::$name as unsafe fn($(super::sys_tests::inferred!($type)),*) -> _,
            );)*
        }
    };
}

pub(super) type Pointers = *mut *mut c_void;

api! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuGetErrorName(result: CUresult, name: *mut *const c_char);
    fn cuGetErrorString(result: CUresult, text: *mut *const c_char);

    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: DeviceAttribute, device: CUdevice);
    fn cuDeviceCanAccessPeer(answer: *mut c_int, device: CUdevice, peer: CUdevice);

    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuCtxCreate_v2(context: *mut CUcontext, flags: u32, device: CUdevice);
    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxPopCurrent_v2(context: *mut CUcontext);
    fn cuCtxSynchronize();
    fn cuCtxEnablePeerAccess(peer: CUcontext, flags: u32);
    fn cuCtxGetLimit(value: *mut usize, limit: u32);
    fn cuCtxSetLimit(limit: u32, value: usize);

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(start: *mut CUdeviceptr, bytes: usize);
    fn cuMemAllocManaged(start: *mut CUdeviceptr, bytes: usize, flags: u32);
    fn cuMemHostAlloc(start: Pointers, bytes: usize, flags: u32);
    fn cuMemFree_v2(start: CUdeviceptr);
    fn cuMemFreeHost(start: *mut c_void);
    fn cuMemHostGetDevicePointer_v2(mapped: *mut CUdeviceptr, host: *mut c_void, flags: u32);
    fn cuMemGetAddressRange_v2(start: *mut CUdeviceptr, bytes: *mut usize, within: CUdeviceptr);
    fn cuPointerGetAttributes(count: u32, attributes: *mut PointerAttribute, values: Pointers, of: CUdeviceptr);
    fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoH_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize);
    fn cuMemsetD8Async(start: CUdeviceptr, value: u8, count: usize, stream: CUstream);
    fn cuMemsetD16Async(start: CUdeviceptr, value: u16, count: usize, stream: CUstream);
    fn cuMemsetD32Async(start: CUdeviceptr, value: u32, count: usize, stream: CUstream);
    fn cuIpcGetMemHandle(handle: *mut CUipcMemHandle, start: CUdeviceptr);
    fn cuIpcOpenMemHandle_v2(start: *mut CUdeviceptr, handle: CUipcMemHandle, flags: u32);
    fn cuIpcCloseMemHandle(start: CUdeviceptr);

    fn cuStreamCreate(stream: *mut CUstream, flags: u32);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    fn cuStreamQuery(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    fn cuEventCreate(event: *mut CUevent, flags: u32);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventRecordWithFlags(event: CUevent, stream: CUstream, flags: u32);
    fn cuEventQuery(event: CUevent);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    fn cuStreamBeginCapture_v2(stream: CUstream, mode: u32);
    fn cuStreamIsCapturing(stream: CUstream, status: *mut u32);
    fn cuStreamGetCaptureInfo_v2(
        stream: CUstream, status: *mut u32, id: *mut u64, graph: *mut CUgraph,
        last_nodes: *mut *const CUgraphNode, count: *mut usize
    );
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    fn cuGraphDestroy(graph: CUgraph);
    fn cuGraphExecDestroy(executable: CUgraphExec);
    fn cuUserObjectCreate(
        object: *mut CUuserObject, data: *mut c_void, destroy: Option<unsafe extern "C" fn(*mut c_void)>,
        references: u32, flags: u32
    );
    fn cuGraphRetainUserObject(graph: CUgraph, object: CUuserObject, references: u32, flags: u32);

    fn cuLinkCreate_v2(count: u32, options: *mut JitOption, values: Pointers, state: *mut CUlinkState);
    fn cuLinkAddData_v2(
        state: CUlinkState, kind: JitInput, data: *mut c_void, bytes: usize, name: *const c_char,
        count: u32, options: *mut JitOption, values: Pointers
    );
    fn cuLinkComplete(state: CUlinkState, cubin: Pointers, bytes: *mut usize);
    fn cuLinkDestroy(state: CUlinkState);
    fn cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: u32, options: *mut JitOption, values: Pointers
    );
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuModuleGetGlobal_v2(start: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);

    fn cuFuncGetAttribute(value: *mut c_int, attribute: FunctionAttribute, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: FunctionAttribute, value: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int, function: CUfunction, threads: c_int, shared_bytes: usize
    );
    fn cuOccupancyMaxPotentialBlockSize(
        grid: *mut c_int, block: *mut c_int, function: CUfunction,
        bytes_for: Option<unsafe extern "C" fn(c_int) -> usize>, shared_bytes: usize, most: c_int
    );
    fn cuLaunchKernel(
        function: CUfunction, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared_bytes: u32,
        stream: CUstream, parameters: Pointers, extra: Pointers
    );
    fn cuLaunchCooperativeKernel(
        function: CUfunction, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared_bytes: u32,
        stream: CUstream, parameters: Pointers
    );
}
