"""Surrogates: for each other feature, the split that most often agrees with the primary one, as in rpart."""

import numpy as np

from rxlens.kernels import Floats, Integers, kernel
from rxlens.trees.candidates import LEFT, RIGHT, UNPLACED, Candidates, Rows
from rxlens.trees.cart import known_end

FEWEST_ROWS_EACH_WAY = 2


@kernel
def best_surrogates(
    rows: Rows, start: int, stop: int, side: Integers, placed: tuple[int, int], found: Candidates
) -> None:
    """`side` is the primary split's, by row, and `placed` its rows each way. Scores count rows that agree."""
    for feature in range(len(rows.levels)):
        values, order = rows.values[feature], rows.order[feature]
        known = order[start : known_end(values, order, start, stop)]
        found.score[feature] = 0
        if len(known) == 0 or values[known[0]] == values[known[-1]]:
            continue
        lefts, rights = placed
        for row in order[start + len(known) : stop]:
            lefts, rights = lefts - (side[row] == LEFT), rights - (side[row] == RIGHT)
        if rows.levels[feature]:
            for level in range(rows.levels[feature]):
                found.sides[feature, level] = UNPLACED
            found.score[feature] = _of_categories(values, known, side, lefts > rights, found.sides[feature])
        else:
            _of_numbers(values, known, side, lefts, rights, feature, found)


@kernel
def _of_numbers(
    values: Floats, order: Integers, side: Integers, lefts: int, rights: int, feature: int, found: Candidates
) -> None:
    best, placed, balance = max(lefts, rights), 0, 0  # Balance: rights less lefts so far.
    for place in range(1, len(order)):
        moved = side[np.uint32(order[place - 1])]
        placed, balance = placed + (moved != UNPLACED), balance + moved
        agreeing = max(lefts + balance, rights - balance)
        if agreeing > best and min(placed, lefts + rights - placed) >= FEWEST_ROWS_EACH_WAY:
            below, above = values[order[place - 1]], values[order[place]]
            if below != above:
                found.sides[feature, 0] = RIGHT if lefts + balance > best else LEFT
                found.score[feature] = best = agreeing
                found.threshold[feature] = (below + above) / 2


@kernel
def _of_categories(
    values: Floats, order: Integers, side: Integers, ties_go_left: bool, sides: Integers
) -> int:
    agreeing = others = lefts = rights = 0
    for place, row in enumerate(order):
        lefts, rights = lefts + (side[row] == LEFT), rights + (side[row] == RIGHT)
        if place + 1 < len(order) and values[order[place + 1]] == values[row]:
            continue
        if lefts + rights:
            sides[int(values[row])] = LEFT if lefts > rights or (lefts == rights and ties_go_left) else RIGHT
        agreeing, others, lefts, rights = agreeing + max(lefts, rights), others + min(lefts, rights), 0, 0
    return agreeing if min(agreeing, others) >= FEWEST_ROWS_EACH_WAY else 0
