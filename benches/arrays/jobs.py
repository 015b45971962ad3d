"""The jobs of jobs.rs in CuPy."""

from cupyx.scipy.special import erf

SIDE = 4096
x, y, z = (noise((SIDE, SIDE), seed) for seed in (0, 1, 2))
row, long, flat = noise((SIDE,), 3), noise((2**26,), 0), x.ravel()
places = (y.ravel() * 2**24).astype(cp.uint32)
signal = noise((2**22,), 0).astype(cp.complex128)
points, others = noise((SIDE, 1, 3), 0), noise((1, SIDE, 3), 7)
load = noise((256, 256), 0).astype(cp.float64)


def softmax():
    e = cp.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def standardise():
    centred = x - x.mean(0)
    return centred / cp.sqrt((centred * centred).mean(0))


def black_scholes():
    spot, strike, years = x + 1, y + 1, z + 0.25
    spread = 0.3 * cp.sqrt(years)
    d = (cp.log(spot / strike) + 0.065 * years) / spread
    normal = lambda d: 0.5 + 0.5 * erf(d * math.sqrt(0.5))
    return spot * normal(d) - strike * cp.exp(-0.02 * years) * normal(d - spread)


def conjugate_gradients():
    solution, r, padded = cp.zeros_like(load), load.copy(), cp.pad(load, 1)
    p, rr = padded[1:-1, 1:-1], (r * r).sum()
    for _ in range(200):
        q = 4 * p - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]
        alpha = rr / (p * q).sum()
        solution += alpha * p
        r -= alpha * q
        rr, last = (r * r).sum(), rr
        p[...] = r + rr / last * p
    return solution


JOBS = {
    "2x + y": lambda: 2 * x + y,
    "Add a row": lambda: x + row,
    "Transpose": lambda: x.T.copy(),
    "Select by a mask": lambda: cp.where(x > 0.5, x, y),
    "Sum": x.sum,
    "Minimum": x.min,
    "argmin": x.argmin,
    "argmax of each row": lambda: x.argmax(1),
    "Sum of each of 64 rows": lambda: x.reshape(64, -1).sum(1),
    "Variance of each column": lambda: x.var(0),
    "Running sums of rows": lambda: x.cumsum(1),
    "Running sums of columns": lambda: x.cumsum(0),
    "Gather": lambda: flat[places],
    "argsort": flat.argsort,
    "FFT of 2²² complex f64": lambda: cp.fft.fft(signal),
    "Real FFT in two dimensions": lambda: cp.fft.rfft2(x),
    "Matrix product": lambda: x @ y.T,
    "Softmax": softmax,
    "Standardise columns": standardise,
    "Black–Scholes": black_scholes,
    "Distance matrix": lambda: cp.sqrt(((points - others) ** 2).sum(2)),
    "200 steps of conjugate gradients": conjugate_gradients,
}
for rows in (64, 4096, 262144):
    for axis in (0, 1):
        JOBS[f"Sums of 2²⁶ in {rows} rows, along axis {axis}"] = lambda r=rows, a=axis: long.reshape(r, -1).sum(a)
