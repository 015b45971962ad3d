"""Runs a Rust kernel on a PyTorch tensor, or with no GPU on a NumPy array. In this folder:

    cargo build --release
    cp target/release/libwarped.so warped.so
    python3 demo.py
"""

import importlib.util

import warped


def refusal(tensor, *stream):
    try:
        warped.softplus_(tensor, *stream)
    except ValueError as error:
        print("refused:", error)
        return str(error)
    raise AssertionError("it was accepted")


def with_pytorch(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        stream = torch.cuda.current_stream().cuda_stream
        warped.softplus_(torch.zeros(1, device="cuda"), stream)  # Loading a kernel waits for the device.
        x = torch.from_dlpack(warped.noise(4096, 4096, 1))
        expected = torch.nn.functional.softplus(x + 1)
        # Were the kernel on another stream, it would run before this addition.
        torch.cuda._sleep(200_000_000)
        x += 1
        warped.softplus_(x, stream)
        torch.testing.assert_close(x, expected)

        assert "float64" in refusal(x.double(), stream)
        assert "strides" in refusal(x.T, stream)
        assert "the CPU" in refusal(x.cpu())
    print("a Rust kernel changed a PyTorch tensor in place, on PyTorch's stream")


def with_numpy():
    import numpy as np

    x = np.linspace(-9, 9, 12, dtype=np.float32).reshape(3, 4)
    expected = np.logaddexp(0, x)
    warped.softplus_(x)
    np.testing.assert_allclose(x, expected, rtol=1e-6)

    assert "float64" in refusal(x.astype(np.float64))
    assert "strides" in refusal(x.T)
    assert "aligned" in refusal(np.zeros(9, np.uint8)[1:].view(np.float32))
    print("a Rust kernel changed a NumPy array in place, on the simulator")


torch = importlib.util.find_spec("torch") and importlib.import_module("torch")
with_pytorch(torch) if torch and torch.cuda.is_available() else with_numpy()
