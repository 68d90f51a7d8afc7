"""Weighing periods (Eq. 2). Weights are renormalised over the periods in which a value is known."""

from collections.abc import Sequence

import numpy as np

from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.errors import InputError
from rxlens.kernels import Floats, Integers, sum_by


def period_weights(periods: Sequence[str], settings: PrescriberSettings) -> Floats:
    if not settings.time_weight:
        return settings.decay ** np.arange(len(periods) - 1.0, -1, -1)
    if unknown := [period for period in settings.time_weight if period not in periods]:
        raise InputError(
            f'--time-weight: the data have no period "{unknown[0]}". '
            f"They run from {periods[0]} to {periods[-1]}."
        )
    if not any(settings.time_weight.values()):
        raise InputError("--time-weight: at least one period needs a weight above 0.")
    return np.array([settings.time_weight.get(period, 0.0) for period in periods])


def weighted_mean(values: Floats, prescriber: Integers, weights: Floats) -> Floats:
    """For each prescriber; NaN if no period has both a value and a weight."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        total = sum_by(prescriber, np.where(known, values * weights, 0))
        return total / sum_by(prescriber, known * weights)


def spread(values: Floats, prescriber: Integers) -> Floats:
    """The sample standard deviation across each prescriber's periods; NaN for a single one."""
    ones = np.ones(len(values))
    squares = (values - weighted_mean(values, prescriber, ones)[prescriber]) ** 2
    periods = sum_by(prescriber, ~np.isnan(values))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(weighted_mean(squares, prescriber, ones) * periods / (periods - 1))
