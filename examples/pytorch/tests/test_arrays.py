"""NumPy, JAX and CuPy. Arrays on the CPU run on the simulator."""

import numpy as np
import pytest

import warped

EPS = 1e-6


def gpu_cupy():
    cupy = pytest.importorskip("cupy")
    return cupy if cupy.cuda.is_available() else pytest.skip("there is no GPU")


@pytest.fixture(params=["numpy", "jax.numpy", "cupy"])
def xp(request):
    return gpu_cupy() if request.param == "cupy" else pytest.importorskip(request.param)


def host(array):
    return np.asarray(array.get() if hasattr(array, "get") else array).astype(np.float64)


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def expected(x, weight):
    x = host(x)
    return x / np.sqrt((x * x).mean(1, keepdims=True) + EPS) * host(weight)


@pytest.mark.parametrize("dtype, tolerance", [("float32", 1e-5), ("float16", 2e-3)])
def test_the_result_is_the_frameworks_own(xp, dtype, tolerance):
    x, weight = xp.asarray(normal(5, 70), dtype=dtype), xp.asarray(normal(70), dtype=dtype)
    y = warped.rms_norm(x, weight, EPS)
    assert (type(y), y.dtype) == (type(x), x.dtype)
    np.testing.assert_allclose(host(y), expected(x, weight), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype, tolerance", [("bfloat16", 1e-2), ("float8_e4m3fn", 7e-2)])
def test_jax_has_narrow_floats(dtype, tolerance):
    jnp = pytest.importorskip("jax.numpy")
    x, weight = jnp.asarray(normal(5, 70), dtype=dtype), jnp.asarray(normal(70), dtype=dtype)
    np.testing.assert_allclose(host(warped.rms_norm(x, weight, EPS)), expected(x, weight), rtol=tolerance, atol=1e-2)


def test_strides_are_followed(xp):
    x, weight = xp.asarray(normal(12, 9)), xp.asarray(normal(18))
    for view in [x[::2, 1:7], x.T[:, 3:9], x[::-1, :6], xp.broadcast_to(x[0, :6], (4, 6)), x[:0, :6]]:
        y = warped.rms_norm(view, weight[::3], EPS)
        np.testing.assert_allclose(host(y), expected(view, weight[::3]), rtol=1e-5)


def test_the_gradient_matches_differences():
    x, weight, dy, step = (normal(*it).astype(np.float64) for it in [(3, 5), (5,), (15,), (5, 3)])
    dy, step = dy.reshape(3, 5), 1e-6 * step.T
    dx, parts = warped.rms_norm_backward(dy, x, weight, EPS)
    change = (dy * (expected(x + step, weight + step[0]) - expected(x, weight))).sum()
    assert (dx * step).sum() + parts.sum(0) @ step[0] == pytest.approx(change, rel=1e-4)


def test_a_view_is_changed_in_place_unless_it_is_read_only(xp):
    values = normal(4, 6)
    x = xp.asarray(values.copy())
    if xp is np:
        with pytest.raises(ValueError, match="read-only"):
            warped.subtract_max_(np.broadcast_to(x, x.shape))
    if xp.__name__ == "jax.numpy":
        with pytest.raises(ValueError, match="read-only"):
            warped.subtract_max_(x)
    else:
        warped.subtract_max_(x[:, ::2])
        values[:, ::2] -= values[:, ::2].max(1, keepdims=True)
    np.testing.assert_array_equal(host(x), values)


def test_each_mistake_is_an_exception():
    x, weight = normal(2, 4), normal(4)
    for arguments, kind, text in [
        ((x.astype(np.int32), weight), TypeError, "is int32, and must be float64 or float32 or"),
        ((x, weight.astype(np.float64)), TypeError, "is float64, and must be float32"),
        ((x.tolist(), weight), TypeError, "`list` has no `__dlpack__`"),
        ((x, weight[:3]), ValueError, r"shape is \[3\], and must be \[4\]"),
        ((x[0], weight), ValueError, "number of axes is 1, and must be 2"),
        ((x, np.zeros(17, np.uint8)[1:].view(np.float32)), ValueError, "aligned"),
    ]:
        with pytest.raises(kind, match=text):
            warped.rms_norm(*arguments, EPS)


def test_a_panic_is_raised_once(xp):
    table = xp.asarray(normal(3, 4))
    with pytest.raises(warped.KernelError, match="`pick_rows` panicked at src/kernels.rs"):
        warped.lookup(table, xp.asarray([1, 3], dtype="int32"))
        # Only a framework with a current stream is not waited for.
        assert xp.__name__ == "cupy"
        warped.synchronize()
    np.testing.assert_array_equal(host(warped.lookup(table, xp.asarray([2], dtype="int32"))), host(table[2:]))
    warped.synchronize()


def test_cupy_may_free_an_argument_at_once():
    cupy = gpu_cupy()
    pause = cupy.RawKernel('extern "C" __global__ void pause() { for (int i = 0; i < 300; i++) __nanosleep(1000000); }', "pause")
    values, weight = normal(64, 256), cupy.ones(256, "float32")
    warped.rms_norm(cupy.asarray(values), weight, EPS)
    cupy.full(1, 9, "float32")
    x = cupy.asarray(values)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        pause((1,), (1,), ())
        y = warped.rms_norm(x, weight, EPS)
        assert not side.done
    del x
    rubbish = [cupy.full(values.shape, 9, "float32") for _ in range(8)]
    side.synchronize()
    np.testing.assert_allclose(host(y), expected(values, weight), rtol=1e-5)
    del rubbish


def test_cupy_captures_a_call():
    cupy = gpu_cupy()
    x, weight = cupy.zeros((4, 32), "float32"), cupy.ones(32, "float32")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        y = warped.rms_norm(x, weight, EPS)
        graph = stream.end_capture()
        x.set(normal(4, 32))
        graph.launch()
        np.testing.assert_allclose(host(y), expected(x, weight), rtol=1e-5)
