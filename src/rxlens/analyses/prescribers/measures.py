"""The published measures of each document: pattern Gini, cost Gini and one-sided scores (Eq. 1 to 4)."""

import math
from dataclasses import dataclass

import numpy as np

from rxlens.analyses.prescribers.concentration import gini
from rxlens.analyses.prescribers.documents import Documents
from rxlens.kernels import Floats, Integers, Workers, blocks, sum_by

BLOCK = 4_096


@dataclass(frozen=True)
class Measures:
    by_document: dict[str, Floats]
    cost_mix: Floats  # [document, group]; NaN without costs
    specialty_mix: Floats  # q, [specialty, period, group]
    specialty_cost_mix: Floats  # ψ, likewise
    type_in_group: dict[str, Floats]  # Each drug type's expected frequency, [period, group]


def measure(documents: Documents, beta: Floats, theta: Floats, workers: Workers) -> Measures:
    everyone = np.arange(len(documents))
    costs = cost_mix(documents, everyone, beta)
    q, psi = (means_by_specialty(documents, everyone, mix)[0] for mix in (theta, costs))
    type_in_group = {
        name: np.einsum("avk,v->ak", beta, part.drugs(documents.corpus))
        for name, part in documents.types.items()
    }
    names = ["gini_pattern", "gini_cost", *(f"{name}_score" for name in documents.types)]
    found: dict[str, Floats] = {name: np.empty(len(documents)) for name in names}

    def measure_block(block: slice) -> None:
        specialty, period = documents.specialty.codes[block], documents.period.codes[block]
        found["gini_pattern"][block] = gini(theta[block], q[specialty, period])
        found["gini_cost"][block] = gini(costs[block], psi[specialty, period])
        excess = np.maximum(theta[block] - q[specialty, period], 0)
        for name, frequency in type_in_group.items():
            found[f"{name}_score"][block] = np.einsum("dk,dk->d", excess, frequency[period])

    workers.map(measure_block, blocks(len(documents), BLOCK))
    return Measures(found, costs, q, psi, type_in_group)


def cost_mix(documents: Documents, rows: Integers, beta: Floats) -> Floats:
    """The paper's s·β', scaled to sum to 1. Unscaled, it would push every Gini towards 1."""
    mix = documents.corpus.project(rows, np.nan_to_num(documents.cell_cost), beta)
    with np.errstate(invalid="ignore"):
        mix /= mix.sum(axis=1, keepdims=True)
    return mix


def means_by_specialty(documents: Documents, rows: Integers, mix: Floats) -> tuple[Floats, Floats]:
    """The mean of `mix` by specialty and period, and how many rows are in each. NaN rows are not."""
    shape = len(documents.specialty.levels), len(documents.period.levels)
    known = ~np.isnan(mix[:, 0])
    keys = np.ravel_multi_index((documents.specialty.codes[rows], documents.period.codes[rows]), shape)
    counts = sum_by(keys, known, math.prod(shape)).reshape(*shape, 1)
    sums = [sum_by(keys[known], column[known], math.prod(shape)) for column in mix.T]
    with np.errstate(invalid="ignore"):
        return np.stack(sums, axis=-1).reshape(*shape, -1) / counts, counts
