"""What every compiled loop needs: the decorator, array types, and threads over fixed blocks."""

from rxlens.kernels.arrays import Flags, Floats, Integers, run_starts, sum_by
from rxlens.kernels.compiling import kernel
from rxlens.kernels.workers import Workers, blocks, blocks_by_work

__all__ = [
    "Flags",
    "Floats",
    "Integers",
    "Workers",
    "blocks",
    "blocks_by_work",
    "kernel",
    "run_starts",
    "sum_by",
]
