"""Decision frontiers and the weighted index (section 2.3), over one value for each prescriber."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.errors import InputError
from rxlens.kernels import Floats, Integers

USUAL_INDEX = ("gini_pattern", "gini_cost", "opioid_score")


def check_measures(settings: PrescriberSettings, known: Iterable[str]) -> None:
    measures = list(known)
    for option in ("axes", "above", "below", "index_weight"):
        if unknown := [name for name in getattr(settings, option) if name not in measures]:
            raise InputError(
                f'--{option.replace("_", "-")} knows no "{unknown[0]}". '
                f"The measures are: {', '.join(measures)}."
            )
    if len(settings.axes) != 2:
        raise InputError("--axes takes two measures: give the option twice.")
    if settings.index_weight and not any(settings.index_weight.values()):
        raise InputError("--index-weight: at least one measure needs a weight above 0.")


def frontier_value(x: Floats, y: Floats, weight: float, power: int) -> Floats:
    """Twice (1 − w)xᵖ + wyᵖ, so that equal weights and p = 2 give the paper's x² + y².

    One unknown measure, such as a cost Gini without costs, adds nothing.
    """
    value = 2 * ((1 - weight) * np.nan_to_num(x) ** power + weight * np.nan_to_num(y) ** power)
    return np.where(np.isnan(x) & np.isnan(y), np.nan, value)


def frontier_line(threshold: float, weight: float, power: int) -> tuple[Floats, Floats]:
    """Points at which `frontier_value` equals `threshold`."""
    along = np.sin(np.linspace(0, np.pi / 2, 60)) ** 2
    weight = min(max(weight, 1e-6), 1 - 1e-6)  # At the ends, a frontier is parallel to an axis.
    x, y = threshold * (1 - along) / (2 * (1 - weight)), threshold * along / (2 * weight)
    return x ** (1 / power), y ** (1 / power)


def at_percentiles(values: Floats, percentiles: Sequence[float]) -> Floats:
    known = values[~np.isnan(values)]
    return np.percentile(known, percentiles) if len(known) else np.full(len(percentiles), np.nan)


def grade(values: Floats, thresholds: Iterable[float]) -> Integers:
    """How many of the thresholds each value exceeds."""
    return np.searchsorted(sorted(thresholds), values)


@dataclass(frozen=True)
class Side:
    """One side of a rectangle."""

    measure: str
    percentile: float
    upper_tail: bool = True

    def bound(self, measures: Mapping[str, Floats]) -> float:
        """Ties at the percentile belong to the lower tail, so that a score of 0 is never high."""
        value = at_percentiles(measures[self.measure], [self.percentile])[0]
        return float(np.nextafter(value, np.inf) if self.upper_tail else value)


def sides_of(settings: PrescriberSettings) -> list[Side]:
    """The user's rectangle, or else the corner of both axes at the last percentile."""
    given = [Side(name, percentile) for name, percentile in settings.above.items()]
    given += [Side(name, percentile, False) for name, percentile in settings.below.items()]
    return given or [Side(name, max(settings.percentiles, default=95)) for name in settings.axes]


def rectangle_margin(measures: Mapping[str, Floats], sides: Sequence[Side]) -> Floats:
    """How far inside its nearest side each prescriber lies; negative outside."""
    margins = [
        (measures[side.measure] - side.bound(measures)) * (1 if side.upper_tail else -1) for side in sides
    ]
    return np.min(margins, axis=0)


def index_weights(settings: PrescriberSettings) -> Mapping[str, float]:
    return settings.index_weight or dict.fromkeys(USUAL_INDEX, 1.0)


def weighted_index(measures: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    """Σ λ G, with λ scaled to sum to 1 over the measures that are known."""
    total = sum(weight * np.nan_to_num(measures[name]) for name, weight in weights.items())
    scale = sum(weight * ~np.isnan(measures[name]) for name, weight in weights.items())
    with np.errstate(invalid="ignore"):
        return np.asarray(total) / scale
