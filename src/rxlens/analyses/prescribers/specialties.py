"""What each specialty prescribes, and how alike specialties are."""

import math
from dataclasses import dataclass

import numpy as np

from rxlens.analyses.prescribers.documents import NO_SPECIALTY, Documents
from rxlens.kernels import Floats, Integers, sum_by

FEWEST_FOR_A_SIGNATURE = 4
MOST_SIGNATURES = 40
# A drug belongs half to a specialty that prescribes it this many times as much as everyone does.
TYPICAL_RATIO = 9
# A specialty this small borrows from similar ones as much as it has of its own.
BORROWED_DOCUMENTS = 20


@dataclass(frozen=True)
class Specialties:
    profiles: Floats  # [specialty, drug]; rows sum to 1
    overall: Floats  # [drug]
    similarity: Floats  # [specialty, specialty]; 1 for equal profiles, 0 for no drug in common
    sizes: Integers  # Documents.

    @classmethod
    def of(cls, documents: Documents) -> "Specialties":
        # Between one vote for each prescriber and one for each claim.
        votes = np.repeat(np.sqrt(documents.claims), documents.corpus.lengths) * documents.shares
        profiles = _sums_by_specialty(documents, votes)
        overall = profiles.sum(axis=0) / profiles.sum()
        profiles /= profiles.sum(axis=1, keepdims=True)
        roots = np.sqrt(profiles)
        return cls(profiles, overall, roots @ roots.T, np.bincount(documents.specialty.codes))

    @property
    def borrowing(self) -> Floats:
        """The weight of a document of the column's specialty in the row's benchmark."""
        others = self.similarity**4 * (1 - np.eye(len(self.sizes)))
        borrowed = np.maximum(others @ self.sizes, BORROWED_DOCUMENTS)
        weights: Floats = np.eye(len(self.sizes)) + others * (BORROWED_DOCUMENTS / borrowed)[:, None]
        return weights

    def signatures(self, documents: Documents) -> tuple[Integers, Floats]:
        """The larger specialties, and from 0 to 1 how far each drug belongs to each: [drug, them]."""
        named = np.array(documents.specialty.levels) != NO_SPECIALTY
        periods = len(documents.period.levels)
        largest = np.argsort(-self.sizes, stable=True)[:MOST_SIGNATURES]
        largest = largest[named[largest] & (self.sizes[largest] >= FEWEST_FOR_A_SIGNATURE * periods)]
        return largest, np.ascontiguousarray(_typical(self.profiles[largest], self.overall).T)

    def typical_of_colleagues(self, documents: Documents) -> Floats:
        """From 0 to 1, how far each cell's drug belongs to the rest of its document's specialty."""
        own = self.others_shares(documents, np.eye(len(self.sizes)))
        return _typical(own, self.overall[documents.corpus.words])

    def others_shares(self, documents: Documents, weights: Floats) -> Floats:
        """Each cell's drug's mean share in specialties so weighted, without any period of its prescriber."""
        periods = np.bincount(documents.prescriber)[documents.prescriber]
        others = (weights @ self.sizes)[documents.specialty.codes] - periods
        sums = (weights @ _sums_by_specialty(documents, documents.shares)).ravel()[_cell_keys(documents)]
        sums -= _own_shares(documents) if periods.max() > 1 else documents.shares
        sums /= np.repeat(np.maximum(others, 1), documents.corpus.lengths)
        return sums.clip(0, None, out=sums)


def _typical(shares: Floats, overall: Floats) -> Floats:
    return shares / (shares + TYPICAL_RATIO * overall)


def _own_shares(documents: Documents) -> Floats:
    """Each cell's drug's shares, summed over all of its prescriber's periods."""
    corpus = documents.corpus
    keys = documents.prescriber[corpus.documents] * len(corpus.vocabulary) + corpus.words
    same = np.unique_inverse(keys).inverse_indices
    return sum_by(same, documents.shares)[same]


def _cell_keys(documents: Documents) -> Integers:
    """Each cell's place in a flattened [specialty, drug] array."""
    corpus = documents.corpus
    return np.repeat(documents.specialty.codes * len(corpus.vocabulary), corpus.lengths) + corpus.words


def _sums_by_specialty(documents: Documents, per_cell: Floats) -> Floats:
    shape = len(documents.specialty.levels), len(documents.corpus.vocabulary)
    return sum_by(_cell_keys(documents), per_cell, math.prod(shape)).reshape(shape)
