"""Choosing whose pairs a reviewer sees next."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
import polars as pl

from rxlens.analyses.episodes.learning.examples import GUIDED, RANDOM, SHARED
from rxlens.analyses.episodes.learning.settings import ReviewSettings
from rxlens.kernels import Flags, Floats, Integers
from rxlens.trees import Matrix
from rxlens.trees.growing import Grower, Growth
from rxlens.trees.routing import shares_of

COMMITTEE, FEWEST_TO_GUIDE = 12, 10
_MEMBER = Growth(max_depth=8, min_parent=4, min_child=2, surrogates=2)


def doubts(matrix: Matrix, is_same: Flags, labelled: Integers, combine: Flags, seed: int) -> Floats:
    """How far a committee of trees is from agreeing on each pair. NaN for a kind with too few labels.

    Each member sees other labels and other features, so they part ways where more labels would teach most.
    """
    rng, found = np.random.default_rng([seed, len(labelled)]), np.full(len(matrix), np.nan)
    for kind in (False, True):
        own, rows = is_same[labelled] == kind, np.flatnonzero(is_same == kind)
        if own.sum() < FEWEST_TO_GUIDE or len(set(combine[own])) < 2:
            continue
        known, asked, votes = matrix.rows(labelled[own]), matrix.rows(rows), np.zeros(len(rows))
        for _ in range(COMMITTEE):
            names = rng.choice(matrix.names, -(-len(matrix.names) // 2), replace=False).tolist()
            drawn = rng.integers(len(known), size=len(known))
            grower = Grower(known.only(names).rows(drawn), combine[own][drawn], 2, _MEMBER)
            votes += shares_of(grower.grow(np.ones(len(known), bool)), asked)[:, 1] / COMMITTEE
        found[rows] = np.maximum(votes * (1 - votes), 0)
    return found


class Queue:
    """A *visit* is some pairs of one patient's class, in order. Reviewers share a pair only by design."""

    def __init__(self, pairs: pl.DataFrame, settings: ReviewSettings) -> None:
        self._settings, self._rng = settings, np.random.default_rng(settings.seed)
        self._history = pairs.select(pl.struct("patient_id", "drug_class").rle_id()).to_series().to_numpy()
        self._is_same, self._in_pool = pairs["same_drug"].to_numpy(), pairs["in_pool"].to_numpy()
        self._judged: dict[str, Flags] = defaultdict(lambda: np.zeros(len(pairs), bool))
        self._visits: dict[str, deque[tuple[int, str]]] = defaultdict(deque)
        self.doubts = np.full(len(pairs), np.nan)

    def mark(self, reviewer: str, pairs: Sequence[int] | Integers) -> None:
        """These are judged, or skipped."""
        judged = self._judged[reviewer]
        judged[pairs] = True
        self._visits[reviewer] = deque(entry for entry in self._visits[reviewer] if not judged[entry[0]])

    def marked_by(self, reviewer: str) -> int:
        return int(np.count_nonzero(self._judged[reviewer]))

    def put_back(self, reviewer: str, pair: int, selection: str) -> None:
        self._judged[reviewer][pair] = False
        self._visits[reviewer].appendleft((pair, selection))

    def selection_of(self, reviewer: str, pair: int) -> str | None:
        return next((how for each, how in self._visits[reviewer] if each == pair), None)

    def next_for(self, reviewer: str) -> int | None:
        """The same pair until it is marked. None when the reviewer has seen all that there are."""
        if not self._visits[reviewer]:
            self._visits[reviewer].extend(self._new_visit(reviewer))
        return self._visits[reviewer][0][0] if self._visits[reviewer] else None

    def _new_visit(self, reviewer: str) -> list[tuple[int, str]]:
        is_new = ~self._judged[reviewer]
        is_taken = np.logical_or.reduce(list(self._judged.values()))
        is_shared = is_new & is_taken
        is_taken[[pair for visit in self._visits.values() for pair, _ in visit]] = True
        is_open = self._in_pool & ~is_taken
        if is_shared.any() and (self._rng.random() < self._settings.shared_share or not is_open.any()):
            return self._visit(is_shared.astype(float), SHARED)
        if self._rng.random() >= self._settings.random_share:
            # The kinds take turns, since pairs of one drug seldom combine and would get few labels.
            of_kind = is_open & (self._is_same == self._rng.integers(2))
            weights = np.nan_to_num(self.doubts, nan=1) ** 4 * of_kind
            if weights.any():
                return self._visit(weights, GUIDED)
        return self._visit((is_open if is_open.any() else is_new & self._in_pool).astype(float), RANDOM)

    def _visit(self, weights: Floats, selection: str) -> list[tuple[int, str]]:
        """A pair drawn by weight, and with it the weightiest others of its history."""
        if not weights.any():
            return []
        reach = np.cumsum(weights)
        drawn = np.searchsorted(reach, self._rng.random() * reach[-1], side="right")
        others = np.arange(*np.searchsorted(self._history, self._history[drawn] + np.arange(2)))
        others = self._rng.permutation(others[(weights[others] >= weights[drawn] / 2) & (others != drawn)])
        others = others[np.argsort(-weights[others], stable=True)][: self._settings.pairs_per_patient - 1]
        return [(int(pair), selection) for pair in sorted([drawn, *others])]
