"""A block of simulated patients: who they are, what ails them, and when they are enrolled or in hospital."""

import numpy as np
import polars as pl

from rxlens.analyses.simulate.catalog import Entry, catalog
from rxlens.analyses.simulate.days import NEVER, YEAR, Spans, clear_of_earlier, dates, first_of_month
from rxlens.analyses.simulate.providers import STATES, Providers, identifiers
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.kernels import Floats

AGE_QUANTILES = {0: 18, 0.17: 30, 0.42: 45, 0.76: 65, 0.9: 75, 0.98: 85, 1: 96}
LISTED_AGES = (25, 45, 65, 85)
STATE_SHARES = (0.4, 0.4, 0.2)
PRODUCTS = {"HMO": 0.35, "PPO": 0.47, "HDHP": 0.18}
CHANGES_PRODUCT = 0.12  # Share of patients.
YEARLY_TURNOVER = 0.1
YEARLY_GAPS = 0.03
AT_NEW_YEAR = 0.5  # Share of joining and leaving.
DEATHS_AT_65, DEATHS_GROWTH = 0.011, 0.095  # Gompertz's law, by the year.
STAYS_AT_65, STAYS_GROWTH = 0.13, 0.03


class Members:
    def __init__(
        self, block: slice, settings: PlanSettings, providers: Providers, rng: np.random.Generator
    ) -> None:
        self.count = n = block.stop - block.start
        self.ids = identifiers("M", np.arange(block.start, block.stop) + 1, 8)
        self._first_month = 12 * (settings.first_year - 1970)
        self.new_years = first_of_month(self._first_month + 12 * np.arange(settings.years + 1))
        self.first_day, self.last_day = int(self.new_years[0]), int(self.new_years[-1]) - 1
        self.is_woman = rng.random(n) < 0.52
        self.age = np.interp(rng.random(n), list(AGE_QUANTILES), list(AGE_QUANTILES.values()))
        self.state = rng.choice(len(STATES), n, p=STATE_SHARES)
        self.prescriber = providers.primary_prescriber(self.state, rng)
        self.pharmacy = providers.pharmacy(self.state, rng)

        # Illness clusters: both factors average 1, and most patients are below that.
        self._frailty = rng.gamma(1.8, 1 / 1.8, n)
        self._metabolic = np.sqrt(self._frailty) * rng.gamma(2.5, 1 / 2.5, n) * 1.07
        conditions = catalog().conditions
        self.rates = np.column_stack([self._rate(condition) for condition in conditions])
        is_chronic = ~catalog().of_conditions("acute")
        self.has = (rng.random(self.rates.shape) < -np.expm1(-self.rates)) & is_chronic
        burden = (0.4 + 0.3 * self.has.sum(axis=1)) * np.exp(0.012 * (self.age - 50))
        self._risk_score = (burden * rng.lognormal(0, 0.3, n)).round(3)

        self._enroll(settings.years, rng)
        self.stays = self._admit(settings.years, rng)
        self.product = np.repeat(
            rng.choice(len(PRODUCTS), (n, 1), p=list(PRODUCTS.values())), settings.years, 1
        )
        changed = np.arange(settings.years) >= rng.uniform(0, settings.years / CHANGES_PRODUCT, (n, 1))
        self.product = (self.product + changed) % len(PRODUCTS)  # [patient, year]

    def _rate(self, condition: Entry) -> Floats:
        """Bouts a year, or the cumulative hazard of having a chronic condition."""
        share = np.interp(self.age, LISTED_AGES, condition["by_age"]) / 100
        rate = share if condition["acute"] else -np.log1p(-share)
        by_sex = 2 * np.where(self.is_woman, condition["women"], 1 - condition["women"])
        illness = self._metabolic if condition["metabolic"] else self._frailty
        return rate * by_sex * illness * (self.age <= condition["oldest"])

    def _enroll(self, years: int, rng: np.random.Generator) -> None:
        """Cover begins and ends with a month, or at death. About as many join as leave."""
        n, months = self.count, 12 * years
        joins = rng.integers(months, size=n) * (rng.random(n) > 1 / (1 + YEARLY_TURNOVER * years))
        joins -= joins % 12 * (rng.random(n) < AT_NEW_YEAR)
        leaves = joins + 1 + rng.exponential(12 / YEARLY_TURNOVER, n).astype(int)
        leaves = np.minimum(leaves + -leaves % 12 * (rng.random(n) < AT_NEW_YEAR), months)
        pauses = joins + 1 + rng.exponential(12 / YEARLY_GAPS, n).astype(int)
        resumes = pauses + rng.geometric(0.25, n)
        starts = first_of_month(self._first_month + np.column_stack([joins, resumes]))
        ends = first_of_month(self._first_month + np.column_stack([np.minimum(pauses, leaves), leaves])) - 1

        hazard = DEATHS_AT_65 * np.exp(DEATHS_GROWTH * (self.age - 65)) * (0.4 + 0.6 * self._frailty)
        years_left = np.log1p(rng.exponential(1, n) * DEATHS_GROWTH / hazard) / DEATHS_GROWTH
        self.death = starts[:, 0] + (YEAR * years_left).astype(int)
        ends = np.minimum(ends, self.death[:, None])
        is_real = starts <= ends
        self.enrolled = Spans(np.nonzero(is_real)[0], starts[is_real], ends[is_real])
        self.joined, self.left = starts[:, 0], np.where(is_real[:, 1], ends[:, 1], ends[:, 0])

    def _admit(self, years: int, rng: np.random.Generator) -> Spans:
        yearly = STAYS_AT_65 * np.exp(STAYS_GROWTH * (self.age - 65)) * self._frailty
        patient = np.repeat(np.arange(self.count), rng.poisson(yearly * years))
        admit = (
            np.sort(patient * NEVER + rng.integers(self.first_day, self.last_day + 1, len(patient))) % NEVER
        )
        nights = np.ceil(rng.lognormal(1.1, 0.85, len(patient))).astype(int)
        discharge = np.minimum(admit + nights, self.left[patient])
        kept = self.enrolled.covers(patient, admit)
        patient, admit, discharge = patient[kept], admit[kept], discharge[kept]
        kept = clear_of_earlier(patient, admit, discharge, days=2)
        return Spans(patient[kept], admit[kept], discharge[kept])

    def tables(self) -> dict[str, pl.DataFrame]:
        patients = {
            "patient_id": self.ids,
            "sex": pl.Series(["M", "F"]).gather(self.is_woman.astype(int)),
            "birth_date": dates(self.first_day - 1 - np.ceil(self.age * 365.25).astype(int)),
            # A plan does not hear of the deaths of those who have left it.
            "death_date": dates(np.where(self.death == self.left, self.death, NEVER)),
            "risk_score": self._risk_score,
            "region": pl.Series(STATES).gather(self.state),
        }
        starts = np.maximum(self.enrolled.start[:, None], self.new_years[:-1])
        ends = np.minimum(self.enrolled.end[:, None], self.new_years[1:] - 1)
        span, year = np.nonzero(starts <= ends)
        enrollment = {
            "patient_id": self.ids.gather(self.enrolled.patient[span]),
            "start_date": dates(starts[span, year]),
            "end_date": dates(ends[span, year]),
            "product": pl.Series(list(PRODUCTS)).gather(self.product[self.enrolled.patient[span], year]),
        }
        stays = {
            "patient_id": self.ids.gather(self.stays.patient),
            "admit_date": dates(self.stays.start),
            "discharge_date": dates(self.stays.end),
        }
        return {
            "patients": pl.DataFrame(patients),
            "enrollment": pl.DataFrame(enrollment),
            "stays": pl.DataFrame(stays),
        }
