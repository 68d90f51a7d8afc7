"""The simulated plan's prescribers and pharmacies. Patients use those of their own state."""

import numpy as np
import polars as pl

from rxlens.analyses.simulate.catalog import catalog
from rxlens.analyses.simulate.formulary import formulary
from rxlens.kernels import Integers

STATES = ("ME", "NH", "VT")
PRIMARY_CARE = ("Family Practice", "Internal Medicine", "Nurse Practitioner", "Physician Assistant")
PATIENTS_A_PRESCRIBER = 25
PATIENTS_A_PHARMACY = 150
MAIL_PHARMACIES = 2
TASTES = 1024
TASTE_SPREAD = 0.6


def identifiers(prefix: str, numbers: Integers, digits: int) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String).str.zfill(digits)


class _Pools:
    """Numbered providers in consecutive pools. Within a pool, some are much busier than others."""

    def __init__(self, sizes: Integers, rng: np.random.Generator) -> None:
        self.pool = np.repeat(np.arange(len(sizes)), sizes)
        self._reach = np.cumsum(rng.lognormal(0, 0.7, len(self.pool)))
        self._edges = np.append(0, self._reach[np.cumsum(sizes) - 1])

    def draw(self, pool: Integers, rng: np.random.Generator) -> Integers:
        low, high = self._edges[pool], self._edges[pool + 1]
        return np.searchsorted(self._reach, high - rng.random(len(pool)) * (high - low))


class Providers:
    def __init__(self, patients: int, rng: np.random.Generator) -> None:
        sold = formulary(rng)
        specialists = {name for condition in catalog().conditions for name in condition["specialists"]}
        self.specialties = [*PRIMARY_CARE, *sorted(specialists - set(PRIMARY_CARE))]
        listed = [sold.specialties.index(name) for name in self.specialties]
        shares = sold.specialty_shares[listed]
        volume = (shares * sold.typical_claims[listed])[: len(PRIMARY_CARE)]
        self._primary_shares = volume / volume.sum()

        in_a_state = patients / len(STATES)
        sizes = np.ceil(shares / shares.sum() * in_a_state / PATIENTS_A_PRESCRIBER).astype(int)
        self._prescribers = _Pools(np.repeat(sizes, len(STATES)), rng)
        self._pharmacies = _Pools(np.full(len(STATES), 2 + int(in_a_state / PATIENTS_A_PHARMACY)), rng)
        self.specialty, state = np.divmod(self._prescribers.pool, len(STATES))
        self.prescribers = pl.DataFrame(
            {
                "prescriber_id": identifiers("SIM", rng.permutation(len(state)) + 1, 7),
                "specialty": pl.Series(self.specialties).gather(self.specialty),
                "state": pl.Series(STATES).gather(state),
            }
        )
        pharmacies = MAIL_PHARMACIES + len(self._pharmacies.pool)
        self.pharmacy_ids = identifiers("PH", rng.permutation(pharmacies) + 1, 6)
        self.price_level = rng.lognormal(0, 0.1, pharmacies)
        self.price_level[:MAIL_PHARMACIES] *= 0.85
        # Each prescriber has favourite drugs. Prescribers share rows, so that the table does not grow.
        self.tastes = rng.lognormal(0, TASTE_SPREAD, (TASTES, len(catalog().drugs)))

    def prescriber(self, specialty: Integers, state: Integers, rng: np.random.Generator) -> Integers:
        return self._prescribers.draw(specialty * len(STATES) + state, rng)

    def primary_prescriber(self, state: Integers, rng: np.random.Generator) -> Integers:
        return self.prescriber(rng.choice(len(PRIMARY_CARE), len(state), p=self._primary_shares), state, rng)

    def pharmacy(self, state: Integers, rng: np.random.Generator) -> Integers:
        """A retail one. The mail pharmacies have the lowest numbers."""
        return MAIL_PHARMACIES + self._pharmacies.draw(state, rng)
