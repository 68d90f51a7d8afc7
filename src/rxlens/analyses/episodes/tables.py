"""A bucket's rows, with text in place of codes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from rxlens.analyses.episodes.episodes import Episodes
from rxlens.analyses.episodes.events import BREAK, DOSE_CHANGE, END, EVENTS, NONE, START, SWITCH, Events
from rxlens.analyses.episodes.features import Features
from rxlens.analyses.episodes.treatments import Regimens, Treatments
from rxlens.kernels import Flags, Integers, factorised, numbered_within, run_starts
from rxlens.storage.columns import coded, column, dates, taken, texts, whole
from rxlens.supply.histories import Doses, Histories
from rxlens.supply.spelling import Spelling

Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class RegimenNames:
    """Sets of ingredients, whatever their doses."""

    code: Integers  # By treatment.
    names: pl.Series

    @classmethod
    def of(cls, regimens: Regimens, ingredients: list[str]) -> "RegimenNames":
        marks = np.random.default_rng(0).integers(2**63, size=len(ingredients))
        code, examples = factorised(np.add.reduceat(marks[regimens.ingredient], regimens.bounds[:-1]))
        bounds = zip(regimens.bounds[examples].tolist(), regimens.bounds[examples + 1].tolist(), strict=True)
        names = [" + ".join(ingredients[n] for n in regimens.ingredient[a:b].tolist()) for a, b in bounds]
        return cls(code, pl.Series(names, dtype=pl.String))


def fill_rows(spelling: Spelling, fills: Histories, doses: Doses, claim_ids: pa.Array) -> Columns:
    is_simple = np.diff(doses.bounds) == 1
    return spelling.keys(fills.history) | {
        "claim_id": claim_ids,
        "drug": coded(fills.drug, spelling.drugs),
        "fill_date": dates(fills.start),
        "days_supply": whole(fills.stop - fills.start),
        "daily_dose": column(np.where(is_simple, doses.of_fill, np.nan)),
    }


def pair_rows(
    spelling: Spelling,
    history: Integers,
    claims: tuple[pa.Array, pa.Array],
    features: Features,
) -> Columns:
    def spelt(values: Integers, known: Flags | None, kind: str) -> pa.Array:
        if kind == "drug":
            return coded(values, spelling.drugs)
        return dates(values) if kind == "date" else column(values, known)

    named = {"claim_1": claims[0], "claim_2": claims[1]}
    return spelling.keys(history) | named | {name: spelt(*feature) for name, feature in features.items()}


class TreatmentRows:
    """The tables that are keyed by treatment or by episode."""

    def __init__(
        self, spelling: Spelling, treatments: Treatments, episodes: Episodes, regimens: RegimenNames
    ) -> None:
        self._spelling, self._treatments, self._episodes, self._regimens = (
            spelling,
            treatments,
            episodes,
            regimens,
        )
        self._number = numbered_within(treatments.history)
        self._episode_number = numbered_within(episodes.history)

    def _keys(self, treatment: Integers) -> Columns:
        return self._spelling.keys(self._treatments.history[treatment]) | {
            "treatment": whole(self._number[treatment])
        }

    def treatments(self) -> Columns:
        treatments = self._treatments
        return self._keys(np.arange(len(self._number))) | {
            "episode": whole(self._episode_number[self._episodes.of_treatment]),
            "start_date": dates(treatments.start),
            "end_date": dates(treatments.stop - 1),
            "covered_days": whole(treatments.covered_days),
            "regimen": coded(self._regimens.code, texts(self._regimens.names)),
        }

    def treatment_drugs(self) -> Columns:
        regimens = self._treatments.regimens
        return self._keys(np.repeat(np.arange(len(self._number)), np.diff(regimens.bounds))) | {
            "drug": coded(regimens.ingredient, self._spelling.ingredients),
            "daily_dose": column(regimens.dose),
        }

    def treatment_claims(self, treatment: Integers, claim_ids: pa.Array) -> Columns:
        return self._keys(treatment) | {"claim_id": claim_ids}

    def events(self, events: Events) -> Columns:
        episode = self._episodes.of_treatment[events.treatment]
        return self._keys(events.treatment) | {
            "episode": whole(self._episode_number[episode]),
            "date": dates(events.day),
            "event": coded(events.kind, texts(EVENTS)),
            "detail": self._details(events, self._episodes.censored[episode]),
        }

    def _details(self, events: Events, censored: Flags) -> pa.Array:
        """Few events differ in what they say, so each text is made once."""
        is_edge = (events.kind == START) | (events.kind == END)
        facts = pl.DataFrame(
            {name: getattr(events, name) for name in ("kind", "old", "new", "old_amount", "new_amount")}
            | {
                "regimen": np.where(is_edge, self._regimens.code[events.treatment], NONE),
                "censored": censored & (events.kind == END),
            }
        )
        code, examples = factorised(facts.hash_rows().to_numpy())
        ingredients = pl.Series(self._spelling.ingredients)

        def named(name: str, names: pl.Series) -> pl.Expr:
            return pl.lit(names).gather(pl.when(pl.col(name) != NONE).then(name))

        was, now = (
            pl.col(n).round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
            for n in ("old_amount", "new_amount")
        )
        old, new, regimen = (
            named("old", ingredients),
            named("new", ingredients),
            named("regimen", self._regimens.names),
        )
        detail = (
            pl.when(kind=BREAK).then(now + " days")
            .when(kind=DOSE_CHANGE).then(pl.format("{} {} -> {}", new, was, now))
            .when("censored").then(regimen + " (censored)")
            .otherwise(pl.concat_str(regimen, old, new, separator=" -> ", ignore_nulls=True))
        )  # fmt: skip
        return coded(code, texts(facts[examples].select(detail).to_series()))

    def episodes(self) -> Columns:
        episodes, regimens, first = self._episodes, self._treatments.regimens, self._episodes.bounds[:-1]
        is_one_drug = np.diff(regimens.bounds)[first] == 1
        columns = self._spelling.keys(episodes.history) | {
            "episode": whole(self._episode_number),
            "start_date": dates(episodes.start),
            "end_date": dates(episodes.stop - 1),
            "censored": column(episodes.censored),
            "span_days": whole(episodes.stop - episodes.start),
            "covered_days": whole(episodes.covered_days),
            "treatments": whole(np.diff(episodes.bounds)),
            "first_regimen": coded(self._regimens.code[first], texts(self._regimens.names)),
            "first_dose": column(np.where(is_one_drug, regimens.dose[regimens.bounds[first]], np.nan)),
            "washout_days": whole(episodes.washout_days),
            "washout_verified": column(episodes.washout_verified),
            "observed_until": dates(episodes.observed_until - 1, episodes.observed_until > episodes.start),
        }
        for name, (days, censored) in episodes.times.items():
            columns |= {f"days_to_{name}": whole(days), f"{name}_censored": column(censored)}
        return columns


def patient_rows(
    spelling: Spelling, fills: Histories, treatments: Treatments, events: Events, episodes: Episodes
) -> Columns:
    """How many rows each patient has in other tables. All are in one order, so this also finds those rows."""
    patient, treated = fills.patient, fills.patient[treatments.history]
    owners = {
        "classes": patient,
        "fills": patient[fills.history],
        "episodes": patient[episodes.history],
        "treatments": treated,
        "treatment_drugs": np.repeat(treated, np.diff(treatments.regimens.bounds)),
        "events": treated[events.treatment],
        "switches": treated[events.treatment[events.kind == SWITCH]],
    }
    listed = patient[run_starts(patient)]
    counts = {
        name: whole(np.bincount(owner, minlength=len(spelling.patients))[listed])
        for name, owner in owners.items()
    }
    return {"patient_id": taken(spelling.patients, listed), **counts}
