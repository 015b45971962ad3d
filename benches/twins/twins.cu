// The benchmark's kernels in CUDA C++, with no bounds checks.

#define KERNEL extern "C" __global__ void

__device__ size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);
    return value;
}

KERNEL saxpy(const float *__restrict__ x, float *__restrict__ y, size_t n) {
    size_t i = thread_index();
    if (i < n) y[i] += 2.0f * x[i];
}

KERNEL sum(const float *__restrict__ x, float *total, size_t n) {
    __shared__ float warp_totals[32];
    float mine = 0;
    for (size_t i = thread_index(); i < n; i += (size_t)gridDim.x * blockDim.x) mine += x[i];
    mine = warp_sum(mine);
    if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = mine;
    __syncthreads();
    if (threadIdx.x < 32) {
        mine = warp_sum(threadIdx.x < blockDim.x / 32 ? warp_totals[threadIdx.x] : 0);
        if (threadIdx.x == 0) atomicAdd(total, mine);
    }
}

KERNEL nbody(const float4 *__restrict__ bodies, float4 *__restrict__ pulls, size_t n) {
    size_t i = thread_index();
    if (i >= n) return;
    float4 me = bodies[i], pull = {};
    for (size_t j = 0; j < n; j++) {
        float4 other = bodies[j];
        float x = other.x - me.x, y = other.y - me.y, z = other.z - me.z;
        float square = x * x + y * y + z * z + 0.01f;
        float strength = other.w / (square * sqrtf(square));
        pull.x += x * strength;
        pull.y += y * strength;
        pull.z += z * strength;
    }
    pulls[i] = pull;
}

// The input holds both square matrices, one after the other.
KERNEL matmul(const float *__restrict__ a, float *__restrict__ c, size_t side) {
    constexpr int TILE = 32;
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int n = side, x = threadIdx.x, y = threadIdx.y;
    const float *b = a + n * n;
    int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        float from_a = row < n && start + x < n ? a[row * n + start + x] : 0;
        float from_b = start + y < n && col < n ? b[(start + y) * n + col] : 0;
        a_tile[y][x] = from_a;
        b_tile[y][x] = from_b;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < n && col < n) c[row * n + col] = sum;
}
