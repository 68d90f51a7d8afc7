"""Pairs: two fills of one history that share a day."""

from dataclasses import dataclass

import numpy as np

from rxlens.kernels import Integers, kernel
from rxlens.supply.histories import Histories

# More than a daily dispensing within the longest supply. Only a shared or a test id comes near it,
# and its pairs would grow with the square of its fills.
MOST_LATER_PARTNERS = 400


@dataclass(frozen=True)
class Pairs:
    """Sorted by the second fill, which is the later one, and then by the first."""

    first: Integers
    second: Integers
    bounds: Integers  # The pairs in which fill j is second run from bounds[j] up to bounds[j + 1].
    crowded: int  # Fills that have more partners than are listed.


def pairs_of(fills: Histories) -> Pairs:
    bounds = np.zeros(len(fills.start) + 1, np.int64)
    crowded = _count(fills.history, fills.start, fills.stop, MOST_LATER_PARTNERS, bounds[1:])
    np.cumsum(bounds, out=bounds)
    first, second = np.empty((2, bounds[-1]), np.int32)
    _list(fills.history, fills.start, fills.stop, MOST_LATER_PARTNERS, bounds[:-1].copy(), first, second)
    return Pairs(first, second, bounds, crowded)


@kernel
def _count(history: Integers, start: Integers, stop: Integers, most: int, earlier_partners: Integers) -> int:
    """Returns the fills that have over `most` later partners."""
    crowded = 0
    for fill in range(len(start)):
        partner = fill + 1
        while _overlaps(fill, partner, history, start, stop):
            if partner - fill > most:
                crowded += 1
                break
            earlier_partners[partner] += 1
            partner += 1
    return crowded


@kernel
def _list(
    history: Integers,
    start: Integers,
    stop: Integers,
    most: int,
    place: Integers,
    first: Integers,
    second: Integers,
) -> None:
    for fill in range(len(start)):
        partner = fill + 1
        while partner - fill <= most and _overlaps(fill, partner, history, start, stop):
            first[place[partner]], second[place[partner]] = fill, partner
            place[partner] += 1
            partner += 1


@kernel
def _overlaps(fill: int, later: int, history: Integers, start: Integers, stop: Integers) -> bool:
    return later < len(start) and history[later] == history[fill] and start[later] < stop[fill]
