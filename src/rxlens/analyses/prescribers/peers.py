"""Choosing whom each document is compared with, never itself.

Peers are the nearest in the same period by specialty, volume and risk. Look-alikes are the nearest when
the drugs that they prescribe count too, so that a nurse practitioner in psychiatry meets others in that
field. Both come from a panel of limited size: among a whole nation, even the strangest practice would
find twins, and time would grow with the square.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rxlens.analyses.prescribers.documents import Documents
from rxlens.analyses.prescribers.specialties import Specialties
from rxlens.kernels import Flags, Floats, Integers, kernel, run_starts

PANEL_PER_SPECIALTY = 300
MOST_CANDIDATES = 700
FEWEST_PEERS = 5
LEAST_SIMILARITY = 0.15
# The larger of a number, and a share of the specialty's panel.
PEERS, PEERS_SHARE = 30, 0.3
LOOKALIKES, LOOKALIKES_SHARE = 15, 0.15

# Terms of the distance. A weight is exp(−distance / 2).
OTHER_SPECIALTY, UNLIKE_SPECIALTY, UNLIKE_DRUGS = 2.0, 8.0, 20.0
LOG_VOLUME_SCALE, LOG_RISK_SCALE = 1.5, 0.4

WINSOR_SPREADS, WINSOR_ROUNDS = 2.0, 3


class Neighbours(NamedTuple):
    places: Integers  # [document, neighbour]: places in the panel
    weights: Floats  # Rows sum to 1.


@dataclass(frozen=True)
class Circle:
    """The candidates for one specialty in one period."""

    places: Integers
    distances: Floats
    own: int  # How many are of that specialty.


def by_period_and_specialty(documents: Documents, rows: Integers) -> list[Integers]:
    """`rows` in groups that share a circle, each in the order given. No rows make one empty group."""
    period, specialty = documents.period.codes[rows], documents.specialty.codes[rows]
    order = np.lexsort((specialty, period))
    return np.split(rows[order], run_starts(period[order], specialty[order])[1:])


class Panel:
    def __init__(
        self, documents: Documents, specialties: Specialties, eligible: Flags, rng: np.random.Generator
    ) -> None:
        self._documents, self._similarity = documents, specialties.similarity
        rows = np.flatnonzero(eligible)
        groups = by_period_and_specialty(documents, rows[np.argsort(documents.claims[rows], stable=True)])
        self.rows = np.concatenate([_evenly(group, rng) for group in groups])
        self._periods = documents.period.codes[self.rows]
        self._specialties = documents.specialty.codes[self.rows]
        self._lots = rng.random(len(self.rows))

        risk = np.ones(len(documents)) if documents.risk is None else np.maximum(documents.risk, 0.05)
        self._traits = np.column_stack(
            [np.log(documents.claims) / LOG_VOLUME_SCALE, np.log(risk) / LOG_RISK_SCALE]
        )
        members, cells = documents.corpus.take(self.rows), documents.corpus.cells_of(self.rows)
        words = members.words.astype(np.uint32)
        self._practices = members.starts, words, documents.practice[cells]
        self._shares = members.starts, words, documents.shares[cells]

    def circle(self, specialty: int, period: int) -> Circle:
        places = np.arange(*np.searchsorted(self._periods, [period, period + 1]))
        similarity = self._similarity[specialty, self._specialties[places]]
        other = self._specialties[places] != specialty
        distances = other * (OTHER_SPECIALTY + UNLIKE_SPECIALTY * (1 - similarity))
        nearest = np.lexsort((self._lots[places], distances))[:MOST_CANDIDATES]
        nearest = nearest[similarity[nearest] >= LEAST_SIMILARITY]
        return Circle(places[nearest], distances[nearest], int((~other).sum()))

    def neighbours(self, rows: Integers, circle: Circle) -> tuple[Neighbours, Neighbours]:
        """The peers and the look-alikes of documents that share a circle."""
        corpus, members = self._documents.corpus, self.rows[circle.places]
        distances = np.empty((len(rows), len(members)))
        _distances(self._traits, rows, members, circle.distances, distances)
        peers = _nearest(distances, circle, max(PEERS, int(PEERS_SHARE * circle.own)))
        own = corpus.starts, corpus.words, self._documents.practice
        scratch = np.zeros(len(corpus.vocabulary))
        _add_unlike_drugs(own, rows, self._practices, circle.places, scratch, distances)
        return peers, _nearest(distances, circle, max(LOOKALIKES, int(LOOKALIKES_SHARE * circle.own)))

    def write_usual_shares(self, rows: Integers, peers: Neighbours, usual: Floats) -> None:
        """For each cell of `rows`, the peers' mean share of that drug."""
        corpus = self._documents.corpus
        scratch = np.zeros(len(corpus.vocabulary))
        _usual_shares(corpus.starts, corpus.words, rows, self._shares, *peers, scratch, usual)


