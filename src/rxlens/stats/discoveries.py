"""Benjamini and Hochberg's control of false discoveries."""

import numpy as np

from rxlens.kernels import Floats


def step_up(expected: Floats) -> Floats:
    """Each test's q-value, from the false discoveries `expected` at its p-value: p times the tests."""
    order, q = np.argsort(expected), np.empty(len(expected))
    q[order] = np.minimum.accumulate((expected[order] / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q.clip(max=1)
