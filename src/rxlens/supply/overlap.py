"""Pairs: two fills of one history that share a day."""

from dataclasses import dataclass

import numpy as np

from rxlens.claims.dataset.stored import dated
from rxlens.kernels import Integers, bounds_of, spread, stable_order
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
    following = np.arange(1, len(fills.start) + 1)
    partners = (
        np.searchsorted(dated(fills.history, fills.start), dated(fills.history, fills.stop)) - following
    )
    first, second = spread(following, np.minimum(partners, MOST_LATER_PARTNERS))
    order = stable_order(second)
    return Pairs(
        first[order].astype(np.int32),
        second[order].astype(np.int32),
        bounds_of(second, len(partners)),
        int(np.count_nonzero(partners > MOST_LATER_PARTNERS)),
    )
