"""The features of a pair: those of the dissertation's tblPair, five of ours, and the user's own."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rxlens.analyses.episodes.context import AFTER, BEFORE, FACTS, context_of, facts_of, find_returns
from rxlens.claims.drugs.names import components
from rxlens.errors import InputError
from rxlens.kernels import Flags, Floats, Integers, run_starts, stable_order
from rxlens.supply.classes import Catalog
from rxlens.supply.histories import Doses, Histories
from rxlens.supply.overlap import Pairs


class Feature(NamedTuple):
    values: NDArray[Any]
    known: Flags | None = None  # Everywhere, if not given.
    kind: str = "number"  # Or "date", or "drug" for a code in the catalog.

    def floats(self, rows: Integers | slice) -> Floats:
        """NaN where it is not known."""
        return (
            self.values[rows] if self.known is None else np.where(self.known[rows], self.values[rows], np.nan)
        )


Features = dict[str, Feature]
Outcome = TypeVar("Outcome")


_OF_A_PAIR = (
    "same_drug",
    "days_apart",
    "overlap_days",
    "better_match",
    "known_combination",
    "dose_ratio",
    "days_to_refill",
    "days_to_return",
)
_OF_A_FILL = ("drug", "start_date", "end_date", "days_supply", "daily_dose", "apart_share", "overlap_share")
_OF_A_HISTORY = tuple(f"{side}_{fact}" for side in ("prior", "later") for fact in FACTS)
FEATURES = (
    *_OF_A_PAIR,
    *(f"{name}_{nth}" for nth in "12" for name in (*_OF_A_FILL, *_OF_A_HISTORY)),
    *(f"{name}_both" for name in _OF_A_HISTORY),
)
FLAGS = ("same_drug", "better_match", "known_combination")
OUR_FEATURES = ("daily_dose_1", "daily_dose_2", "dose_ratio", "days_to_refill", "days_to_return")
LOOKING_AHEAD = (
    "better_match",
    "days_to_refill",
    "days_to_return",
    *(name for name in FEATURES if name.startswith("later_")),
)
NEVER_MISSING = (
    "days_apart",
    "days_to_refill",
    "days_to_return",
    "overlap_days",
    "known_combination",
    *(f"{name}_{nth}" for name in ("days_supply", "apart_share", "overlap_share") for nth in "12"),
)
TAKEN_NAMES = (
    "patient_id",
    "drug_class",
    "claim_1",
    "claim_2",
    "p_combine",
    "combine",
    "pair",
    "in_pool",
    "is_random",
    "future",
)
MAIN_FEATURES = ("drug_1", "drug_2", "days_apart", "overlap_days", "better_match")


class PairFeatures:
    """The features of any run of pairs. What takes whole histories is worked out once, if asked for."""

    def __init__(
        self,
        fills: Histories,
        doses: Doses,
        pairs: Pairs,
        drugs: int,
        known: Integers,
        derived: Mapping[str, str],
    ) -> None:
        """`known` is from `known_combinations`."""
        self._fills, self._doses, self._pairs, self._drugs, self._known = fills, doses, pairs, drugs, known
        self._derived = derived
        self._mixed = np.flatnonzero(fills.drug[pairs.first] != fills.drug[pairs.second])
        self._worked_out: dict[str, Any] = {}

    def of(self, block: slice, wanted: Iterable[str]) -> Features:
        fills, first, second = self._fills, self._pairs.first[block], self._pairs.second[block]
        starts, stops, drugs = ((each[first], each[second]) for each in (fills.start, fills.stop, fills.drug))
        start, stop, is_mixed = starts[1], np.minimum(*stops), drugs[0] != drugs[1]
        apart, overlap = starts[1] - starts[0], stop - start

        @cache
        def history(whose: str) -> Features:
            if whose == "both":
                context, rows = self._once(self._context_of_both)
                return _history(facts_of(context, rows[block], start, stop))
            rows = np.where(is_mixed, first if whose == "1" else second, -1)
            return _history(facts_of(self._once(self._context_of_fills), rows, start, stop))

        def dose(fill: Integers) -> Feature:
            values, bounds = self._doses.of_fill[fill], self._doses.bounds
            return Feature(values, (bounds[fill + 1] - bounds[fill] == 1) & (values == values))

        def dose_ratio() -> Feature:
            ratio = (self._doses.of_fill[second] / self._doses.of_fill[first]).round(6)
            return Feature(ratio, ~is_mixed & (ratio == ratio))

        @cache
        def next_fills() -> Integers:
            days = np.empty((2, len(first)), np.int32)
            find_returns(
                fills.history, fills.drug, fills.start, self._doses.of_fill, first, second, days[0], days[1]
            )
            return days

        of_pair: dict[str, Callable[[], Feature]] = {
            "dose_ratio": dose_ratio,
            "days_to_refill": lambda: Feature(next_fills()[0]),
            "days_to_return": lambda: Feature(next_fills()[1]),
            "same_drug": lambda: Feature(~is_mixed),
            "days_apart": lambda: Feature(apart),
            "overlap_days": lambda: Feature(overlap),
            "better_match": lambda: Feature(self._once(self._better_matches)[block], is_mixed),
            "known_combination": lambda: Feature(
                np.isin(drugs[0] * np.int64(self._drugs) + drugs[1], self._known)
            ),
        }
        of_fill: dict[str, Callable[[int], Feature]] = {
            "drug": lambda n: Feature(drugs[n], kind="drug"),
            "start_date": lambda n: Feature(starts[n], kind="date"),
            "end_date": lambda n: Feature(stops[n] - 1, kind="date"),
            "days_supply": lambda n: Feature(stops[n] - starts[n]),
            "daily_dose": lambda n: dose((first, second)[n]),
            "apart_share": lambda n: Feature(apart / (stops[n] - starts[n])),
            "overlap_share": lambda n: Feature(overlap / (stops[n] - starts[n])),
        }

        def feature(name: str) -> Feature:
            if name in of_pair:
                return of_pair[name]()
            what, _, whose = name.rpartition("_")
            return of_fill[what](int(whose) - 1) if what in of_fill else history(whose)[what]

        return {
            name: _derived(self._derived[name], feature) if name in self._derived else feature(name)
            for name in wanted
        }

    def _once(self, work: Callable[[], Outcome]) -> Outcome:
        if work.__name__ not in self._worked_out:
            self._worked_out[work.__name__] = work()
        return self._worked_out[work.__name__]

    def _context_of_fills(self) -> Integers:
        fills = self._fills
        return context_of(fills.history * np.int64(self._drugs) + fills.drug, fills.start, fills.stop)

    def _context_of_both(self) -> tuple[Integers, Integers]:
        """Two drugs' overlaps, or for a pair of one drug its fills; and each pair's row among them."""
        fills, first, second = self._fills, self._pairs.first[self._mixed], self._pairs.second[self._mixed]
        one, other = fills.drug[first], fills.drug[second]
        couple = (fills.history[first] * np.int64(self._drugs) + np.minimum(one, other)) * self._drugs
        stop = np.minimum(fills.stop[first], fills.stop[second])
        overlaps = context_of(couple + np.maximum(one, other), fills.start[second], stop)
        rows = self._pairs.first.copy()
        rows[self._mixed] = len(fills.start) + np.arange(len(first))
        return np.concatenate([self._once(self._context_of_fills), overlaps]), rows

    def _better_matches(self) -> Flags:
        """Whether either fill overlaps another fill of its partner's drug by more days."""
        fills, first, second = self._fills, self._pairs.first[self._mixed], self._pairs.second[self._mixed]
        overlap = np.minimum(fills.stop[first], fills.stop[second]) - fills.start[second]
        own, partner = np.concatenate([first, second]), np.concatenate([second, first])
        key = own * np.int64(self._drugs) + fills.drug[partner]
        order = stable_order(key)
        days, firsts = np.tile(overlap, 2)[order], run_starts(key[order])
        is_beaten = np.empty(len(key), bool)
        is_beaten[order] = days < np.repeat(
            np.maximum.reduceat(days, firsts), np.diff(firsts, append=len(key))
        )
        found = np.zeros(len(self._pairs.first), bool)
        found[self._mixed] = is_beaten[: len(first)] | is_beaten[len(first) :]
        return found


