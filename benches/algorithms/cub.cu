// CUB's side of the benchmark. With no scratch memory, each only says how much it needs.

#include <cub/cub.cuh>

extern "C" int reduce(void* scratch, size_t* bytes, unsigned* x, unsigned* out, int len, cudaStream_t stream) {
    return cub::DeviceReduce::Sum(scratch, *bytes, x, out, len, stream);
}

extern "C" int scan(void* scratch, size_t* bytes, unsigned* x, unsigned* out, int len, cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(scratch, *bytes, x, out, len, stream);
}

// After its four passes, the result is in `x` again.
extern "C" int sort(void* scratch, size_t* bytes, unsigned* x, unsigned* spare, int len, cudaStream_t stream) {
    cub::DoubleBuffer<unsigned> keys(x, spare);
    return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, len, 0, 32, stream);
}
