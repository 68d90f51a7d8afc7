"""Holding each document against its neighbours, on every criterion.

    strength = (value − usual) / √(neighbours' variance + chance variance + least spread²)
               × size / (size + half size)

The first factor says how sure a deviation is, on one scale for all criteria; the second, how large.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from rxlens.analyses.prescribers.criteria import HALF_SIZE_CLAIMS, Criterion, ForeignDrugs
from rxlens.analyses.prescribers.documents import Documents
from rxlens.analyses.prescribers.peers import (
    FEWEST_PEERS,
    Circle,
    Neighbours,
    Panel,
    by_period_and_specialty,
    usual_values,
)
from rxlens.kernels import Floats, Integers, Workers, blocks

BLOCK = 256


@dataclass(frozen=True)
class Findings:
    """One criterion's outcome for each document. NaN means that it could not be checked."""

    strength: Floats
    column: Integers  # The strongest.
    usual: Floats  # The neighbours' value in that column.


@dataclass(frozen=True)
class Assessment:
    findings: dict[str, Findings]
    peers: Integers  # How many each document was compared with; 0 if it was not.
    usual_shares: Floats  # For each cell, the peers' mean share of its drug.


def assess(
    documents: Documents,
    rows: Integers,
    criteria: Mapping[str, Criterion],
    panel: Panel,
    workers: Workers,
    advance: Callable[[float], None] = lambda _: None,
) -> Assessment:
    """Assess the documents in `rows`."""
    count = len(documents)
    found = Assessment(
        {
            name: Findings(np.full(count, np.nan), np.zeros(count, np.int16), np.full(count, np.nan))
            for name in criteria
        },
        np.zeros(count, np.int32),
        np.full(len(documents.corpus.words), np.nan, np.float32),
    )
    panel_values = {
        name: np.ascontiguousarray(c.reference_values(panel.rows)) for name, c in criteria.items()
    }

    def assess_block(part: tuple[Integers, Circle]) -> None:
        block, circle = part
        if len(circle.places) > FEWEST_PEERS:  # One of them may be the document itself.
            peers, lookalikes = panel.neighbours(block, circle)
            by_kind = {"peers": peers, "lookalikes": lookalikes}
            found.peers[block] = np.count_nonzero(peers.weights, axis=1)
            panel.write_usual_shares(block, peers, found.usual_shares)
            for name, criterion in criteria.items():
                neighbours = [by_kind[kind] for kind in criterion.against]
                _judge(criterion, block, panel_values[name], neighbours, found.findings[name])
        advance(len(block))

    parts = []
    for group in by_period_and_specialty(documents, rows):
        if len(group):
            circle = panel.circle(documents.specialty.codes[group[0]], documents.period.codes[group[0]])
            parts += [(group[block], circle) for block in blocks(len(group), BLOCK)]
    workers.map(assess_block, parts)
    return found


def _judge(
    criterion: Criterion, rows: Integers, panel_values: Floats, neighbours: list[Neighbours], into: Findings
) -> None:
    values = criterion.values(rows)
    usuals, strength = [], np.zeros_like(values)
    for chosen in neighbours:
        usual, variance = usual_values(panel_values, chosen)
        sureness = (values - usual) / np.sqrt(variance + criterion.noise(rows) + criterion.least_spread**2)
        size = np.maximum(criterion.size(rows, values, usual), 0)
        strength += np.maximum(sureness, 0) * size / (size + HALF_SIZE_CLAIMS) / len(neighbours)
        usuals.append(usual)
    # A reason quotes the first neighbours, so there is no finding without an excess over them.
    strength *= values > usuals[0]
    if isinstance(criterion, ForeignDrugs):
        strength[criterion.documents.specialty.codes[rows, None] == criterion.specialties] = 0
    strongest = np.arange(len(rows)), strength.argmax(axis=1)
    into.strength[rows] = strength[strongest]
    into.column[rows] = strongest[1]
    into.usual[rows] = usuals[0][strongest]
