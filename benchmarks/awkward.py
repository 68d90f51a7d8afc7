"""A simulated plan in shapes that nothing was tuned to."""

import numpy as np
import polars as pl

import rxlens

YEARS, DRUGS, SPECIALTIES = 5, 20_000, 200
SHARE_IN_THE_TAIL, HEAVY_PATIENTS, SHARE_OF_THE_HEAVY = 0.1, 0.002, 0.1
SYLLABLES = [one + other for one in "bdfgklmnprstvz" for other in "aeiou"]


def write_plan(folder, patients):
    """Sixty months. A tenth of the claims are for invented drugs, and a tenth for 0.2% of the patients."""
    rxlens.simulate(folder, patients=patients, years=YEARS, planted=0.005, seed=77)
    rng = np.random.default_rng(77)
    names = pl.Series(["".join(rng.choice(SYLLABLES, 5)) + "n" for _ in range(DRUGS)])
    ids = pl.read_csv(folder / "patients.csv", columns=["patient_id"]).to_series()
    heavy = ids.head(max(int(patients * HEAVY_PATIENTS), 1))

    def drawn(column, salt):
        """From 0 to 1, and the same for equal values, so that refills and reversals stay together."""
        return pl.col(column).hash(salt) % 2**20 / 2**20

    def one_of(values, chance):
        return pl.lit(values).gather((chance * len(values)).cast(pl.UInt32))

    specialty = "Specialty " + (drawn("prescriber_id", 0) ** 2 * SPECIALTIES).cast(int).cast(str)
    pl.scan_csv(folder / "claims.csv", infer_schema=False).with_columns(
        drug=pl.when(drawn("rx_number", 1) < SHARE_IN_THE_TAIL)
        .then(one_of(names, drawn("rx_number", 2) ** 2))
        .otherwise("drug"),
        patient_id=pl.when(drawn("patient_id", 3) < SHARE_OF_THE_HEAVY)
        .then(one_of(heavy, drawn("patient_id", 4) ** 2))
        .otherwise("patient_id"),
        specialty=specialty,
    ).sink_csv(folder / "changed")
    (folder / "changed").replace(folder / "claims.csv")
    pl.read_csv(folder / "prescribers.csv").with_columns(specialty=specialty).write_csv(
        folder / "prescribers.csv"
    )
