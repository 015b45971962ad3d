"""The jobs of main.rs in PyTorch, which calls cuDNN, FlashAttention-2 and cuBLAS."""

from functools import cache, partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


@cache
def normal(shape, seed, dtype=torch.bfloat16):
    size, angle = 1 - noise(shape, seed), noise(shape, seed + 2**30)
    return torch.from_dlpack(cp.sqrt(-2 * cp.log(size)) * cp.cos(2 * math.pi * angle)).to(dtype)


def attend(backend, shape, is_causal):
    with sdpa_kernel(backend):
        return scaled_dot_product_attention(*(normal(shape, seed * 2**27) for seed in range(3)), is_causal=is_causal)


def multiply(count, side, inner):
    return normal((count, side, inner), 0) @ normal((count, side, inner), 2**27).mT


def multiply_fp8(side, one=torch.ones((), device="cuda")):
    a, b = (normal((side, side), seed, torch.float8_e4m3fn) for seed in (0, 2**27))
    return torch._scaled_mm(a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=True)


JOBS = {
    "1 of 4096 × 4096 × 4096 in bf16 by cuBLAS": partial(multiply, 1, 4096, 4096),
    "1 of 8192 × 8192 × 8192 in bf16 by cuBLAS": partial(multiply, 1, 8192, 8192),
    "32 of 1024 × 1024 × 512 in bf16 by cuBLAS": partial(multiply, 32, 1024, 512),
    "1 of 4096 × 4096 × 4096 in fp8 by cuBLAS": partial(multiply_fp8, 4096),
}
for name, backend in (("cuDNN", SDPBackend.CUDNN_ATTENTION), ("FlashAttention-2", SDPBackend.FLASH_ATTENTION)):
    for batches, keys in ((4, 4096), (1, 16384)):
        for mask in ("full", "causal"):
            JOBS[f"{keys} keys, {mask} by {name}"] = partial(attend, backend, (batches, 16, keys, 128), mask == "causal")
