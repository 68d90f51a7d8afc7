"""The evidence score: from each criterion's strength in each period to one number a prescriber."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from rxlens.analyses.prescribers.time_weights import weighted_mean
from rxlens.errors import InputError
from rxlens.kernels import Flags, Floats, Integers, sum_by

# Less for what is more often innocent, or is already seen by another criterion. The rest weigh 1.
USUAL_WEIGHTS = {
    "opioid": 1.25,
    "foreign_drugs": 1.25,
    "long_acting_opioid": 0.8,
    "antibiotic": 0.7,
    "antipsychotic": 0.7,
    "rare_drugs": 0.6,
    "pattern": 0.5,
    "cost_pattern": 0.5,
}
# Below this strength a deviation is ordinary: it is not worth a sentence, and makes no lead.
WORTH_TELLING = 1.0
PRESCRIBERS_IN_A_BAND = 80
MOST_BANDS = 12


def criterion_weights(criteria: Iterable[str], given: Mapping[str, float]) -> dict[str, float]:
    weights = {name: USUAL_WEIGHTS.get(name, 1.0) for name in criteria}
    if unknown := [name for name in given if name not in weights]:
        raise InputError(
            f'--weight knows no "{unknown[0]}". For these data the criteria are: {", ".join(weights)}.'
        )
    return weights | dict(given)


def combined_strength(
    strengths: Mapping[str, Floats],
    weights: Mapping[str, float],
    prescriber: Integers,
    period_weights: Floats,
) -> Floats:
    """Fourth powers across criteria, so that one strong finding beats many faint ones.

    Squares across periods, so that a single bad year is not averaged away. NaN if nothing was checked.
    """
    fourth_powers, checked = np.zeros(len(prescriber)), np.zeros(len(prescriber), bool)
    for name, strength in strengths.items():
        fourth_powers += np.square(np.square(weights[name] * np.fmax(strength, 0)))
        checked |= ~np.isnan(strength)
    squares = np.where(checked, np.sqrt(fourth_powers), np.nan)
    return np.sqrt(weighted_mean(squares, prescriber, period_weights))


def has_finding(
    strengths: Mapping[str, Floats],
    weights: Mapping[str, float],
    prescriber: Integers,
    period_weights: Floats,
) -> Flags:
    told = np.zeros(len(prescriber), bool)
    for name, strength in strengths.items():
        told |= (strength >= WORTH_TELLING) & (weights[name] > 0)
    return sum_by(prescriber, told & (period_weights > 0)) > 0


def usual_strength(strength: Floats, volume: Floats) -> Floats:
    """The median strength at each prescriber's volume.

    A large practice has more ways to stand out. Taking this off keeps the score from measuring size.
    """
    known = np.flatnonzero(~np.isnan(strength))
    if not len(known):
        return np.zeros(len(strength))
    count = int(np.clip(len(known) // PRESCRIBERS_IN_A_BAND, 1, MOST_BANDS))
    log_volume = np.log(volume)
    edges = np.quantile(log_volume[known], np.linspace(0, 1, count + 1)[1:-1])
    band = np.searchsorted(edges, log_volume[known])
    bands = [members for number in range(count) if len(members := known[band == number])]
    centres, medians = ([np.median(values[b]) for b in bands] for values in (log_volume, strength))
    return np.interp(log_volume, centres, medians)


def ranks(score: Floats) -> Floats:
    """1 for the highest, with ties in the order given, which is by id. NaN for no score."""
    rank = pl.Series(score, nan_to_null=True).rank("ordinal", descending=True)
    return rank.cast(pl.Float64).to_numpy()


def lead_count(score: Floats, top_percent: float) -> int:
    return int(np.ceil(round(np.count_nonzero(~np.isnan(score)) * top_percent / 100, 9)))
