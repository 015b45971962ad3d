"""Runs jobs on the default stream. Each line of input is a count and a name, and a count of 0 asks for the checksum."""

import math
import sys

import cupy as cp


def noise(shape, seed):
    i = cp.arange(math.prod(shape), dtype=cp.uint32) + cp.uint32(seed)
    mixed = i * cp.uint32(2654435761)
    mixed = (mixed ^ mixed >> 15) * cp.uint32(2246822519)
    return ((mixed >> 8).astype(cp.float32) / 2**24).reshape(shape)


def checksum(result):
    on_device = result if isinstance(result, cp.ndarray) else cp.from_dlpack(result.float())
    sizes = abs(on_device).astype(cp.float64).ravel()
    return float((sizes * (1 + cp.arange(sizes.size) % 7)).sum())


def seconds(job, count):
    start, end = cp.cuda.Event(), cp.cuda.Event()
    job()
    start.record()
    for _ in range(count):
        job()
    end.record()
    end.synchronize()
    return cp.cuda.get_elapsed_time(start, end) / 1e3 / count


def serve(jobs):
    for line in sys.stdin:
        count, name = line.strip().split(" ", 1)
        print(seconds(jobs[name], int(count)) if int(count) else checksum(jobs[name]()), flush=True)
