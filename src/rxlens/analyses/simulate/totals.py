"""Yearly totals by prescriber and drug, censored as CMS censors them, with a few planted problems."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rxlens.analyses.simulate.formulary import Formulary, formulary
from rxlens.kernels import Floats, Integers, blocks, sum_by

FEWEST_CLAIMS_PUBLISHED = 11
PROBLEMS = ("extra opioids", "another specialty's drugs", "tripled costs", "brands only")
PLANTED_FROM_CLAIMS = 500
EXTRA_CLAIMS = 0.4
BRAND_MARKUP = 14
CELLS_IN_A_BLOCK = 4_000_000


@dataclass(frozen=True)
class SimulatedTotals:
    totals: pl.DataFrame
    prescribers: pl.DataFrame
    truth: pl.DataFrame  # prescriber_id, problem, from_year


def simulate_totals(
    prescribers: int = 1_600,
    years: Sequence[int] = range(2020, 2025),
    *,
    drugs: int = 0,
    specialties: int = 0,
    volume: float = 1.0,
    planted_share: float = 0.04,
    seed: int = 0,
) -> Iterator[SimulatedTotals]:
    """Blocks of prescribers, so that a national year need not fit in memory.

    `planted_share` is the share of sizeable practices that get one of `PROBLEMS`.
    """
    rng = np.random.default_rng(seed)
    plan = formulary(rng, drugs=drugs, specialties=specialties)
    # Drugs rise and fall from year to year, for everyone alike.
    fashion = np.exp(np.cumsum(rng.normal(0, 0.12, (len(years), len(plan.drugs))), axis=0))
    for block in blocks(prescribers, max(CELLS_IN_A_BLOCK // len(plan.drugs), 1)):
        practices = _Practices(plan, block, len(years), volume, planted_share, rng)
        by_year = [practices.year(index, year, fashion[index]) for index, year in enumerate(years)]
        totals, summaries = (pl.concat(frames) for frames in zip(*by_year, strict=True))
        yield SimulatedTotals(totals, summaries, practices.truth(years))


class _Practices:
    """A block of prescribers, with the habits that they keep from year to year."""

    def __init__(
        self,
        plan: Formulary,
        block: slice,
        years: int,
        volume: float,
        planted_share: float,
        rng: np.random.Generator,
    ) -> None:
        self._plan, self._rng = plan, rng
        n = block.stop - block.start
        self._ids = "SIM" + pl.Series(np.arange(block.start, block.stop) + 1).cast(str).str.zfill(7)
        self._specialty = rng.choice(len(plan.specialties), n, p=plan.specialty_shares)
        self._claims = volume * plan.typical_claims[self._specialty] * rng.lognormal(0, 1.05, n)
        self._risk = rng.lognormal(0.2, 0.3, n)
        self._state = pl.Series(rng.choice(["ME", "NH", "VT"], n))
        self._mix = (plan.mixes[self._specialty] + 0.001) * rng.lognormal(0, 0.45, (n, len(plan.fields)))
        self._mix[:, plan.fields.index("clotting")] *= self._risk**2
        self._taste = np.exp(0.6 * rng.standard_normal((n, len(plan.drugs)), np.float32))
        self._price_level = rng.lognormal(0, 0.08, n)
        self._brand_share = rng.beta(1, 16, n)
        self._fills_per_claim = rng.uniform(1.0, 2.6, n)

        planted = (self._claims >= PLANTED_FROM_CLAIMS) & (rng.random(n) < planted_share)
        self._problem = np.where(planted, rng.integers(len(PROBLEMS), size=n), -1)
        self._from_year = rng.integers(years, size=n) * (rng.random(n) < 0.5)
        self._donor = (self._specialty + rng.integers(1, len(plan.mixes), n)) % len(plan.mixes)

    def truth(self, years: Sequence[int]) -> pl.DataFrame:
        planted = np.flatnonzero(self._problem >= 0)
        return pl.DataFrame(
            {
                "prescriber_id": self._ids[planted],
                "problem": pl.Series(PROBLEMS)[self._problem[planted]],
                "from_year": np.array(years)[self._from_year[planted]],
            }
        )

    def year(self, index: int, year: int, fashion: Floats) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The year's rows by drug, and its rows by prescriber."""
        rng, plan, n = self._rng, self._plan, len(self._ids)
        opioids, foreign, costly, branded = (
            (self._problem == kind) & (self._from_year <= index) for kind in range(len(PROBLEMS))
        )
        mix = self._mix * rng.lognormal(0, 0.12, self._mix.shape)
        mix /= mix.sum(axis=1, keepdims=True)
        mix[opioids, plan.fields.index("opioids")] += EXTRA_CLAIMS
        mix[foreign] += EXTRA_CLAIMS * plan.mixes[self._donor[foreign]]
        rates = (mix @ (plan.popularity * fashion)).astype(np.float32) * self._taste
        size = self._claims * rng.lognormal(0, 0.15, n) * mix.sum(axis=1)
        rates *= (size / rates.sum(axis=1)).astype(np.float32)[:, None]

        who, drug = np.nonzero(rates > 2)  # Lower rates almost never reach a published count.
        claims = rng.poisson(rates[who, drug])
        has_brand = np.array([brand is not None for brand in plan.brands])
        as_brand = rng.binomial(claims, np.where(branded, 0.9, self._brand_share)[who] * has_brand[drug])
        markup = np.where(costly, 3.0, 1.0) * self._price_level * 1.04**index
        totals = pl.concat(
            [
                self._rows(who, drug, claims - as_brand, markup, plan.drugs),
                self._rows(who, drug, as_brand, markup * BRAND_MARKUP, plan.brands),
            ]
        )
        is_opioid = plan.popularity[plan.fields.index("opioids")] > 0
        opioid_claims = sum_by(who, claims * is_opioid[drug], n)
        summary = pl.DataFrame(
            {
                "prescriber_id": self._ids,
                "risk_score": (self._risk * rng.lognormal(0, 0.05, n)).round(4),
                "claims": size.round(),
                "cost": (sum_by(who, claims * plan.prices[drug], n) * markup).round(2),
                "beneficiaries": np.ceil(size**0.75 / 1.5),
                "opioid_claims": opioid_claims,
                "opioid_cost": sum_by(who, claims * (plan.prices * is_opioid)[drug], n).round(2),
                "opioid_beneficiaries": np.floor(opioid_claims**0.75 / 1.5),
            }
        )
        return totals.with_columns(period=year), summary.with_columns(period=year)

    def _rows(
        self, who: Integers, drug: Integers, claims: Integers, markup: Floats, brands: Sequence[str | None]
    ) -> pl.DataFrame:
        published = claims >= FEWEST_CLAIMS_PUBLISHED
        who, drug, claims = who[published], drug[published], claims[published]
        fills = (claims * self._fills_per_claim[who] ** self._rng.uniform(0.6, 1, len(who))).round(1)
        price = self._plan.prices[drug] * markup[who] * self._rng.lognormal(0, 0.25, len(who))
        return pl.DataFrame(
            {
                "prescriber_id": self._ids[who],
                "specialty": pl.Series(self._plan.specialties)[self._specialty[who]],
                "state": self._state[who],
                "drug": pl.Series(self._plan.drugs)[drug],
                "brand": pl.Series(brands, dtype=pl.String)[drug],
                "claims": claims,
                "fills_30day": fills,
                "cost": (fills * price).round(2),
            }
        )
