"""Looking things up in a whole run's result, or in that of one analysis."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl

from rxlens.analyses.prescribers.view import View
from rxlens.analyses.screening.flags import flags_of
from rxlens.api.joined.signals import prescriber_findings
from rxlens.results import Listing, Mention, Result
from rxlens.results.report import shown

Row = Mapping[str, Any]
MOST_ROWS_LISTED = 200


class Index:
    """From a column's values to their rows, which are the keys in pages' addresses."""

    def __init__(self, values: pl.Series) -> None:
        self._order = values.arg_sort()
        self._sorted = values[self._order]

    def row_of(self, value: str) -> int | None:
        place = self._sorted.search_sorted(value, "left")
        return self._order[place] if place < len(self._sorted) and self._sorted[place] == value else None


class Findings:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.analyses = result.analyses or {result.record["analysis"]: result}

    def table(self, name: str, analysis: str | None = None) -> pl.LazyFrame | None:
        """The run's own, or an analysis's; None if there is none."""
        result = self.analyses.get(analysis) if analysis else self.result if self.result.analyses else None
        return result.tables.get(name) if result else None

    def rows(self, name: str, analysis: str | None = None, **equal: Any) -> pl.DataFrame:
        table = self.table(name, analysis)
        return pl.DataFrame() if table is None else table.filter(True, **equal).collect()

    @cached_property
    def view(self) -> View | None:
        ranked = self.analyses.get("prescribers")
        return View(ranked.tables, ranked.record) if ranked else None

    @cached_property
    def leads(self) -> pl.DataFrame:
        return self.rows("leads", "prescribers")

    @cached_property
    def flags(self) -> pl.LazyFrame | None:
        return flags_of(self.analyses["screen"]) if "screen" in self.analyses else None

    @cached_property
    def prescribers(self) -> pl.DataFrame:
        stored = self.table("prescriber_findings")
        return prescriber_findings(self.analyses) if stored is None else stored.collect()

    @cached_property
    def people(self) -> pl.DataFrame:
        return self.rows("people")

    @cached_property
    def drugs(self) -> pl.DataFrame:
        return self.rows("drug_totals")

    def key_of(self, kind: str, name: str) -> int | None:
        """Of a prescriber, a patient or a drug."""
        index: Index = getattr(self, f"_{kind}_index")
        return index.row_of(name.lower() if kind == "drug" else name)

    def of_patient(self, name: str, key: int) -> pl.DataFrame:
        """Rows of one of the run's own tables, which `people` counts."""
        counts = self.people[name].cast(pl.Int64)
        return self.result.tables[name].slice(int(counts.head(key).sum()), counts[key]).collect()

    @cached_property
    def _prescriber_index(self) -> Index:
        return Index(self.prescribers["prescriber_id"])

    @cached_property
    def _patient_index(self) -> Index:
        return Index(self.people.get_column("patient_id", default=pl.Series(dtype=pl.String)))

    @cached_property
    def _drug_index(self) -> Index:
        return Index(self.drugs.get_column("drug", default=pl.Series(dtype=pl.String)).str.to_lowercase())


def mention(kind: str, name: str | None) -> str:
    return "–" if name is None else Mention(name, kind)


def flags_listing(flags: pl.DataFrame, kind: str) -> Listing:
    """With a column for each one's patient, or its prescriber."""
    rows = [
        [
            Mention(str(flag["fill_date"] or flag["prescription_id"]), "flag", flag["key"]),
            mention(kind, flag[f"{kind}_id"]),
            "\n".join(flag["medicines"]),
            shown(flag["score"], ".2f"),
            " ".join(
                filter(None, [flag["reason"], flag["listed_pair"] and f"Listed pair: {flag['listed_pair']}."])
            ),
        ]
        for flag in flags.head(MOST_ROWS_LISTED).iter_rows(named=True)
    ]
    return Listing(["Prescription", kind.capitalize(), "Medicines", "Score", "Why"], rows, ["Score"])


def cut_short(count: int, most: int = MOST_ROWS_LISTED) -> list[str]:
    return [f"The first {most:,} are listed."] * (count > most)


# An opioid measure's column, and its title. A dash was not checked.
OPIOID_MEASURES = {
    "opioid_fills": "Opioid fills",
    "mme_per_covered_day": "MME a covered day",
    "peak_mme": "MME on the peak day",
    "most_prescribers": "Prescribers",
    "most_pharmacies": "Pharmacies",
    "benzodiazepine_days": "Days with a benzodiazepine",
    "early_refills": "Early refills",
}


def opioid_verdict(measures: Row) -> str:
    if measures["excluded"]:
        return f"Excluded for {measures['excluded_for']}."
    return f"Flagged for {measures['reason']}." if measures["flagged"] else "Not flagged."
