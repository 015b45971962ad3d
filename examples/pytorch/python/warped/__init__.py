"""Rust kernels for the tensors of PyTorch, CuPy, JAX and NumPy. `warped.torch` adds autograd."""

from ._native import KernelError, lookup, rms_norm, rms_norm_backward, subtract_max_, synchronize

__all__ = ["KernelError", "lookup", "rms_norm", "rms_norm_backward", "subtract_max_", "synchronize"]