def _evenly(by_volume: Integers, rng: np.random.Generator) -> Integers:
    if len(by_volume) <= PANEL_PER_SPECIALTY:
        return by_volume
    steps = (np.arange(PANEL_PER_SPECIALTY) + rng.random()) / PANEL_PER_SPECIALTY
    return by_volume[(steps * len(by_volume)).astype(int)]


def _nearest(distances: Floats, circle: Circle, count: int) -> Neighbours:
    count = min(count, len(circle.places))
    chosen = np.argpartition(distances, count - 1, axis=1)[:, :count]
    near = np.take_along_axis(distances, chosen, axis=1)
    # However near the very nearest is, a handful must share the weight.
    floor = np.partition(near, FEWEST_PEERS - 1, axis=1)[:, FEWEST_PEERS - 1, None]
    weights = np.exp(-np.maximum(near - floor, 0) / 2)
    return Neighbours(circle.places[chosen], weights / weights.sum(axis=1, keepdims=True))


def usual_values(values: Floats, neighbours: Neighbours) -> tuple[Floats, Floats]:
    """The neighbours' mean and variance in each column of `values` (the panel's), ignoring NaN.

    High values are drawn in first, so that a few outliers among the peers do not hide another.
    """
    means, variances = np.empty((2, len(neighbours.places), values.shape[1]))
    _usual_values(values, *neighbours, means, variances, np.empty((4, values.shape[1])))
    return means, variances


@kernel
def _distances(
    traits: Floats, rows: Integers, members: Integers, by_specialty: Floats, distances: Floats
) -> None:
    for i in range(len(rows)):
        for j in range(len(members)):
            distance = by_specialty[j] + 1e-9 * j  # Ties fall the same way on every machine.
            for trait in range(traits.shape[1]):
                distance += (traits[rows[i], trait] - traits[members[j], trait]) ** 2
            distances[i, j] = math.inf if rows[i] == members[j] else distance


@kernel
def _add_unlike_drugs(
    own: tuple[Integers, Integers, Floats],
    rows: Integers,
    members: tuple[Integers, Integers, Floats],
    places: Integers,
    roots: Floats,
    distances: Floats,
) -> None:
    """Add the squared Hellinger distance between two documents' practices."""
    starts, words, own_roots = own
    member_starts, member_words, member_roots = members
    for i in range(len(rows)):
        cells = range(starts[rows[i]], starts[rows[i] + 1])
        for cell in cells:
            roots[words[cell]] = own_roots[cell]
        for j in range(len(places)):
            overlap = 0.0
            for cell in range(member_starts[places[j]], member_starts[places[j] + 1]):
                overlap += roots[member_words[np.uint64(cell)]] * member_roots[np.uint64(cell)]
            distances[i, j] += UNLIKE_DRUGS * (1.0 - overlap)
        for cell in cells:
            roots[words[cell]] = 0.0


@kernel
def _usual_shares(
    starts: Integers,
    words: Integers,
    rows: Integers,
    members: tuple[Integers, Integers, Floats],
    places: Integers,
    weights: Floats,
    sums: Floats,
    usual: Floats,
) -> None:
    member_starts, member_words, member_shares = members
    for i in range(len(rows)):
        cells = range(starts[rows[i]], starts[rows[i] + 1])
        for cell in cells:
            sums[words[cell]] = 0.0
        for j in range(places.shape[1]):
            for cell in range(member_starts[places[i, j]], member_starts[places[i, j] + 1]):
                sums[member_words[cell]] += weights[i, j] * member_shares[cell]
        for cell in cells:
            usual[cell] = sums[words[cell]]


@kernel
def _usual_values(
    values: Floats, places: Integers, weights: Floats, means: Floats, variances: Floats, scratch: Floats
) -> None:
    ceiling, mass, total, squares = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(len(places)):
        for c in range(len(ceiling)):
            ceiling[c] = math.inf
        for _ in range(WINSOR_ROUNDS):
            for c in range(len(ceiling)):
                mass[c] = total[c] = squares[c] = 0.0
            for j in range(places.shape[1]):
                row, weight = values[places[i, j]], weights[i, j]
                for c in range(len(ceiling)):
                    known = row[c] == row[c]
                    value = min(row[c], ceiling[c]) if known else 0.0
                    mass[c] += weight if known else 0.0
                    total[c] += weight * value
                    squares[c] += weight * value * value
            for c in range(len(ceiling)):
                means[i, c] = total[c] / mass[c]
                variances[i, c] = max(squares[c] / mass[c] - means[i, c] ** 2, 0.0)
                ceiling[c] = means[i, c] + WINSOR_SPREADS * math.sqrt(variances[i, c])
