"""CART's choice: of all splits, the one that gains most in Gini purity among the rows that it can place."""

import numpy as np

from rxlens.kernels import Floats, Integers, kernel
from rxlens.trees.candidates import LEFT, RIGHT, UNPLACED, Candidates, Rows

# Gains that differ by rounding alone are equal, and then the first counts.
TOLERANCE = 1e-9


@kernel
def best_splits(
    rows: Rows, start: int, stop: int, min_child: int, table: Floats, ranked: Integers, found: Candidates
) -> None:
    """`table` is scratch for [level, class], with two lines to spare; `ranked` is scratch for the levels."""
    left, right = table[-1], table[-2]
    for feature in range(len(rows.levels)):
        values, order = rows.values[feature], rows.order[feature]
        end = known_end(values, order, start, stop)
        found.score[feature] = 0
        if end - start < 2 * min_child or values[order[start]] == values[order[end - 1]]:
            continue
        for each in range(len(left)):
            left[each] = right[each] = 0
        for row in order[start:end]:
            right[rows.classes[row]] += 1
        if rows.levels[feature]:
            _of_categories(rows, feature, order[start:end], min_child, table, ranked, found)
        else:
            _of_numbers(values, rows.classes, order[start:end], min_child, left, right, feature, found)


@kernel
def known_end(values: Floats, order: Integers, start: int, stop: int) -> int:
    """Where the missing values begin."""
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (start, middle) if np.isnan(values[order[middle]]) else (middle + 1, stop)
    return start


@kernel
def _of_numbers(
    values: Floats,
    classes: Integers,
    order: Integers,
    min_child: int,
    left: Floats,
    right: Floats,
    feature: int,
    found: Candidates,
) -> None:
    n = len(order)
    left_squares = right_squares = left_sum = whole_sum = 0.0
    for each in range(len(right)):
        right_squares, whole_sum = right_squares + right[each] ** 2, whole_sum + each * right[each]
    whole = right_squares / n
    for taken in range(1, n - min_child + 1):
        value, moved = values[order[taken - 1]], classes[order[taken - 1]]
        left_squares, right_squares = left_squares + 2 * left[moved] + 1, right_squares - 2 * right[moved] + 1
        left[moved], right[moved], left_sum = left[moved] + 1, right[moved] - 1, left_sum + moved
        if taken >= min_child and values[order[taken]] != value:
            gain = left_squares / taken + right_squares / (n - taken) - whole
            if gain > found.score[feature] + TOLERANCE:
                found.score[feature], found.threshold[feature] = gain, (value + values[order[taken]]) / 2
                # The side with the lower classes goes left.
                found.sides[feature, 0] = LEFT if left_sum * n < whole_sum * taken else RIGHT


@kernel
def _of_categories(
    rows: Rows,
    feature: int,
    order: Integers,
    min_child: int,
    table: Floats,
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
            taken = gain = lean = 0.0
            for each in range(classes):
                left[each] += table[ranked[last], each]
                taken += left[each]
            rest = len(order) - taken
            for each in range(classes):
                gain += (
                    left[each] ** 2 / taken
                    + (whole[each] - left[each]) ** 2 / rest
                    - whole[each] ** 2 / len(order)
                )
                lean += each * (left[each] / taken - whole[each] / len(order))
            if min(taken, rest) >= min_child and gain > found.score[feature] + TOLERANCE:
                found.score[feature] = gain
                for level in range(rows.levels[feature]):
                    found.sides[feature, level] = UNPLACED
                for place in range(present):
                    found.sides[feature, ranked[place]] = LEFT if (place <= last) == (lean < 0) else RIGHT


@kernel
def _share(counts: Floats, leading: int) -> float:
    total = 0.0
    for count in counts:
        total += count
    return counts[leading] / total
