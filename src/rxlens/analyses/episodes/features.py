"""The features of a pair: those of the dissertation's tblPair, and the two daily doses."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxlens.analyses.episodes.context import AFTER, BEFORE, FACTS, context_of, facts_of
from rxlens.claims.drugs.names import components
from rxlens.errors import InputError
from rxlens.kernels import Flags, Integers, run_starts, stable_order
from rxlens.supply.classes import Catalog
from rxlens.supply.histories import Doses, Histories
from rxlens.supply.overlap import Pairs


class Feature(NamedTuple):
    values: NDArray[Any]
    known: Flags | None = None  # Everywhere, if not given.
    kind: str = "number"  # Or "date", or "drug" for a code in the catalog.


Features = dict[str, Feature]


class PairFeatures:
    """Holds what takes a whole history to work out, and gives the features of any run of pairs."""

    def __init__(self, fills: Histories, doses: Doses, pairs: Pairs, drugs: int, known: Integers) -> None:
        """`known` is from `known_combinations`."""
        self._fills, self._doses, self._pairs, self._drugs, self._known = fills, doses, pairs, drugs, known
        series = fills.history.astype(np.int64) * drugs + fills.drug
        self._of_fill = context_of(series, fills.start, fills.stop)

        # The rest is about pairs of two drugs only.
        mixed = np.flatnonzero(fills.drug[pairs.first] != fills.drug[pairs.second])
        first, second = pairs.first[mixed], pairs.second[mixed]
        start, stop = fills.start[second], np.minimum(fills.stop[first], fills.stop[second])
        one, other = fills.drug[first], fills.drug[second]
        couple = (fills.history[first].astype(np.int64) * drugs + np.minimum(one, other)) * drugs
        self._of_both = np.concatenate(
            [self._of_fill, context_of(couple + np.maximum(one, other), start, stop)]
        )
        self._both_row = pairs.first.copy()
        self._both_row[mixed] = len(series) + np.arange(len(mixed))
        self._has_better_match = np.zeros(len(pairs.first), bool)
        self._has_better_match[mixed] = _better_match(first, second, one, other, stop - start, drugs)

    def of(self, block: slice) -> Features:
        fills, first, second = self._fills, self._pairs.first[block], self._pairs.second[block]
        starts, stops, drugs = (
            (values[first], values[second]) for values in (fills.start, fills.stop, fills.drug)
        )
        start, stop, is_mixed = starts[1], np.minimum(*stops), drugs[0] != drugs[1]
        apart, overlap = starts[1] - starts[0], stop - start
        features = {
            "same_drug": Feature(~is_mixed),
            "days_apart": Feature(apart),
            "overlap_days": Feature(overlap),
            "better_match": Feature(self._has_better_match[block], is_mixed),
            "known_combination": Feature(
                np.isin(drugs[0].astype(np.int64) * self._drugs + drugs[1], self._known)
            ),
        }
        for nth, fill in enumerate((first, second)):
            days = stops[nth] - starts[nth]
            is_simple = self._doses.bounds[fill + 1] - self._doses.bounds[fill] == 1
            dose = self._doses.of_fill[fill]
            own = {
                "drug": Feature(drugs[nth], kind="drug"),
                "start_date": Feature(starts[nth], kind="date"),
                "end_date": Feature(stops[nth] - 1, kind="date"),
                "days_supply": Feature(days),
                "daily_dose": Feature(dose, is_simple & (dose == dose)),
                "apart_share": Feature(np.divide(apart, days, dtype=np.float32)),
                "overlap_share": Feature(np.divide(overlap, days, dtype=np.float32)),
                **_history(facts_of(self._of_fill, np.where(is_mixed, fill, -1), start, stop)),
            }
            features |= {f"{name}_{nth + 1}": feature for name, feature in own.items()}
        both = _history(facts_of(self._of_both, self._both_row[block], start, stop))
        return features | {f"{name}_both": feature for name, feature in both.items()}


def known_combinations(named: Sequence[str], catalog: Catalog) -> Integers:
    """Each ordered pair of the catalog's drugs that holds one of the `named` pairs, as one number."""
    keys = []
    for text in named:
        wanted = [components(name)[0].ingredient for name in text.split("+")]
        holders = [
            [n for n, drug in enumerate(catalog.drugs) if each in drug.lower().split("/")] for each in wanted
        ]
        if len(holders) != 2 or not all(holders):
            raise InputError(
                f'--known-combination "{text}" does not name two ingredients of the claims, as A+B.'
            )
        for one, other in product(*holders):
            keys += [one * len(catalog.drugs) + other, other * len(catalog.drugs) + one] * (one != other)
    return np.array(keys, np.int64)


def _history(facts: Integers) -> Features:
    """Null where there is no earlier fill, or no later one."""
    features: Features = {}
    for name, side in (("prior", BEFORE), ("later", AFTER)):
        known = facts[side] > 0
        features |= {f"{name}_{fact}": Feature(facts[side + n], known) for n, fact in enumerate(FACTS)}
    return features


def _better_match(
    first: Integers, second: Integers, one: Integers, other: Integers, overlap: Integers, drugs: int
) -> Flags:
    """Whether either fill overlaps another fill of its partner's drug by more days."""
    key = np.concatenate([first, second]).astype(np.int64) * drugs + np.concatenate([other, one])
    order = stable_order(key)
    days, firsts = np.tile(overlap, 2)[order], run_starts(key[order])
    is_beaten = np.empty(len(key), bool)
    is_beaten[order] = days < np.repeat(np.maximum.reduceat(days, firsts), np.diff(firsts, append=len(key)))
    return is_beaten[: len(first)] | is_beaten[len(first) :]
