"""What the default ranking looks at. Each criterion gives values that are held against neighbours'.

A criterion may have several columns, such as one for each specialty whose drugs could be foreign.
A document's strongest column counts.
"""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from rxlens.analyses.prescribers.concentration import gini
from rxlens.analyses.prescribers.documents import Documents, Part
from rxlens.analyses.prescribers.measures import means_by_specialty
from rxlens.analyses.prescribers.prices import Prices
from rxlens.analyses.prescribers.specialties import Specialties
from rxlens.kernels import Flags, Floats, Integers, kernel

# An excess of this many claims, or of their average cost, counts half as much as a huge one.
HALF_SIZE_CLAIMS = 60
# Claims come in runs of refills, and small rows are censored, so shares vary a dozen times more than
# independent draws would. On the angle scale, independent draws give 1 / (4N).
CLUMPING = 12
RARE_SHARE = 1e-4
DOMINANT_RATIO = 3
GROWTH_RATIO = 2
MOST_SPARED_SHARE = 0.05


class Criterion(ABC):
    # With both, the strength is the mean of the two, and the reason quotes the peers.
    against: tuple[Literal["peers", "lookalikes"], ...] = ("peers",)
    # However alike the neighbours are, a difference this small is ordinary.
    least_spread = 0.05

    def __init__(self, documents: Documents) -> None:
        self.documents = documents

    @abstractmethod
    def values(self, rows: Integers) -> Floats:
        """[row, column], on a scale where spread depends little on level. NaN where unknown."""

    def reference_values(self, rows: Integers) -> Floats:
        """The values of documents that serve as neighbours."""
        return self.values(rows)

    @abstractmethod
    def size(self, rows: Integers, values: Floats, usual: Floats) -> Floats:
        """The excess over `usual`, in claims."""

    def noise(self, rows: Integers) -> Floats:
        """The variance of `values` by chance alone."""
        return CLUMPING / (4 * self.documents.claims[rows, None])

    def fractions(self, cells: Integers, columns: Integers) -> Floats:
        """How far each cell is part of what was found in its document's strongest column."""
        return np.ones(len(cells))

    def expected_shares(self, peers_shares: Floats) -> Floats:
        """What each cell's share of its document is held against."""
        return peers_shares

    def cell_excess(self, cells: Integers, columns: Integers, expected_claims: Floats) -> Floats:
        """How much each cell adds to the finding. The largest are the drugs behind a lead."""
        judged = self.documents.corpus.counts[cells] * (1 - self.documents.spared.fractions[cells])
        return self.fractions(cells, columns) * (judged - expected_claims)


class Share(Criterion):
    """A share of a document's claims, as an angle."""

    def size(self, rows: Integers, values: Floats, usual: Floats) -> Floats:
        return (share_of(values) - share_of(usual)) * self.documents.claims[rows, None]


class PartShare(Share):
    """The share that lies in a given part."""

    def __init__(self, documents: Documents, part: Part) -> None:
        super().__init__(documents)
        self.part = part

    def values(self, rows: Integers) -> Floats:
        return angle(self.part.claims[rows, None] / self.documents.claims[rows, None])

    def fractions(self, cells: Integers, columns: Integers) -> Floats:
        return self.part.fractions[cells].astype(float)


class DrugType(PartShare):
    """Opioids, antibiotics and the like. Look-alikes alone would excuse a ring of like practices."""

    against = ("peers", "lookalikes")


class DearBrands(PartShare):
    """Brands that cost several times as much as the same drug's cheapest product."""

    against = ("lookalikes",)

    def cell_excess(self, cells: Integers, columns: Integers, expected_claims: Floats) -> Floats:
        return self.fractions(cells, columns) * np.nan_to_num(self.documents.cell_cost[cells], nan=1)


class RareDrugs(PartShare):
    """Drugs that the rest of the specialty, and specialties like it, almost never prescribe."""

    against = ("lookalikes",)

    def __init__(self, documents: Documents, others_share: Floats) -> None:
        super().__init__(documents, _part(documents, others_share < RARE_SHARE))


class OneDrug(PartShare):
    """The single drug that most exceeds the specialty's share of it."""

    against = ("lookalikes",)

    def __init__(self, documents: Documents, others_share: Floats) -> None:
        corpus = documents.corpus
        excess = np.maximum(documents.judged_shares - DOMINANT_RATIO * others_share, 0)
        most = np.maximum.reduceat(excess, corpus.starts[:-1])
        is_most = excess == np.repeat(most, corpus.lengths)
        super().__init__(documents, Part(most * documents.claims, is_most.astype(np.float16)))


class Change(PartShare):
    """Claims beyond what the prescriber's own previous period would lead one to expect."""

    def __init__(self, documents: Documents, least_claims: int) -> None:
        corpus = documents.corpus
        self.past_shares = np.zeros(len(corpus.words), np.float32)
        scratch = np.zeros(len(corpus.vocabulary))
        _previous_shares(corpus.starts, corpus.words, documents.shares, scratch, self.past_shares)
        # A row that CMS withheld last time may have had up to 10 claims.
        before = np.roll(documents.claims, 1)
        hidden = np.repeat((corpus.counts.min() - 1) / before, corpus.lengths)
        new = 1 - GROWTH_RATIO * np.maximum(self.past_shares, hidden) / documents.shares
        part = _part(documents, np.maximum(new, 0))
        has_past = (np.diff(documents.prescriber, prepend=-1) == 0) & (before >= least_claims)
        super().__init__(documents, Part(np.where(has_past, part.claims, np.nan), part.fractions))

    def expected_shares(self, peers_shares: Floats) -> Floats:
        return self.past_shares


