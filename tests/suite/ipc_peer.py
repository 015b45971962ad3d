"""With Numba and then CuPy: reads ten integers through a raw handle, and exports seven."""

import sys

import numpy as np

np.row_stack = np.vstack  # Numba needs it, and NumPy has dropped it.

import cupy
from numba import cuda

theirs = bytes.fromhex(sys.argv[1])

with cuda.open_ipc_array(theirs, shape=10, dtype=np.int64) as array:
    print("numba read", array.copy_to_host().tolist())
from_numba = cuda.to_device(np.arange(100, 110))
handle = from_numba[3:].get_ipc_handle()._ipc_handle
print(bytes(getattr(handle.handle, "reserved", handle.handle)).hex(), handle.offset)

address = cupy.cuda.runtime.ipcOpenMemHandle(theirs)
memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 80, None), 0)
print("cupy read", cupy.ndarray(10, np.int64, memory).get().tolist())
cupy.cuda.runtime.ipcCloseMemHandle(address)
cupy.cuda.set_allocator(None)  # Its pool splits allocations.
from_cupy = cupy.asarray(np.arange(200, 210))
cupy.cuda.Device().synchronize()
print(cupy.cuda.runtime.ipcGetMemHandle(from_cupy.data.ptr).hex(), 3 * 8, flush=True)

sys.stdin.read()
