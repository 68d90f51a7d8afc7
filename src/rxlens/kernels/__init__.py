"""What every compiled loop needs: the decorator, array types, and threads over fixed blocks."""

from rxlens.kernels.arrays import (
    Flags,
    Floats,
    Integers,
    bounds_of,
    factorised,
    is_repeated,
    numbered_within,
    run_starts,
    spread,
    stable_order,
    sum_by,
)
from rxlens.kernels.compiling import kernel
from rxlens.kernels.workers import Workers, blocks, blocks_by_work

__all__ = [
    "Flags",
    "Floats",
    "Integers",
    "Workers",
    "blocks",
    "blocks_by_work",
    "bounds_of",
    "factorised",
    "is_repeated",
    "kernel",
    "numbered_within",
    "run_starts",
    "spread",
    "stable_order",
    "sum_by",
]