class ForeignDrugs(Share):
    """Drugs typical of some other specialty, and not of the prescriber's own."""

    against = ("lookalikes",)
    least_spread = 0.03

    def __init__(self, documents: Documents, specialties: Specialties) -> None:
        super().__init__(documents)
        self.specialties, self._signatures = specialties.signatures(documents)
        self._foreign = (1 - specialties.typical_of_colleagues(documents)).astype(np.float16)
        self._shares = documents.judged_shares * self._foreign

    def values(self, rows: Integers) -> Floats:
        return angle(self.documents.corpus.project(rows, self._shares, self._signatures[None]))

    def reference_values(self, rows: Integers) -> Floats:
        """Nothing is discounted here: a look-alike may well be of the specialty in question."""
        return angle(self.documents.corpus.project(rows, self.documents.shares, self._signatures[None]))

    def fractions(self, cells: Integers, columns: Integers) -> Floats:
        return self._signatures[self.documents.corpus.words[cells], columns] * self._foreign[cells]


class Price(Criterion):
    """Cost against what the same products cost from others."""

    least_spread = 0.1

    def __init__(self, documents: Documents, prices: Prices) -> None:
        super().__init__(documents)
        self.prices = prices
        self._cost_of_a_claim = prices.expected.sum() / documents.claims[prices.expected > 0].sum()

    def values(self, rows: Integers) -> Floats:
        return self.prices.log_ratios[rows]

    def noise(self, rows: Integers) -> Floats:
        return self.prices.variances[rows]

    def size(self, rows: Integers, values: Floats, usual: Floats) -> Floats:
        excess: Floats = self.prices.cost[rows, None] - self.prices.expected[rows, None]
        return excess / self._cost_of_a_claim

    def cell_excess(self, cells: Integers, columns: Integers, expected_claims: Floats) -> Floats:
        return self.prices.cell_excess[cells]


class Gini(Criterion):
    """The published Gini, against a benchmark without the prescriber and with similar specialties."""

    def __init__(
        self, documents: Documents, specialties: Specialties, panel: Integers, rows: Integers, mix: Floats
    ) -> None:
        """`mix` has a row for each of `rows`, which are sorted and include the `panel`."""
        super().__init__(documents)
        self._rows, self._mix = rows, mix
        means, counts = means_by_specialty(documents, panel, mix[np.searchsorted(rows, panel)])
        self._sums = np.tensordot(specialties.borrowing, np.nan_to_num(means) * counts, 1)
        self._in_panel = np.isin(np.arange(len(documents)), panel)

    def values(self, rows: Integers) -> Floats:
        mix = self._mix[np.searchsorted(self._rows, rows)]
        sums = self._sums[self.documents.specialty.codes[rows], self.documents.period.codes[rows]]
        others = np.maximum(sums - mix * self._in_panel[rows, None], 1e-12)
        # The drug groups cannot leave out the treatment of addiction, so much of it rules them out.
        is_fair = self.documents.spared.claims[rows] <= MOST_SPARED_SHARE * self.documents.claims[rows]
        return np.where(is_fair, gini(mix, others / others.sum(axis=1, keepdims=True)), np.nan)[:, None]

    def size(self, rows: Integers, values: Floats, usual: Floats) -> Floats:
        return (values - usual) * self.documents.claims[rows, None]


def observed_criteria(
    documents: Documents, specialties: Specialties, prices: Prices, least_claims: int
) -> dict[str, Criterion]:
    """The criteria that need no topic model, less those that these data cannot support."""
    criteria: dict[str, Criterion] = {
        name: DrugType(documents, part) for name, part in documents.types.items()
    }
    if prices.expected.any():
        criteria["price"] = Price(documents, prices)
    if prices.dear.claims.any():
        criteria["brand"] = DearBrands(documents, prices.dear)
    if len((foreign := ForeignDrugs(documents, specialties)).specialties) > 1:
        criteria["foreign_drugs"] = foreign
    others_share = specialties.others_shares(documents, specialties.borrowing)
    criteria["rare_drugs"] = RareDrugs(documents, others_share)
    criteria["one_drug"] = OneDrug(documents, others_share)
    if len(documents.period.levels) > 1:
        criteria["change"] = Change(documents, least_claims)
    return criteria


def gini_criteria(
    documents: Documents,
    specialties: Specialties,
    panel: Integers,
    rows: Integers,
    theta: Floats,
    costs: Floats,
) -> dict[str, Criterion]:
    """The criteria that rest on the topic model, from the mixes of `rows`."""
    mixes = {"pattern": theta} | ({} if np.isnan(costs[:, 0]).all() else {"cost_pattern": costs})
    return {name: Gini(documents, specialties, panel, rows, mix) for name, mix in mixes.items()}


def angle(share: Floats) -> Floats:
    return np.arcsin(np.sqrt(np.minimum(share, 1)))


def share_of(angles: Floats) -> Floats:
    return np.sin(angles) ** 2


def _part(documents: Documents, fractions: Floats | Flags) -> Part:
    claims = documents.corpus.document_sums(documents.judged_shares * fractions) * documents.claims
    return Part(claims, fractions.astype(np.float16))


@kernel
def _previous_shares(
    starts: Integers, words: Integers, shares: Floats, scratch: Floats, previous: Floats
) -> None:
    """Each cell's drug's share in the document before."""
    for d in range(1, len(starts) - 1):
        for cell in range(starts[d - 1], starts[d]):
            scratch[words[cell]] = shares[cell]
        for cell in range(starts[d], starts[d + 1]):
            previous[cell] = scratch[words[cell]]
        for cell in range(starts[d - 1], starts[d]):
            scratch[words[cell]] = 0.0
