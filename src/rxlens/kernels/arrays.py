"""The three kinds of NumPy array, and sums by key."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def sum_by(keys: Integers, values: Floats | Flags, size: int = 0) -> Floats:
    """Added one by one in the order given, so the same in every run."""
    return np.bincount(keys, values, size).astype(float, copy=False)


def run_starts(*keys: Integers) -> Integers:
    """The positions at which any of `keys` changes."""
    changes = np.zeros(len(keys[0]), bool)
    changes[:1] = True
    for key in keys:
        changes[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changes)
