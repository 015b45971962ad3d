"""`rms_norm` as a PyTorch operator, which autograd and `torch.compile` understand."""

import torch
from torch import Tensor

import warped


@torch.library.custom_op("warped::rms_norm", mutates_args=())
def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return warped.rms_norm(x, weight, eps)


@torch.library.custom_op("warped::rms_norm_backward", mutates_args=())
def rms_norm_backward(dy: Tensor, x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    return warped.rms_norm_backward(dy, x, weight, eps)


# The compiler learns the results' shapes from these.
rms_norm.register_fake(lambda x, weight, eps: x.new_empty(x.shape))
rms_norm_backward.register_fake(lambda dy, x, weight, eps: (x.new_empty(x.shape), x.new_empty(x.shape)))


def save(ctx, inputs, output):
    *tensors, ctx.eps = inputs
    ctx.save_for_backward(*tensors)


def differentiate(ctx, dy):
    dx, parts = rms_norm_backward(dy, *ctx.saved_tensors, ctx.eps)
    return dx, parts.sum(0), None


rms_norm.register_autograd(differentiate, setup_context=save)
