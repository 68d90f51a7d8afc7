"""Courses: one for each chronic condition of a simulated patient, and one for each bout of an acute one."""

from dataclasses import dataclass

import numpy as np

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.days import YEAR
from rxlens.analyses.simulate.members import Members
from rxlens.analyses.simulate.providers import Providers
from rxlens.kernels import Floats, Integers

DIAGNOSES = [code for condition in catalog().conditions for code in condition["diagnoses"]]


@dataclass(frozen=True)
class Courses:
    """Sorted by patient."""

    patient: Integers
    condition: Integers
    prescriber: Integers
    diagnosis: Integers


def draw_columns(weights: Floats, rng: np.random.Generator) -> Integers:
    """A column for each row, by its weight; -1 where a row has no weight."""
    reach = np.cumsum(weights, axis=1)
    drawn = (reach <= rng.random((len(reach), 1)) * reach[:, -1:]).sum(axis=1)
    return np.where(drawn < weights.shape[1], drawn, -1)


def draw_courses(members: Members, providers: Providers, rng: np.random.Generator) -> Courses:
    conditions = catalog().conditions
    therapy = catalog().of_conditions("therapy")
    # Someone on long-term opioids gets no separate short course of them.
    treated_already = members.has @ (therapy[:, None] == therapy)
    years = (members.left - members.joined + 1)[:, None] / YEAR
    bouts = rng.poisson(members.rates * years * (catalog().of_conditions("acute") & ~treated_already))
    counts = (members.has + bouts).ravel()
    patient, condition = np.divmod(np.repeat(np.arange(len(counts)), counts), len(conditions))

    referred = np.array(
        [[c["specialists"].get(name, 0) for name in providers.specialties] for c in conditions]
    )
    # One draw for each patient and specialty, so that one psychiatrist treats both depression and anxiety.
    specialists = np.column_stack(
        [
            providers.prescriber(np.full(members.count, specialty), members.state, rng)
            for specialty in range(len(providers.specialties))
        ]
        + [members.prescriber]
    )
    readiness = np.where(
        catalog().of_conditions("acute")[condition],
        rng.random(len(patient)),
        rng.random(members.count)[patient],
    )
    chosen = (np.cumsum(referred, axis=1)[condition] <= readiness[:, None]).sum(axis=1)

    codes = np.array([len(entry["diagnoses"]) for entry in conditions])
    earlier_is_commoner = (rng.random(len(patient)) ** 2 * codes[condition]).astype(int)
    diagnosis = (np.cumsum(codes) - codes)[condition] + earlier_is_commoner
    return Courses(patient, condition, specialists[patient, chosen], diagnosis)