def _derived(sql: str, feature: Callable[[str], Feature]) -> Feature:
    expression = derived_feature(sql)
    sources = {name: feature(name).floats(slice(None)).astype(float) for name in expression.meta.root_names()}
    values = pl.DataFrame(sources, nan_to_null=True).select(expression).to_series().to_numpy()
    return Feature(values, np.isfinite(values))


def derived_feature(sql: str) -> pl.Expr:
    return pl.sql_expr(sql).cast(pl.Float64)


def check_derived(derived: Mapping[str, str]) -> dict[str, set[str]]:
    """The features that each of the user's own is made from. In them, a flag is 0 or 1."""
    numbers = [name for name in FEATURES if not name.startswith(("drug_", "start_date", "end_date"))]
    sample, sources = pl.DataFrame(dict.fromkeys(numbers, (1.0, 2.0, None))), {}
    for name, sql in derived.items():
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name in (*FEATURES, *TAKEN_NAMES):
            raise InputError(f'--feature "{name}" needs a new name, of small letters, digits and _.')
        try:
            expression = derived_feature(sql)
            by_row = pl.concat(row.select(expression) for row in sample.iter_slices(1))
            is_sound = bool(expression.meta.root_names()) and by_row.equals(sample.select(expression))
        except pl.exceptions.PolarsError:
            is_sound = False
        if not is_sound:
            raise InputError(f"--feature {name} is not an SQL expression over one pair's numeric features.")
        sources[name] = set(expression.meta.root_names())
    return sources


def known_combinations(named: Sequence[str], catalog: Catalog, of_model: Sequence[str] = ()) -> Integers:
    """Each ordered pair of the catalog's drugs that holds one of the `named` pairs, as one number.

    A model's pairs count too, and need not occur in these claims.
    """
    keys = []
    for text in (*named, *of_model):
        wanted = [components(name)[0].ingredient for name in text.split("+")]
        holders = [
            [n for n, drug in enumerate(catalog.drugs) if each in drug.lower().split("/")] for each in wanted
        ]
        if len(holders) != 2 or (text in named and not all(holders)):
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
