"""Dense algebra on matrices small enough for the processor's first cache, in tiles of 4 × 8."""

import math

from rxlens.kernels import Floats, kernel
from rxlens.kernels.lanes import WIDTH, load, splat, store

HEIGHT = 4


@kernel
def add_tile(out: Floats, i: int, j: int, left: Floats, right: Floats, rows: range, sign: float) -> None:
    """Add `sign` × left[rows]' right[rows] to the tile of `out` whose corner is (i, j)."""
    a = b = c = d = splat(0.0)
    for row in rows:
        lanes = load(right, (row, j))
        a += splat(left[row, i]) * lanes
        b += splat(left[row, i + 1]) * lanes
        c += splat(left[row, i + 2]) * lanes
        d += splat(left[row, i + 3]) * lanes
    scale = splat(sign)
    store(out, (i, j), load(out, (i, j)) + scale * a)
    store(out, (i + 1, j), load(out, (i + 1, j)) + scale * b)
    store(out, (i + 2, j), load(out, (i + 2, j)) + scale * c)
    store(out, (i + 3, j), load(out, (i + 3, j)) + scale * d)


@kernel
def factor_inverse(system: Floats, size: int) -> float:
    """Turn [H | I] into [U | W] by Cholesky elimination, so that H = U'U and H⁻¹ = W'W.

    Reads the upper triangle of H's leading `size` rows and columns. Returns ½ log det H, or NaN if
    H is not positive definite.
    """
    width = system.shape[0]
    half_log_det = 0.0
    for i in range(0, size, HEIGHT):
        # Left of `first` lies the lower triangle of H, and right of `last` the upper one of W.
        first = i - i % WIDTH
        last = width + first + WIDTH
        for j in range(first, last, WIDTH):
            add_tile(system, i, j, system, system, range(max(j - width, 0), i), -1.0)
        pivots = 1.0
        stop = min(i + HEIGHT, size)
        for row in range(i, stop):
            pivot = system[row, row]
            if not pivot > 1e-12:
                return math.nan
            pivots *= pivot
            scale = splat(1.0 / math.sqrt(pivot))
            for j in range(first, last, WIDTH):
                store(system, (row, j), load(system, (row, j)) * scale)
            for below in range(row + 1, stop):
                weight = splat(system[row, below])
                for j in range(first, last, WIDTH):
                    reduced = load(system, (below, j)) - weight * load(system, (row, j))
                    store(system, (below, j), reduced)
        half_log_det += 0.5 * math.log(pivots)
    return half_log_det
