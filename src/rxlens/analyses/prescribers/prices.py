"""What each row would have cost at other prescribers' prices, and which products are dear brands."""

from dataclasses import dataclass

import numpy as np

from rxlens.analyses.prescribers.documents import Cells, Documents, Part
from rxlens.claims import Totals
from rxlens.kernels import Flags, Floats, Integers, blocks, sum_by

FEWEST_OTHER_PRESCRIBERS = 2
# In logs: no one row moves a reference price as if it were more than about twice off.
LARGEST_PULL = 0.7
# A specialty's own price counts for half once this many others of it have the product.
SPECIALTY_SHRINKAGE = 3
USUAL_VARIANCE, VARIANCE_SHRINKAGE = 0.15, 3
DEAR_RATIO = 3.0
BLOCK = 2_000_000


@dataclass(frozen=True)
class Prices:
    """Rows that have no reference price are left out of everything here."""

    cell_excess: Floats  # Cost less expected cost; NaN if there is no reference.
    expected: Floats  # [document]
    cost: Floats  # [document]
    # Two log ratios for each document, and their variances: of total cost, which one inflated drug
    # can move, and of the typical drug's price, which shows a general markup more surely.
    log_ratios: Floats
    variances: Floats
    dear: Part


def compare_prices(totals: Totals, cells: Cells, documents: Documents) -> Prices:
    rows = totals.rows
    excess = np.full(len(rows), np.nan, np.float32)
    is_dear = np.zeros(len(rows), bool)
    sums = np.zeros((5, len(documents)))
    # A price per tablet cannot be held against a price per month.
    choice = totals.products.select("drug", "unit").to_struct().rank("dense").to_numpy()
    period = documents.period.codes.astype(np.uint8)[rows.document]
    period[(rows.cost <= 0) | (rows.units <= 0)] = len(documents.period.levels)
    ends = np.cumsum(np.bincount(period, minlength=len(documents.period.levels) + 1))
    for places in np.split(np.argsort(period, stable=True), ends[:-1])[:-1]:
        product = rows.product[places]
        specialty = documents.specialty.codes[rows.document[places]]
        log_price = np.log(rows.cost[places] / rows.units[places])
        reference = _Reference(log_price, product, specialty, len(totals.products))
        is_dear[places] = reference.dear_products(choice)[product]
        for block in blocks(len(places), BLOCK):
            known, expected_log, variance = reference.leaving_out(block)
            chosen = places[block][known]
            expected = rows.units[chosen] * np.exp(expected_log)
            excess[chosen] = rows.cost[chosen] - expected
            gap = np.clip(log_price[block][known] - expected_log, -2, 2)
            terms = (rows.cost[chosen], expected, expected**2 * variance, gap / variance, 1 / variance)
            sums += [sum_by(rows.document[chosen], term, len(documents)) for term in terms]

    cost, expected, cost_variance, gaps, precision = sums
    compared = np.logical_or.reduceat(~np.isnan(excess), cells.first_rows)
    with np.errstate(invalid="ignore", divide="ignore"):
        return Prices(
            cell_excess=np.where(compared, cells.sums(np.nan_to_num(excess)), np.nan),
            expected=expected,
            cost=cost,
            log_ratios=np.column_stack([np.log(cost / expected), gaps / precision]),
            variances=np.column_stack([cost_variance / expected**2, 1 / precision]),
            dear=cells.part(is_dear),
        )


class _Reference:
    """Each product's usual log price in one period, overall and by specialty."""

    def __init__(self, log_price: Floats, product: Integers, specialty: Integers, products: int) -> None:
        self._product = product
        self._count = np.bincount(product, minlength=products)
        size = np.maximum(self._count, 1)
        self._centre = sum_by(product, log_price, products) / size
        for _ in range(2):
            self._centre += sum_by(product, self._pulls(log_price), products) / size
        self._pull = self._pulls(log_price)
        self._pull_sums = sum_by(product, self._pull, products)
        squares = sum_by(product, np.minimum((log_price - self._centre[product]) ** 2, 2), products)
        self._variance = (squares + VARIANCE_SHRINKAGE * USUAL_VARIANCE) / (size - 1 + VARIANCE_SHRINKAGE)
        self._pair: Integers = product * (specialty.max(initial=0) + 1) + specialty
        self._pair_count = np.bincount(self._pair)
        self._pair_sums = sum_by(self._pair, self._pull)

    def _pulls(self, log_price: Floats) -> Floats:
        gaps: Floats = log_price - self._centre[self._product]
        return gaps.clip(-LARGEST_PULL, LARGEST_PULL, out=gaps)

    def leaving_out(self, block: slice) -> tuple[Flags, Floats, Floats]:
        """Which rows have a reference, and for those the others' log price and its variance."""
        known = self._count[self._product[block]] > FEWEST_OTHER_PRESCRIBERS
        product, pair = self._product[block][known], self._pair[block][known]
        own = self._pull[block][known]
        others, colleagues = self._count[product] - 1, self._pair_count[pair] - 1
        overall = (self._pull_sums[product] - own) / others
        offset = (self._pair_sums[pair] - own - colleagues * overall) / (colleagues + SPECIALTY_SHRINKAGE)
        return (known, self._centre[product] + overall + offset, self._variance[product] * (1 + 1 / others))

    def dear_products(self, choice: Integers) -> Flags:
        """Those far dearer than the cheapest common product that shares their `choice`."""
        common = self._count > FEWEST_OTHER_PRESCRIBERS
        cheapest = np.full(int(choice.max()) + 1, np.inf)
        np.minimum.at(cheapest, choice[common], self._centre[common])
        return self._centre - cheapest[choice] > np.log(DEAR_RATIO)
