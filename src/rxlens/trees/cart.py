"""CART's choice: of all splits, the one that gains most in Gini purity among the rows that it can place."""

import numpy as np

from rxlens.kernels import Floats, Integers, kernel
from rxlens.trees.candidates import LEFT, RIGHT, UNPLACED, Candidates, Rows

# Gains that differ by rounding alone are equal, and then the first counts.
TOLERANCE = 1e-9


@kernel
def best_splits(
    rows: Rows, start: int, stop: int, min_child: int, table: Integers, ranked: Integers, found: Candidates
) -> None:
    """`table` is scratch for [level, class], with three lines to spare, and `ranked` for the levels."""
    left, right, in_node = table[-1], table[-2], table[-3]
    for each in range(len(in_node)):
        in_node[each] = 0
    for row in rows.order[0, start:stop]:
        in_node[rows.classes[row]] += 1
    for feature in range(len(rows.levels)):
        values, order = rows.values[feature], rows.order[feature]
        end = known_end(values, order, start, stop)
        found.score[feature] = 0
        if end - start < 2 * min_child or values[order[start]] == values[order[end - 1]]:
            continue
        for each in range(len(left)):
            left[each], right[each] = 0, in_node[each]
        for row in order[end:stop]:
            right[rows.classes[row]] -= 1
        if rows.levels[feature]:
            _of_categories(rows, feature, order[start:end], min_child, table, ranked, found)
            continue
        gain, taken = _of_numbers(values, rows.classes, order[start:end], min_child, right, left)
        if taken:
            found.score[feature] = gain
            found.threshold[feature] = (values[order[start + taken - 1]] + values[order[start + taken]]) / 2
            found.sides[feature, 0] = LEFT


@kernel
def known_end(values: Floats, order: Integers, start: int, stop: int) -> int:
    """Where the missing values begin."""
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (start, middle) if np.isnan(values[order[middle]]) else (middle + 1, stop)
    return start


@kernel
def _of_numbers(
    values: Floats, classes: Integers, order: Integers, min_child: int, totals: Integers, left: Integers
) -> tuple[float, int]:
    """The best gain, and the rows below its threshold; 0 if there is none."""
    n, best_gain, best = len(order), 0.0, 0
    if len(totals) == 2:
        # The usual case has a closed form, in how far the left side's count of class 1 is from its due.
        excess, share, bar = 0.0, totals[1] / n, TOLERANCE / (2 * n)
        for taken in range(1, n - min_child + 1):
            excess += classes[np.uint32(order[taken - 1])] - share
            if excess * excess > bar * (taken * (n - taken)) and _can_cut(values, order, taken, min_child):
                best_gain, best = 2 * n * excess * excess / (taken * (n - taken)), taken
                bar = (best_gain + TOLERANCE) / (2 * n)
        return best_gain, best
    for taken in range(1, n - min_child + 1):
        left[classes[order[taken - 1]]] += 1
        if (
            _can_cut(values, order, taken, min_child)
            and _gain(left, totals, taken, n) > best_gain + TOLERANCE
        ):
            best_gain, best = _gain(left, totals, taken, n), taken
    return best_gain, best


@kernel
def _can_cut(values: Floats, order: Integers, taken: int, min_child: int) -> bool:
    return taken >= min_child and values[order[taken]] != values[order[taken - 1]]


@kernel
def _gain(left: Integers, totals: Integers, taken: int, n: int) -> float:
    """A side's purity is the sum of its squared counts, over its size."""
    gain = 0.0
    for each in range(len(totals)):
        gain += (
            left[each] ** 2 / taken + (totals[each] - left[each]) ** 2 / (n - taken) - totals[each] ** 2 / n
        )
    return gain


@kernel
def _of_categories(
    rows: Rows,
    feature: int,
    order: Integers,
    min_child: int,
    table: Integers,
    ranked: Integers,
    found: Candidates,
) -> None:
    """Levels are tried in order of a class's share. With two classes that finds the best of all subsets."""
    classes, left, whole = table.shape[1], table[-1], table[-2]
    present = 0
    for row in order:
        level = int(rows.values[feature, row])
        if not present or ranked[present - 1] != level:
            ranked[present], present = level, present + 1
            for each in range(classes):
                table[level, each] = 0
        table[level, rows.classes[row]] += 1
    for leading in range(1 if classes == 2 else classes):
        for place in range(1, present):
            level = ranked[place]
            while place and _share(table[ranked[place - 1]], leading) > _share(table[level], leading):
                ranked[place], place = ranked[place - 1], place - 1
            ranked[place] = level
        for each in range(classes):
            left[each] = 0
        for last in range(present - 1):
            taken = 0
            for each in range(classes):
                left[each] += table[ranked[last], each]
                taken += left[each]
            gain = _gain(left, whole, taken, len(order))
            if min(taken, len(order) - taken) >= min_child and gain > found.score[feature] + TOLERANCE:
                found.score[feature] = gain
                for level in range(rows.levels[feature]):
                    found.sides[feature, level] = UNPLACED
                for place in range(present):
                    found.sides[feature, ranked[place]] = LEFT if place <= last else RIGHT


@kernel
def _share(counts: Integers, leading: int) -> float:
    total = 0.0
    for count in counts:
        total += count
    return counts[leading] / total
