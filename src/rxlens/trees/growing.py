"""Growing a tree. Rows are sorted by each feature once, and stay so as nodes are parted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rxlens.kernels import Flags, Integers, kernel
from rxlens.trees import cart, quest
from rxlens.trees.candidates import LEFT, RIGHT, UNPLACED, Candidates, Rows
from rxlens.trees.matrix import Matrix
from rxlens.trees.nodes import Node, Split
from rxlens.trees.surrogates import best_surrogates


@dataclass(frozen=True)
class Growth:
    algorithm: Literal["cart", "quest"] = "cart"
    max_depth: int = 10
    min_parent: int = 100
    min_child: int = 50
    surrogates: int = 5


class Grower:
    """It grows one tree at a time, on any subset of its rows."""

    def __init__(self, matrix: Matrix, classes: Integers, class_count: int, growth: Growth) -> None:
        self._matrix, self._growth, self._class_count = matrix, growth, class_count
        values = np.ascontiguousarray(matrix.values, float)
        self._sorted = np.argsort(values, axis=1).astype(np.int32)
        levels = np.array([len(matrix.levels.get(name, ())) for name in matrix.names], np.int64)
        self._rows = Rows(values, levels, classes.astype(np.int32), self._sorted)
        most = max(int(levels.max()), 1)
        self._primaries, self._surrogates = (
            Candidates(np.zeros(len(levels)), np.zeros(len(levels)), np.zeros((len(levels), most), np.int8))
            for _ in range(2)
        )
        self._table, self._ranked = np.zeros((most + 3, class_count), np.int64), np.zeros(most, np.int64)
        self._side, self._spare = np.zeros(len(matrix), np.int8), np.zeros(len(matrix), np.int32)

    def grow(self, among: Flags, *, depth: int | None = None, first_feature: str | None = None) -> Node:
        """To `depth` levels, if given. With `first_feature`, the top split is that one's best."""
        forced = None if first_feature is None else self._matrix.names.index(first_feature)
        return self._node(0, self._keep(among), self._growth.max_depth if depth is None else depth, forced)

    def choices(self, among: Flags) -> list[Split]:
        """Each feature's best split of these rows, the best first."""
        self._search(0, self._keep(among))
        return [self._split(self._primaries, feature) for feature in _by_score(self._primaries, 0)]

    def _keep(self, among: Flags) -> int:
        order = self._sorted[among[self._sorted]].reshape(len(self._sorted), -1)
        self._rows = self._rows._replace(order=order)
        return order.shape[1]

    def _node(self, start: int, stop: int, depth: int, forced: int | None = None) -> Node:
        members = self._rows.order[0, start:stop]
        counts = tuple(np.bincount(self._rows.classes[members], minlength=self._class_count).tolist())
        if depth <= 0 or len(members) < self._growth.min_parent or max(counts) == len(members):
            return Node(counts)
        if (feature := self._choose(start, stop, forced)) is None:
            return Node(counts)

        lefts, rights = _place_first(self._rows, members, self._primaries, feature, self._side)
        splits = [self._split(self._primaries, feature)]
        if self._growth.surrogates:
            best_surrogates(self._rows, start, stop, self._side, (lefts, rights), self._surrogates)
            self._surrogates.score[feature] = 0
            # A surrogate must beat sending everyone with the majority.
            for other in _by_score(self._surrogates, max(lefts, rights))[: self._growth.surrogates]:
                splits.append(self._split(self._surrogates, other, per=lefts + rights))
                if lefts + rights < len(members):
                    _place(self._rows, members, self._surrogates, other, self._side)
        middle = _part(
            self._rows.order, start, stop, self._side, LEFT if lefts >= rights else RIGHT, self._spare
        )
        children = self._node(start, middle, depth - 1), self._node(middle, stop, depth - 1)
        return Node(counts, tuple(splits), lefts >= rights, children)

    def _choose(self, start: int, stop: int, forced: int | None) -> int | None:
        score = self._primaries.score
        if self._growth.algorithm == "cart" or forced is not None:
            self._search(start, stop)
            feature = int((score >= score.max() - cart.TOLERANCE).argmax()) if forced is None else forced
            return feature if score[feature] > 0 else None
        members = self._rows.order[0, start:stop]
        for feature in quest.ranked_features(self._rows, members, self._class_count).tolist():
            quest.find_split(
                self._rows, members, self._class_count, feature, self._growth.min_child, self._primaries
            )
            if score[feature] > cart.TOLERANCE:
                return feature
        return None

    def _search(self, start: int, stop: int) -> None:
        cart.best_splits(
            self._rows, start, stop, self._growth.min_child, self._table, self._ranked, self._primaries
        )

    def _split(self, found: Candidates, feature: int, per: int = 1) -> Split:
        name, score, sides = (
            self._matrix.names[feature],
            found.score.item(feature) / per,
            found.sides[feature],
        )
        if not self._rows.levels[feature]:
            return Split(name, score, found.threshold.item(feature), sides.item(0) == LEFT)
        placed = list(zip(self._matrix.levels[name], sides.tolist(), strict=False))
        left, right = (tuple(level for level, side in placed if side == wanted) for wanted in (LEFT, RIGHT))
        return Split(name, score, left=left, right=right)


def _by_score(found: Candidates, above: float) -> list[int]:
    return np.argsort(-found.score, stable=True)[: np.count_nonzero(found.score > above)].tolist()


@kernel
def _place_first(
    rows: Rows, members: Integers, found: Candidates, feature: int, side: Integers
) -> tuple[int, int]:
    """Place by the primary split, turned so that the lower classes go left, as in rpart."""
    for row in members:
        side[row] = UNPLACED
    lefts, rights = _place(rows, members, found, feature, side)
    lean = 0
    for row in members:
        lean += rows.classes[row] * ((side[row] == RIGHT) * lefts - (side[row] == LEFT) * rights)
    if lean > 0:
        return lefts, rights
    for row in members:
        side[row] = -side[row]
    for level in range(found.sides.shape[1]):
        found.sides[feature, level] = -found.sides[feature, level]
    return rights, lefts


@kernel
def _place(rows: Rows, members: Integers, found: Candidates, feature: int, side: Integers) -> tuple[int, int]:
    """Give a side to those members that lack one, if the split can. Returns how many went each way."""
    lefts = rights = 0
    for row in members:
        value = rows.values[feature, row]
        if side[row] != UNPLACED or np.isnan(value):
            continue
        if rows.levels[feature]:
            side[row] = found.sides[feature, int(value)]
        else:
            side[row] = (
                found.sides[feature, 0] if value < found.threshold[feature] else -found.sides[feature, 0]
            )
        lefts, rights = lefts + (side[row] == LEFT), rights + (side[row] == RIGHT)
    return lefts, rights


@kernel
def _part(order: Integers, start: int, stop: int, side: Integers, default: int, spare: Integers) -> int:
    """Move the left rows of every line to the front, in order. Returns where the right ones begin.

    An unsigned index spares numba the check for a negative one.
    """
    for row in order[0, start:stop]:
        side[row] = default if side[row] == UNPLACED else side[row]
    middle = start
    for feature in range(len(order)):
        line, middle, rights = order[feature], start, 0
        for place in range(start, stop):
            # Written to both, since a branch here would be mispredicted half the time.
            line[np.uint32(middle)] = spare[np.uint32(rights)] = row = line[np.uint32(place)]
            goes_left = side[np.uint32(row)] == LEFT
            middle, rights = middle + goes_left, rights + 1 - goes_left
        for place in range(rights):
            line[middle + place] = spare[place]
    return middle
