"""Simulated contracts between hospitals and payers: the true rates, and what each side posts for them."""

import numpy as np
import polars as pl

from rxlens.analyses.simulate.settings import PlanSettings

# How each payer is spelt in its own file and in the hospitals', and its network. All are invented.
PAYERS = pl.DataFrame(
    [
        ("Alder Health Insurance Company", "ALDER HEALTH", "Choice PPO"),
        ("Birchwood Mutual, Inc.", "Birchwood Mutual [1042]", "Select HMO"),
        ("Cedar Valley Health Plans", "Cedar Valley", "Open Access"),
    ],
    ["payer", "as_hospitals_spell_it", "plan"],
    orient="row",
)
SHARES = {"CPT": 0.8, "MS-DRG": 0.1, "HCPCS": 0.1}
# By kind of code: Medicare's median rate, contracts' usual multiple of it, and how much of a price level
# shows.
BENCHMARKS, MARKUPS, SWAY = np.array([400, 12_000, 30]), np.array([2.8, 2.6, 1.6]), np.array([1, 0.8, 0.35])
CONTRACT_SPREAD, NOISE = 0.08, 0.15
POSTED, WRONG, SMALLEST_ERROR, LARGEST_ERROR = 0.92, 0.25, 1.3, 3.0
# The first drugs are ones that the simulated plan has too, under their real codes, which are each for 1 mg.
NAMED_DRUGS = {
    "J0616": "Metoprolol tartrate injection",
    "J1944": "Aripiprazole injection",
    "J2358": "Olanzapine injection",
    "J2405": "Ondansetron injection",
}
AS_PERCENT, AS_PER_DIEM, MG_IN_A_VIAL = 0.15, 0.3, 100


def contracts(settings: PlanSettings) -> pl.DataFrame:
    """A row for each hospital, code and payer, in that order. A side that does not post a rate has null."""
    rng = np.random.default_rng([settings.seed, 4])
    kind = np.sort(rng.choice(len(SHARES), settings.codes, p=list(SHARES.values())))
    # There are only so many DRGs and J codes.
    kind[((number := np.arange(settings.codes) - np.searchsorted(kind, kind)) >= 998) & (kind > 0)] = 0
    number = np.where(kind == 0, np.arange(settings.codes), number)
    drug_codes = [*NAMED_DRUGS, *(f"J{4_000 + n}" for n in range(998))]
    codes = pl.DataFrame(
        {
            "code": [
                (f"{10_000 + n}", f"{n + 1:03d}", drug_codes[n % len(drug_codes)])[each]
                for each, n in zip(kind, number, strict=True)
            ],
            "code_type": pl.Series(list(SHARES))[kind],
            "benchmark": (BENCHMARKS[kind] * rng.lognormal(0, 0.8, settings.codes)).round(2) + 1,
            "length_of_stay": rng.integers(2, 9, settings.codes),
        }
    )
    hospital, code, payer = np.indices((settings.hospitals, settings.codes, len(PAYERS))).reshape(3, -1)
    own, of_payer = (
        rng.normal(0, settings.price_spread * share, count)
        for share, count in ((1, settings.hospitals), (0.3, len(PAYERS)))
    )
    of_contract = rng.normal(
        0, CONTRACT_SPREAD * (settings.price_spread > 0), (settings.hospitals, len(PAYERS))
    )
    level = (own[hospital] + of_payer[payer] + of_contract[hospital, payer]) * SWAY[kind[code]]
    usual = (codes["benchmark"].to_numpy() * MARKUPS[kind] * rng.lognormal(0, 0.2 * SWAY[kind]))[code]
    true = (usual * np.exp(level + rng.normal(0, NOISE, len(code)))).round(2)

    error = np.exp(
        rng.uniform(np.log(SMALLEST_ERROR), np.log(LARGEST_ERROR), len(code)) * rng.choice([-1, 1], len(code))
    )
    wrong_side = np.where(rng.random(len(code)) < WRONG, rng.integers(1, 3, len(code)), 0)
    posted = {
        f"{side}_rate": pl.Series(
            np.where(
                rng.random(len(code)) < POSTED, (true * error ** (wrong_side == number)).round(2), np.nan
            ),
            nan_to_null=True,
        )
        for number, side in enumerate(("hospital", "payer"), start=1)
    }
    chance = rng.random(len(code))
    form = np.select(
        [
            (kind[code] == 0) & (chance < AS_PERCENT),
            (kind[code] == 1) & (chance < AS_PER_DIEM),
            kind[code] == 2,
        ],
        [1, 2, 3],
        0,
    )
    return (
        codes[code]
        .hstack(PAYERS[payer])
        .with_columns(
            hospital=hospital + 1,
            true_rate=true,
            **posted,
            wrong_side=pl.Series([None, "hospital", "payer"])[wrong_side],
            form=pl.Series(["dollar", "percent", "per diem", "vial"])[form],
            gross=(4 * usual * np.exp(own[hospital])).round(0) + 1,
        )
        .with_columns(
            description=pl.col("code").replace_strict(
                NAMED_DRUGS, default=pl.format("Simulated service {}", "code")
            ),
            provider=pl.format("Simulated Hospital {}", "hospital"),
            ein=(pl.col("hospital") + 990_000_000).cast(pl.String),
            npi=pl.col("hospital") + 9_000_000_000,
        )
    )
