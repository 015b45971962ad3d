"""PyTorch, on a GPU and on the CPU. The tests of streams and graphs need the GPU."""

import os
import subprocess
import sys
import threading

import pytest

import warped

torch = pytest.importorskip("torch")
from warped.torch import rms_norm  # noqa: E402

EPS = 1e-6
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


def inputs(device, rows=6, cols=40, dtype=torch.float32, grad=False):
    return [torch.randn(*shape, device=device).to(dtype).requires_grad_(grad) for shape in [(rows, cols), (cols,)]]


def expected(x, weight):
    return torch.nn.functional.rms_norm(x.double(), weight.shape, weight.double(), EPS)


def assert_normalised(y, x, weight, tolerance=1e-5):
    torch.testing.assert_close(y.double(), expected(x, weight), rtol=tolerance, atol=tolerance)


def pause():
    """Keeps the current stream busy for about 200 ms."""
    torch.cuda._sleep(400_000_000)


def indices(*values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def run_alone(program, **environment):
    start = "import os, time, torch, warped; table = torch.ones(3, 4).cuda(); far = torch.tensor([7]).int().cuda()\n"
    command = [sys.executable, "-c", start + program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "dtype, tolerance",
    [(torch.float64, 1e-12), (torch.float32, 1e-5), (torch.float16, 1e-3), (torch.bfloat16, 8e-3), (torch.float8_e4m3fn, 7e-2)],
)
def test_each_type(device, dtype, tolerance):
    x, weight = inputs(device, dtype=dtype)
    y = rms_norm(x, weight, EPS)
    assert (y.dtype, y.device) == (dtype, x.device)
    assert_normalised(y, x, weight, tolerance)


def test_a_slice_of_a_fused_tensor_and_a_parameter(device):
    fused, weight = torch.randn(6, 120, device=device), torch.nn.Parameter(torch.randn(40, device=device))
    for x in [*fused.chunk(3, dim=1), fused[:, ::3], fused.reshape(40, 18).T, fused[:0, :40]]:
        assert_normalised(warped.rms_norm(x, weight, EPS), x, weight)


def test_opcheck(device):
    for grad in [False, True]:
        torch.library.opcheck(rms_norm, (*inputs(device, grad=grad), EPS))


def test_gradcheck(device):
    assert torch.autograd.gradcheck(rms_norm, (*inputs(device, 3, 5, torch.float64, grad=True), EPS))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compile(device, mode):
    compiled = torch.compile(lambda x, weight: rms_norm(x.sin(), weight, EPS).square().sum(), fullgraph=True, mode=mode)
    for _ in range(4):
        x, weight = inputs(device, grad=True)
        ours = torch.autograd.grad(compiled(x, weight), (x, weight))
        theirs = torch.autograd.grad(expected(x.sin(), weight).square().sum(), (x, weight))
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_autograd_hears_of_a_write(device):
    x, weight = inputs(device)
    product = (x * weight.requires_grad_()).sum()
    warped.subtract_max_(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with pytest.raises(ValueError, match="needs a gradient"):
        warped.subtract_max_(x * weight)


def test_what_dlpack_cannot_describe_is_refused(device):
    x, weight = inputs(device)
    with pytest.raises(ValueError, match="resolve_neg"):
        warped.rms_norm(torch.complex(x, x).conj().imag, weight, EPS)
    for unreal in [x.to_sparse(), x.to("meta")]:
        with pytest.raises((BufferError, RuntimeError, ValueError)):
            warped.rms_norm(unreal, weight, EPS)


@needs_gpu
def test_devices_are_not_mixed():
    x, weight = inputs("cuda")
    for arguments in [(x, weight.cpu()), (x.cpu(), weight)]:
        with pytest.raises(ValueError, match="cannot be used on"):
            warped.rms_norm(*arguments, EPS)


@needs_gpu
def test_a_call_takes_its_place_on_the_current_stream_and_does_not_wait():
    x, weight = inputs("cuda")
    for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]:
        with torch.cuda.stream(stream):
            # Loading a kernel may wait for the device.
            warped.rms_norm(x + 1, weight, EPS).neg()
            torch.cuda.synchronize()
            pause()
            y = warped.rms_norm(x + 1, weight, EPS).neg()
            assert not stream.query()
            assert_normalised(-y, x + 1, weight)


@needs_gpu
def test_an_argument_may_be_freed_at_once_even_from_another_stream():
    (x, weight), side = inputs("cuda", 512, 1024), torch.cuda.Stream()
    original = x.clone()
    warped.rms_norm(torch.full_like(x, 9), weight, EPS)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        pause()
        y = warped.rms_norm(x, weight, EPS)
    del x
    rubbish = [torch.full_like(original, 9) for _ in range(8)]
    side.synchronize()
    assert_normalised(y, original, weight)
    del rubbish


@needs_gpu
def test_another_librarys_memory_is_kept_until_the_kernel_has_ended():
    cupy = pytest.importorskip("cupy")
    original, weight = inputs("cuda", 512, 1024)
    x = torch.from_dlpack(cupy.array(original))
    warped.rms_norm(torch.from_dlpack(cupy.full((1, 1024), 9, "float32")), weight, EPS)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        pause()
        y = warped.rms_norm(x, weight, EPS)
    del x
    rubbish = [cupy.full(original.shape, 9, "float32") for _ in range(8)]
    torch.cuda.synchronize()
    assert_normalised(y, original, weight)
    del rubbish


@needs_gpu
def test_a_later_argument_from_jax_is_waited_for():
    jax = pytest.importorskip("jax")
    x = inputs("cuda")[0]
    slowly = jax.jit(lambda m: jax.lax.fori_loop(0, 200, lambda _, m: m @ m / 4096, m)[0, :40] + 1)
    ones = jax.numpy.ones((4096, 4096))
    for _ in range(2):
        assert_normalised(warped.rms_norm(x, slowly(ones), EPS), x, torch.full_like(x[0], 2))


@needs_gpu
def test_a_panic_outlasts_its_thread():
    thread = threading.Thread(target=lambda: warped.lookup(inputs("cuda")[0], indices(6)))
    thread.start()
    thread.join()
    with pytest.raises(warped.KernelError, match="pick_rows"):
        warped.synchronize()


@needs_gpu
def test_running_ahead_holds_no_memory():
    x, weight = inputs("cuda", 1024, 1024)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    pause()
    for _ in range(500):
        x = warped.rms_norm(x, weight, EPS)
    assert torch.cuda.max_memory_allocated() - before <= 2 * x.nbytes


@needs_gpu
def test_the_next_call_raises_a_panic():
    table, weight = inputs("cuda")
    warped.lookup(table, indices(6)).cpu()
    with torch.cuda.stream(torch.cuda.Stream()), pytest.raises(warped.KernelError, match="pick_rows"):
        warped.rms_norm(table, weight, EPS)
    assert_normalised(warped.rms_norm(table, weight, EPS), table, weight)
    warped.synchronize()


@needs_gpu
@pytest.mark.parametrize(
    "ending, environment, text",
    [
        ("", {}, "nothing waited for a launch that failed: kernel `pick_rows`"),
        ("time.sleep(4); os._exit(0)", {}, "may be reading the results of a launch that failed: kernel `pick_rows`"),
        ("os._exit(0)", {"CUDA_LAUNCH_BLOCKING": "1"}, "KernelError: kernel `pick_rows`"),
    ],
)
def test_a_last_panic_is_not_lost(ending, environment, text):
    assert text in run_alone(f"warped.lookup(table, far).cpu(); {ending}", **environment).stderr


@needs_gpu
def test_a_graph_holds_a_first_launch():
    program = """
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    picked = warped.lookup(table, far)
    warped.subtract_max_(picked)
far.fill_(1); table[1, 2] = 5; graph.replay()
print(picked.tolist())"""
    ran = run_alone(program)
    assert (ran.returncode, ran.stdout) == (0, "[[-4.0, -4.0, 0.0, -4.0]]\n"), ran.stderr


@needs_gpu
def test_a_graph_holds_both_passes():
    (x, weight), graph = inputs("cuda", grad=True), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ours = torch.autograd.grad(rms_norm(x, weight, EPS).square().sum(), (x, weight))
    for _ in range(3):
        x.detach().normal_()
        graph.replay()
        theirs = torch.autograd.grad(expected(x, weight).square().sum(), (x, weight))
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@needs_gpu
def test_each_replays_panic_is_raised_and_a_refusal_spares_the_capture():
    table, wanted, graph = inputs("cuda")[0], indices(2), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        picked = warped.lookup(table, wanted)
        with pytest.raises(RuntimeError, match="cannot wait while a graph is being captured"):
            warped.synchronize()
    for far in [11, 12]:
        wanted.fill_(far)
        graph.replay()
        with pytest.raises(warped.KernelError, match=f"pick_rows.*{far}"):
            warped.synchronize()
        wanted.fill_(1)
        graph.replay()
        warped.synchronize()
        assert torch.equal(picked, table[1:2])
