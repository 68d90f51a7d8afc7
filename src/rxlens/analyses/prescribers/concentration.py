"""Concentration curves and their Gini area (Eq. 1). Each row is a distribution over drug groups."""

import numpy as np

from rxlens.kernels import Floats


def concentration_curve(shares: Floats, benchmark: Floats) -> tuple[Floats, Floats]:
    """Cumulative benchmark (x) and shares (y) from 0 to 1, with groups in rising likelihood ratio."""
    # The angle orders groups as shares / benchmark does, and is defined where either is zero.
    order = np.argsort(np.arctan2(shares, benchmark), axis=-1)

    def cumulative(values: Floats) -> Floats:
        return np.cumulative_sum(np.take_along_axis(values, order, -1), axis=-1, include_initial=True)

    return cumulative(benchmark), cumulative(shares)


def gini(shares: Floats, benchmark: Floats) -> Floats:
    """0 where the two agree, and near 1 where they have nothing in common. NaN stays NaN."""
    x, y = concentration_curve(shares, benchmark)
    area: Floats = (np.diff(x) * (y[..., 1:] + y[..., :-1])).sum(axis=-1)
    # Rounding must not tell identical prescribers apart, or push a zero below it.
    return np.maximum(1 - area, 0).round(12)
