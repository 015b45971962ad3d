"""Prints the seconds that Numba's simulator takes for one kernel on side * side elements."""

import sys
import time

import numpy as np

np.row_stack = np.vstack
from numba import cuda, float32


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] += a * x[i]


@cuda.jit
def matmul(a, b, c):
    a_tile = cuda.shared.array((32, 32), float32)
    b_tile = cuda.shared.array((32, 32), float32)
    col, row = cuda.grid(2)
    x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, 0.0
    for start in range(0, a.shape[1], 32):
        a_tile[y, x], b_tile[y, x] = a[row, start + x], b[start + y, col]
        cuda.syncthreads()
        for k in range(32):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()
    c[row, col] = total


name, side = sys.argv[1], int(sys.argv[2])
ones, out = np.ones((side, side), np.float32), np.zeros((side, side), np.float32)
started = time.perf_counter()
if name == "saxpy":
    saxpy[side * side // 256, 256](2.0, ones.ravel(), out.ravel())
else:
    matmul[(side // 32, side // 32), (32, 32)](ones, ones, out)
seconds = time.perf_counter() - started
assert (out == (2 if name == "saxpy" else side)).all()
print(seconds)
