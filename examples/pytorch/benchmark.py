"""Times the host's part in a call, against PyTorch's own `rms_norm`."""

import statistics
import time

import torch

import warped.torch

CALLS, ROUNDS, EPS = 200, 101, 1e-6


@torch.library.custom_op("benchmark::rms_norm", mutates_args=())
def registered(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight, eps)


x, weight = (torch.randn(*shape, device="cuda", dtype=torch.bfloat16) for shape in [(16, 1024), (1024,)])
contenders = {
    "torch.nn.functional.rms_norm": lambda: torch.nn.functional.rms_norm(x, (1024,), weight, EPS),
    "warped.rms_norm": lambda: warped.rms_norm(x, weight, EPS),
    "PyTorch's own, as a custom_op": lambda: registered(x, weight, EPS),
    "warped.torch.rms_norm, a custom_op": lambda: warped.torch.rms_norm(x, weight, EPS),
}


def microseconds(call, calls):
    started = time.perf_counter()
    for _ in range(calls):
        call()
    elapsed = time.perf_counter() - started
    torch.cuda.synchronize()
    return elapsed / calls * 1e6


def behind_other_work(call):
    torch.cuda._sleep(200_000_000)  # About 100 ms.
    return microseconds(call, 1)


rounds = [[microseconds(call, CALLS) for call in contenders.values()] for _ in range(ROUNDS)]
medians = [statistics.median(times) for times in zip(*rounds)]
print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
for (name, call), median in zip(contenders.items(), medians):
    slowest = max(behind_other_work(call) for _ in range(5))
    print(f"{name:36} {median:6.2f} µs  {median / medians[0]:.2f}×   behind 100 ms of work: {slowest:.0f} µs")
